"""Keeping atlases' registrations, so that none is done twice."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isowarp.files import replacing
from isowarp.formats import Format
from isowarp.geometry import Grid, Matrix
from isowarp.kernels.layers import Layer


@dataclass(frozen=True, eq=False)
class Match:
    """The target's point x lies at fixed_to_moving(x + nodes(x)) in the atlas."""

    fixed_to_moving: Matrix
    nodes: Layer
    agreement: float
    """How well the images correlate around the structures, after the affine stage."""
    fault: str = ""
    """Why it cannot be used, if it cannot."""


@dataclass(frozen=True)
class Store:
    """A folder of registrations. Each file's name starts with its atlas's key."""

    folder: Path

    def get(self, key: str) -> Match | None:
        """None also for a file that a crash left incomplete or a newer release wrote, since it can be made again."""
        try:
            facts, (matrix, nodes) = read_arrays(self.path(key), 2)
        except (FileNotFoundError, EOFError, ValueError):
            return None
        return Match(matrix, Layer(nodes, Grid(**facts["grid"])), facts["agreement"], facts["fault"])

    def put(self, key: str, match: Match) -> None:
        facts = {"grid": asdict(match.nodes.grid), "agreement": match.agreement, "fault": match.fault}
        write_arrays(self.path(key), facts, [match.fixed_to_moving, match.nodes.values])

    @contextmanager
    def claiming(self, key: str, *, wait: bool) -> Iterator[bool]:
        """Whether this process is to do that registration. A store that several workers share overrides it."""
        yield True

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.arrays"


def write_arrays(path: Path, facts: Mapping[str, Any], arrays: Iterable[NDArray[Any]]) -> None:
    """A line of JSON and then each array as NumPy saves it, which reads ten times faster than an `.npz`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write(json.dumps(Format.ATLAS_STORE.stamped(facts)).encode() + b"\n")
        for array in arrays:
            np.save(draft, array)


def read_arrays(path: Path, count: int) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    with path.open("rb") as file:
        return Format.ATLAS_STORE.checked(json.loads(file.readline())), [np.load(file) for _ in range(count)]
