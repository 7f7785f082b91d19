"""The files of the cine player and its charts: a worker writes them into a result's viewer folder. Free of JAX."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from django.http import Http404
from numpy.typing import NDArray
from PIL import Image

from isowarp.geometry import Grid, Voxels
from isowarp.geometry.tracing import trace
from isowarp_platform.viewing.manifests import Manifest, read_json, write_json
from isowarp_platform.viewing.orientation import Upright

MANIFEST = "cine.json"
SERIES = "series.json"
CHUNK_FRAMES = 32
_MOST_PLANES = 16
_NAME = re.compile(r"plane-\d+-\d+\.(bin|json)")

Shown = tuple[Sequence[Voxels], Sequence[Voxels]]
"""For one moment: the true, the estimated and the forecast frame; and how much of each voxel each structure fills."""


def write_player(
    folder: Path, grid: Grid, moments: Iterable[Shown], window: tuple[float, float], centre_mm: Any, details: Manifest
) -> None:
    """Each slice of a thin stack is a plane to play. A volume gives one, the coronal plane through `centre_mm`."""
    upright = Upright.of(grid)
    shape = upright.grid.shape
    axis = int(np.argmin(shape)) if min(shape) <= _MOST_PLANES else 1
    centre = int(np.clip(np.rint(upright.grid.to_index(centre_mm)[axis]), 0, shape[axis] - 1))
    planes = list(range(shape[axis])) if shape[axis] <= _MOST_PLANES else [centre]
    size = np.delete(shape, axis).tolist()
    folder.mkdir(parents=True, exist_ok=True)

    def cut(volumes: Sequence[Voxels]) -> Any:
        """By volume, plane, row and column."""
        parts = [np.moveaxis(upright.turn(volume), axis, 0)[planes[0] : planes[-1] + 1] for volume in volumes]
        return np.reshape(parts, (-1, len(planes), *size))

    def loops(plane: Voxels) -> list[list[float]]:
        return [loop[:, :2].round(2).ravel().tolist() for loop in trace("", plane[None], Grid((1, *size))).contours]

    cuts = ((_grey(cut(frames), *window), cut(shares)) for frames, shares in moments)
    for number, chunk in enumerate(_chunks(cuts)):
        for order in range(len(planes)):
            grey = np.array([frames[:, order] for frames, _ in chunk])
            (folder / f"plane-{order}-{number}.bin").write_bytes(grey.tobytes())
            outlines = [[loops(share) for share in shares[:, order]] for _, shares in chunk]
            write_json(folder / f"plane-{order}-{number}.json", {"outlines": outlines})
    geometry = {
        "size": size,
        "spacing_mm": np.delete(upright.grid.spacing, axis).tolist(),
        "planes": len(planes),
        "start_plane": planes.index(centre),
        "chunk_frames": CHUNK_FRAMES,
        "edges": upright.planes()[axis]["labels"],
    }
    write_json(folder / MANIFEST, geometry | details)


def write_picture(folder: Path, frame: int, path: Path) -> None:
    """For the report: one true frame in magenta with its estimate in green."""
    if manifest := read_json(folder / MANIFEST):
        stored = np.fromfile(folder / f"plane-{manifest['start_plane']}-{frame // CHUNK_FRAMES}.bin", np.uint8)
        true, estimated, _ = stored.reshape(-1, 3, *manifest["size"])[frame % CHUNK_FRAMES]
        height, width = np.multiply(manifest["size"], manifest["spacing_mm"])
        scale = 640 / max(height, width)
        picture = Image.fromarray(np.stack([true, estimated, true], -1))
        picture.resize((round(scale * width), round(scale * height))).save(path)


def player_file(folder: Path, name: str) -> Path:
    if not (_NAME.fullmatch(name) and (folder / name).is_file()):
        raise Http404
    return folder / name


def _grey(values: Voxels, low: float, high: float) -> NDArray[np.uint8]:
    return np.asarray(np.clip(255 * (values - low) / (high - low), 0, 255), np.uint8)


def _chunks(rows: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(rows)
    while chunk := list(islice(remaining, CHUNK_FRAMES)):
        yield chunk
