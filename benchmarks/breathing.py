"""The 4DCT model on POPI: landmark error from phase 10 to the other nine, and for each phase when it is left out.

python benchmarks/breathing.py
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cases import unpacked

import isowarp

with TemporaryDirectory() as scratch:
    folder = unpacked("popi-4dct", Path(scratch))
    phases = isowarp.read_phases(folder)
    marks = {percent: np.loadtxt(folder / "landmarks" / f"{percent:02.0f}.txt") for percent in phases.percents}
model = isowarp.model_breathing(phases, reference_percent=10)
rows = []
for index, percent in enumerate(phases.percents):
    if percent != 10:
        # Each phase is registered on its own, so dropping its field is the same as never having had it.
        others = isowarp.Phases(*(each[:index] + each[index + 1 :] for each in (phases.images, phases.percents)))
        without = replace(model, phases=others, reference=others.index_of(10), fields=np.delete(model.fields, index, 0))
        landed = [marks[10], *(isowarp.map_points(each.field_at(percent), marks[10]) for each in (model, without))]
        rows.append([np.linalg.norm(points - marks[percent], axis=1).mean() for points in landed])
        print("Phase {:2.0f}: no motion {:.2f} mm, model {:.2f} mm, left out {:.2f} mm".format(percent, *rows[-1]))
for name, summary in (("Mean", np.mean), ("Worst phase", np.max)):
    print("{}: no motion {:.2f} mm, model {:.2f} mm, left out {:.2f} mm".format(name, *summary(rows, axis=0)))
