"""A scene is a folder: one file of voxels for each channel, all on one grid, and a manifest that describes them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isowarp.errors import InputError
from isowarp.geometry import Image, Mask, Transform, Voxels
from isowarp.geometry.labels import mask_box
from isowarp_platform.viewing import aligning
from isowarp_platform.viewing.bricks import as_floats, brief_type, exact_type, read_slice, write_bricks
from isowarp_platform.viewing.doses import read_dose_summary, sample_dose
from isowarp_platform.viewing.fields import sample_field, write_field
from isowarp_platform.viewing.heat_maps import HeatMap, worst_places
from isowarp_platform.viewing.manifests import Manifest, read_json, write_json
from isowarp_platform.viewing.orientation import Upright

MANIFEST = "scene.json"
FIELD_CHANNEL = "field"
CHANNELS_AT_ONCE = 4


def write_volume(folder: Path, image: Image, heat_maps: Sequence[HeatMap] = ()) -> None:
    """Make one image viewable on its own."""
    write_json(folder / MANIFEST, _write_channels(folder, {"fixed": image}, heat_maps))


def write_registration(
    folder: Path,
    *,
    fixed: Image,
    before: Image,
    warped: Image,
    heat_maps: Sequence[HeatMap] = (),
    transform: Transform | None = None,
    body: Mask | None = None,
) -> None:
    """Make a registration viewable. Everything is on the fixed grid, and `scanned` marks what lies inside each scan.

    `before` is the moving image resampled with no transform. The viewer opens at the first heat map's worst place.
    With the `transform`, it can show the deformation and score landmarks. With the `body`, it opens zoomed to that.
    """
    manifest = _write_channels(folder, {"fixed": fixed, "before": before, "warped": warped}, heat_maps)
    upright = Upright.of(fixed.grid)
    if transform:
        manifest["field"] = write_field(folder, transform, upright, body)
    if body is not None and body.any():
        manifest["frame"] = _frame_around(upright.turn(body))
    write_json(folder / MANIFEST, manifest)


def read_manifest(folder: Path) -> Manifest | None:
    """None until the whole scene has been written."""
    return read_json(folder / MANIFEST)


def read_plane(folder: Path, channel: str, axis: int, index: int) -> Voxels:
    """One slice of an image or a map, as it is drawn. NaN is unknown, and infinity is unverified."""
    return as_floats(_read_channels(folder, [channel], axis, index, {}, None)[0])


def read_slices(
    folder: Path,
    channels: Sequence[str],
    axis: int,
    index: int,
    doses: Mapping[str, Path] | None = None,
    moving: Path | None = None,
) -> bytes:
    """One slice of each channel, end to end, each in its stored type and in the order in which it is drawn.

    `doses` adds channels of 32-bit floats: for each name, the folder that `write_dose` filled. So does `moving`, the
    folder of the moving volume's own scene, for each channel that names an alignment.
    """
    planes = _read_channels(folder, channels, axis, index, doses or {}, moving)
    return b"".join(np.ascontiguousarray(plane).data for plane in planes)


def _read_channels(
    folder: Path, channels: Sequence[str], axis: int, index: int, doses: Mapping[str, Path], moving: Path | None
) -> list[NDArray[Any]]:
    manifest = _ready_manifest(folder)
    shape = manifest["shape"]
    if not 0 <= axis < 3 or not 0 <= index < shape[axis]:
        raise InputError("The image has no such slice.")
    stored = {channel["name"] for channel in manifest["images"] + manifest["heat_maps"]}
    offered = stored | set(doses) | ({FIELD_CHANNEL} if "field" in manifest else set())
    aligned = {name for name in channels if moving and name.startswith(aligning.CHANNEL)}
    if not channels or len(set(channels)) < len(channels) or not offered.issuperset(set(channels) - aligned):
        raise InputError(f"Name each channel once, from {', '.join(sorted(offered))}.")

    def read(name: str) -> NDArray[Any]:
        if name in stored:
            return read_slice(folder / f"{name}.npy", shape, axis, index)
        if name == FIELD_CHANNEL:
            return sample_field(folder, manifest, axis, index)
        if moving and name in aligned:
            return aligning.sample_aligned(moving / "fixed.npy", _ready_manifest(moving), manifest, name, axis, index)
        if not (summary := read_dose_summary(doses[name])):
            raise InputError("The dose is not ready to view yet.")
        return sample_dose(doses[name], summary, manifest, axis, index)

    return list(map(read, channels))


def _ready_manifest(folder: Path) -> Manifest:
    if (manifest := read_manifest(folder)) is None:
        raise InputError("The images are not ready to view yet.")
    return manifest


def _write_channels(folder: Path, images: dict[str, Image], heat_maps: Sequence[HeatMap]) -> Manifest:
    grid = images["fixed"].grid
    upright = Upright.of(grid)
    if not all(image.grid.matches(grid) for image in (*images.values(), *(one.image for one in heat_maps))):
        raise ValueError("Every channel of a scene must be on the fixed image's grid.")
    folder.mkdir(parents=True, exist_ok=True)

    def write(name: str, voxels: Voxels, dtype: str, *masks: Mask | None) -> Manifest:
        known, infinite = (None if mask is None else upright.turn(mask) for mask in masks)
        write_bricks(folder / f"{name}.npy", upright.turn(voxels), known, dtype, infinite)
        return {"name": name, "dtype": dtype}

    def write_image(name: str, image: Image) -> Manifest:
        return write(name, image.voxels, exact_type(image.voxels), image.scanned, None) | _describe_image(image)

    def write_map(one: HeatMap) -> Manifest:
        written = write(one.name, one.image.voxels, brief_type(one.image.voxels), one.region, one.unverified)
        return written | _describe_heat_map(one, upright)

    with ThreadPoolExecutor(CHANNELS_AT_ONCE) as pool:
        written_images, written_maps = pool.map(write_image, images, images.values()), pool.map(write_map, heat_maps)
    return {
        "shape": upright.grid.shape,
        "spacing_mm": upright.grid.spacing,
        "index_to_patient": upright.grid.index_to_patient.tolist(),
        "planes": upright.planes(),
        "start": np.rint(upright.grid.to_index(_centre_of_overlap(images))).astype(int).tolist(),
        "images": list(written_images),
        "heat_maps": list(written_maps),
    }


def _frame_around(body: Mask) -> Manifest:
    """The centre and zoom at which every plane still shows all of the body, with a margin."""
    ends = np.array([(part.start, part.stop - 1) for part in mask_box(body)])
    room = np.divide(body.shape, ends[:, 1] - ends[:, 0] + 1)
    return {"centre": ends.mean(axis=1).tolist(), "zoom": max(1.0, 0.85 * float(room[np.array(body.shape) > 1].min()))}


def _centre_of_overlap(images: dict[str, Image]) -> list[float]:
    image = images.get("warped", images["fixed"])
    inside = np.empty((0, 3)) if image.scanned is None else np.argwhere(image.scanned[:, ::8, ::8]) * (1, 8, 8)
    centre = image.grid.to_patient(inside.mean(axis=0)) if len(inside) else image.grid.centre
    return [float(part) for part in centre]


def _describe_image(image: Image) -> dict[str, Any]:
    step = max(1, image.grid.size // 200_000) | 1
    sample = image.voxels.ravel()[::step]
    if image.scanned is not None:
        sample = sample[image.scanned.ravel()[::step]]
    low, high = np.percentile(sample, (0.5, 99.8)).tolist() if sample.size else (0.0, 1.0)
    full_window = {"level": (low + high) / 2, "width": (high - low) or 1.0}
    hounsfield = image.is_hounsfield
    return {
        "modality": image.modality,
        "unit": "HU" if hounsfield else "",
        "window": _soft_tissue_window(image, sample) if hounsfield else full_window,
        "full_window": full_window,
    }


def _soft_tissue_window(image: Image, sample: Voxels) -> dict[str, float]:
    """A CBCT's numbers can be hundreds of HU off and vary across the image, so its window is its own, and wider."""
    soft = sample[(sample > -500) & (sample < 300)]
    if image.modality == "CBCT" and soft.size:
        return {"level": round(float(np.median(soft)), -1), "width": 600.0}
    return {"level": 40.0, "width": 400.0}


def _describe_heat_map(heat_map: HeatMap, upright: Upright) -> dict[str, Any]:
    voxels = upright.grid.to_index(np.reshape(worst_places(heat_map, heat_map.image.grid), (-1, 3)))
    return {
        "label": heat_map.label,
        "unit": heat_map.unit,
        "note": heat_map.note,
        "limits": heat_map.limits,
        "worst": heat_map.worst,
        "tolerance": heat_map.tolerance,
        "hatched": heat_map.unverified is not None,
        "places": np.clip(np.rint(voxels), 0, np.subtract(upright.grid.shape, 1)).astype(int).tolist(),
    }
