"""greedy (PyPI: picsl-greedy), the fastest accurate peer on a CPU. Run it in a process of its own."""

import os
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from cases import Case
from classic_peers import as_simpleitk

from isowarp import DisplacementField, LinearTransform, compose

AFFINE = "-a -dof 12 -ia-image-centers -m NCC 2x2x2 -n 100x50x0"
DEFORMABLE = "-m NCC 2x2x2 -n 100x100x50x20"
RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])


def greedy(case: Case) -> tuple[DisplacementField, float]:
    """The field and the seconds. It runs an affine stage only where the images' grids differ, and gets any mask."""
    from picsl_greedy import Greedy3D

    engine, common = Greedy3D(), f"-threads {len(os.sched_getaffinity(0))} -V 0 -i fixed moving"
    images = {"fixed": as_simpleitk(case.fixed), "moving": as_simpleitk(case.moving)}
    if case.mask:
        images["mask"], common = as_simpleitk(case.mask), f"{common} -gm mask"
    with_affine = not case.fixed.grid.matches(case.moving.grid)
    with Path(os.devnull).open("w") as quiet:
        began = time.perf_counter()
        if with_affine:
            engine.execute(f"{common} {AFFINE} -o affine", affine=None, out=quiet, **images)
        start = "-it affine" if with_affine else ""
        engine.execute(f"{common} {start} {DEFORMABLE} -o warp", warp=None, out=quiet, **images)
        seconds = time.perf_counter() - began
    field = DisplacementField(sitk.GetArrayFromImage(engine["warp"]), case.fixed.grid)
    if with_affine:  # joining the two is not counted against greedy
        field = compose(field, LinearTransform(RAS_TO_LPS @ engine["affine"] @ RAS_TO_LPS), case.fixed.grid)
    return field, seconds
