"""What a scan shows: its field of view, its range of values and the patient's body."""

import math
from collections.abc import Iterable
from typing import cast

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from isowarp.geometry import AIR_HU, Grid, Image, Mask, Voxels
from isowarp.kernels.filtering import Volume, namespace
from isowarp.kernels.layers import Layer

BODY_SPACING_MM = 4.0


def field_of_view(image: Image) -> Mask:
    """Where the scanner measured something.

    Padding and the space around a CBCT's cylinder hold the lowest value throughout, whether or not the file marks
    them. Air and dark tissue may hold it too, so only what is blank along a whole line through the volume is left out.
    """
    voxels, hounsfield = image.voxels, image.is_hounsfield
    lowest = max(float(voxels.min()), AIR_HU - 24) if hounsfield else float(voxels.min())
    seen = voxels > lowest
    if hounsfield and lowest < voxels[0, 0, 0] <= AIR_HU:  # padded with air, though noise goes lower
        seen &= voxels != voxels[0, 0, 0]
    view = np.ones((1, 1, 1), bool)
    values = _some_values(image)
    values = values[values > lowest]
    if values.size and np.ptp(values) > 0:  # a shape of one value has nothing but its outline
        for axis in np.flatnonzero(np.array(voxels.shape) > 1):
            thickness = seen.view(np.uint8).sum(axis, dtype=np.uint16)
            shadow = _between(thickness > 0, 0) & _between(thickness > 0, 1)
            if not shadow.all() and (hounsfield or _ends_abruptly(thickness, shadow)):
                view = view & np.expand_dims(shadow, int(axis))
    return np.broadcast_to(view if image.scanned is None else view & image.scanned, voxels.shape)


def _ends_abruptly(thickness: NDArray[np.uint16], shadow: Mask) -> bool:
    """Anatomy on a blanked background, such as a stripped brain, thins out towards its rim. A cut does not."""
    rim = shadow & ~ndimage.binary_erosion(shadow, border_value=1)
    return min(shadow.shape) > 1 and bool(thickness[rim].mean() > 0.3 * thickness.max())


def grown(mask: Mask, axes: Iterable[int]) -> Mask:
    """A mask widened by one voxel each way along each of these axes in turn."""
    for axis in axes:
        before, mask = mask.swapaxes(0, axis), mask.copy()
        wider = mask.swapaxes(0, axis)
        wider[1:] |= before[:-1]
        wider[:-1] |= before[1:]
    return mask


def _between(mask: Mask, axis: int) -> Mask:
    """Voxels with some of the mask on both sides along an axis."""
    backwards = np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)
    return np.asarray(np.logical_or.accumulate(mask, axis) & backwards)


def _some_values(image: Image) -> Voxels:
    """About 50,000 voxels, at a stride that shares no factor with the shape and so visits every row and column."""
    stride = max(1, image.grid.size // 50_000)
    while math.gcd(stride, image.grid.size) > 1:
        stride += 1
    return image.voxels.ravel()[::stride]


def value_range(image: Image) -> tuple[float, float]:
    """The values of empty space and of bright tissue. CT numbers are absolute; other scans set their own scale."""
    if image.is_hounsfield:
        return AIR_HU, 1000.0
    values = np.sort(_some_values(image))  # several times quicker than the partitions of `np.quantile`
    low = _quantile(values, 0.001)
    above = values[np.searchsorted(values, np.float32(low), "right") :]
    return (low, _quantile(above, 0.995)) if above.size else (float(values[0]), float(image.voxels.max()))


def _quantile(ordered: Voxels, share: float) -> float:
    whole, rest = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(whole)], ordered[min(int(whole) + 1, len(ordered) - 1)]
    return float(low + np.float32(rest) * (high - low))


def scaled(image: Image, value_range: tuple[float, float]) -> Voxels:
    return rescaled(image.voxels, value_range)


def rescaled(numbers: Volume, value_range: tuple[float, float]) -> Volume:
    """Values with the range put on 0 to 1, and metal or hot spots held at 1.5."""
    xp, (low, high) = namespace(numbers), value_range
    values = numbers - xp.float32(low)
    values *= xp.float32(1 / xp.maximum(high - low, 1e-30))
    return cast(Volume, np.clip(values, 0, 1.5, out=values) if isinstance(values, np.ndarray) else values.clip(0, 1.5))


def body(scaled_values: Layer, image: Image) -> Layer:
    """The patient, lungs and gas included, without the couch: 1 inside and 0 outside, on a coarse grid."""
    grid = coarsened(scaled_values.grid, BODY_SPACING_MM)
    hounsfield = image.is_hounsfield
    # -340 HU for CT. Scatter and truncation darken a CBCT's tissue by hundreds of HU, so there it is -700.
    tissue = scaled_values.on(grid).values > (0.15 if image.modality == "CBCT" else 0.33 if hounsfield else 0.06)
    axial = [int(axis) for axis in np.argsort(np.abs(grid.direction)[:, 2] + 2 * (np.array(grid.shape) == 1))[:2]]
    if hounsfield:
        # A couch top or a mask is a thin shell, which an opening in the axial plane removes.
        solid = grown(~grown(~tissue, axial), axial)
        tissue = solid if solid.any() else tissue
    # A lung cut open by the edge of the scan is no hole to fill, but it still lies between tissue.
    within = _between(tissue, axial[0]) | _between(tissue, axial[1])
    if image.modality == "CBCT":  # its round edge also cuts lungs open on the slant
        planes = np.moveaxis(tissue, axial, (1, 2))
        slanted = _between_diagonally(planes) | _between_diagonally(planes[:, ::-1])[:, ::-1]
        within |= np.moveaxis(slanted, (1, 2), axial)
    return Layer(within.astype(np.float32), grid)


def _between_diagonally(planes: Mask) -> Mask:
    """`_between` along one diagonal of each plane, which a shear turns into columns."""
    count, height, width = planes.shape
    rows, columns = np.indices((height, width))
    sheared = np.zeros((count, height, height + width), bool)
    sheared[:, rows, rows + columns] = planes
    return _between(sheared, 1)[:, rows, rows + columns]


def coarsened(grid: Grid, spacing_mm: float) -> Grid:
    """The same volume with voxels no finer than about `spacing_mm`."""
    return grid.resized(np.clip(np.round(grid.extent_mm / spacing_mm), np.minimum(grid.shape, 8), grid.shape))


def may_look_alike(first: Image, second: Image) -> bool:
    """False where the files show two kinds of scanner. CT and CBCT are one kind."""
    named = {image.modality.replace("CBCT", "CT") for image in (first, second)} - {""}
    return len(named) < 2 and first.is_hounsfield == second.is_hounsfield
