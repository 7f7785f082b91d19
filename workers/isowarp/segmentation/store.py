"""Keeping atlases' registrations, so that none is done twice."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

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
        """None also for a file that a crash left incomplete, since it can be made again."""
        try:
            with np.load(self.path(key)) as stored:
                facts = json.loads(stored["facts"].item())
                nodes = Layer(stored["nodes"], Grid(**facts["grid"]))
                return Match(stored["matrix"], nodes, facts["agreement"], facts["fault"])
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            return None

    def put(self, key: str, match: Match) -> None:
        facts = json.dumps({"grid": asdict(match.nodes.grid), "agreement": match.agreement, "fault": match.fault})
        write_arrays(self.path(key), facts=np.array(facts), matrix=match.fixed_to_moving, nodes=match.nodes.values)

    @contextmanager
    def claiming(self, key: str, *, wait: bool) -> Iterator[bool]:
        """Whether this process is to do that registration. A store that several workers share overrides it."""
        yield True

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.npz"


def write_arrays(path: Path, **arrays: Any) -> None:
    """Written beside its place and then moved, so that a reader never finds half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, prefix=path.stem, suffix=".part", delete=False) as file:
        np.savez(file, **arrays)
    Path(file.name).replace(path)
