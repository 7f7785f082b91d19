"""Good and bad registrations of one pair, for quality assurance to tell apart. None of them sees a landmark."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from cases import Case
from classic_peers import elastix_bspline, simpleitk_demons
from disturbing import known_motion
from isolation import in_new_process
from peer_greedy import greedy

import isowarp
from isowarp import DisplacementField
from isowarp.settings import METHODS, Rigid

PEERS = ("greedy", "elastix", "simpleitk-demons")
NEEDS_CONTOURS = "evolution-adaptive"
OURS = tuple(name for name in METHODS if name != NEEDS_CONTOURS)


def pool(
    case: Case, folder: Path, makers: tuple[str, ...] = (*OURS, *PEERS)
) -> Iterator[tuple[str, DisplacementField]]:
    """Each maker's field, which is kept in `folder`; then no registration, and the default's field spoiled."""
    grid = case.fixed.grid
    folder.mkdir(parents=True, exist_ok=True)

    def kept(maker: str) -> np.ndarray:
        path = folder / f"{case.name}-{maker}.npy"
        if not path.exists():
            np.save(path, _maker(maker)(case).displacement_mm)
        return np.load(path)

    for maker in makers:
        yield maker, DisplacementField(kept(maker), grid)
    default = kept("deformable")
    spoiled = {
        "none": np.zeros_like(default),
        "half": 0.5 * default,
        "overshot": 1.3 * default,
        "shifted-3": default + np.float32([2, -1, 2]),
        "shifted-7": default + np.float32([-2, 6, 3]),
        **{
            f"waves-{mm}": default + known_motion(grid, (0, 0, 0), (0, 0, 0), mm, seed=mm).displacement_mm
            for mm in (1, 2, 5)
        },
    }
    for name, displacement_mm in spoiled.items():
        yield name, DisplacementField(displacement_mm, grid)


def _maker(name: str) -> Callable[[Case], DisplacementField]:
    if name in METHODS:
        return lambda case: isowarp.register(case.fixed, case.moving, case.mask, method=METHODS[name]()).field
    peer = {
        "greedy": partial(in_new_process, greedy),
        "elastix": partial(in_new_process, elastix_bspline),
        "simpleitk-demons": lambda case: simpleitk_demons(
            case, isowarp.register(case.fixed, case.moving, case.mask, method=Rigid()).linear
        ),
    }[name]
    return lambda case: peer(case)[0]
