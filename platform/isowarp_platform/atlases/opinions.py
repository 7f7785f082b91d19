"""Each atlas's own contours in a result, for the viewer. Few are ever looked at, so they are traced when asked for."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from isowarp.geometry import Grid
from isowarp.geometry.tracing import trace
from isowarp_platform import viewing
from isowarp_platform.viewing.manifests import Manifest, read_json, write_json

FULL = 255


def write_opinion(folder: Path, number: int, shares: Mapping[str, tuple[NDArray[np.uint8], Grid]]) -> None:
    """`shares` holds, for each structure, how many 255ths of each voxel of a small grid it fills."""
    (folder / "atlases").mkdir(parents=True, exist_ok=True)
    listed = [
        {
            "index": index,
            "name": name,
            "volume_cc": float(filled.sum()) / FULL * grid.voxel_volume_mm3 / 1000,
            "centre_mm": np.round(grid.centre, 2).tolist(),
        }
        for index, (name, (filled, grid)) in enumerate(shares.items())
    ]
    grids = json.dumps([asdict(grid) for _, grid in shares.values()])
    np.savez_compressed(_path(folder, number, ".npz"), *(filled for filled, _ in shares.values()), grids=grids)
    write_json(_path(folder, number, ".json"), {"structures": listed})


def list_opinion(folder: Path, number: int) -> list[Manifest]:
    """Like `viewing.read_structure_list`, without colours and notes."""
    return list((read_json(_path(folder, number, ".json")) or {"structures": []})["structures"])


def opinion_contours(folder: Path, number: int) -> bytes | None:
    """As the file at `viewing.contours_path` has them. None if that atlas had no part in the result."""
    if not _path(folder, number, ".npz").exists():
        return None
    with np.load(_path(folder, number, ".npz")) as stored, TemporaryDirectory() as traced:
        grids = [Grid(**grid) for grid in json.loads(stored["grids"].item())]
        structures = (trace("", stored[f"arr_{index}"] / np.float32(FULL), grid) for index, grid in enumerate(grids))
        viewing.write_contours(Path(traced), structures)
        return viewing.contours_path(Path(traced)).read_bytes()


def files_of(folder: Path, number: int) -> list[Path]:
    return [_path(folder, number, suffix) for suffix in (".npz", ".json")]


def _path(folder: Path, number: int, suffix: str) -> Path:
    return folder / "atlases" / f"{number}{suffix}"
