"""An image made ready for registration."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Mask, Points, Voxels
from isowarp.geometry.labels import mask_box
from isowarp.kernels.device import compiled, is_accelerator
from isowarp.kernels.filtering import Volume, namespace
from isowarp.kernels.layers import Layer, together_on
from isowarp.registration import anatomy

SKIN_MARGIN_VOXELS = 2


@dataclass(frozen=True, eq=False)
class Scan:
    """Scaled values and what is known about them, all on parallel grids."""

    signal: Layer
    """Scaled values times `scanned`, so that averaging never mixes padding into tissue."""
    scanned: Layer
    focus: Layer
    """How much each place counts: the body, or the user's region."""
    structures: Layer | None
    """One channel for each guiding structure."""
    hounsfield: bool
    core: Grid | None = None
    """The box around the body or the region itself, without the air that `focus` takes in."""

    @property
    def grid(self) -> Grid:
        return self.signal.grid

    def on(self, grid: Grid) -> "Scan":
        layers = [self.signal, self.scanned, self.focus]
        signal, scanned, focus = together_on(layers, grid, cubic=(True, True, False), cut=True)
        structures = self.structures.on(grid) if self.structures else None
        return replace(self, signal=signal, scanned=scanned, focus=focus, structures=structures)

    def values_and_weight(self) -> tuple[Voxels, Voxels]:
        return values_and_weight(self.signal.values, self.scanned.values)

    def focus_corners(self) -> Points:
        """The corners of the box around everything that counts."""
        return (self.focus.support or self.focus.grid.cropped(mask_box(self.focus.values > 0))).corners

    def focused_on(self, region: Mask, grid: Grid) -> "Scan":
        focus = _focus(region, grid)
        return replace(self, focus=focus, core=focus.support)


def _focus(region: Mask, grid: Grid) -> Layer:
    box = mask_box(region)
    with_rim = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in box)
    return replace(Layer.placed(region, grid, with_rim), support=grid.cropped(box))


def values_and_weight(signal: Volume, scanned: Volume) -> tuple[Volume, Volume]:
    """The values, and a weight that falls to zero where half of a voxel was not scanned."""
    xp = namespace(signal)
    return signal / xp.maximum(scanned, 0.1), xp.clip(2 * scanned - 1, 0, 1)


def prepare(image: Image, role: str, structures: Iterable[Mask] = ()) -> Scan:
    """Crop an image to its field of view, scale its values and find the body. Structures lie on the image's grid."""
    view = anatomy.field_of_view(image)
    whole = not any(view.strides)  # one value, broadcast
    sampled = image.voxels[::4, ::4, ::4]  # which settles it for almost any scan
    if not (whole or view.any()) or not (np.ptp(sampled) or np.ptp(image.voxels)):
        raise InputError(f"The {role} image is blank: all its voxels have the same value.")
    box = (slice(None),) * 3 if whole else mask_box(view)
    numbers = Layer.placed(image.voxels, image.grid, box)
    grid, whole = numbers.grid, whole or bool(view[box].all())
    if whole:
        scanned = Layer.placed(np.ones((1, 1, 1), bool), grid.resized((1, 1, 1)))
    else:
        scanned = Layer.placed(view, image.grid, box)
    scale = _compiled_signal if is_accelerator() else _signal
    signal = Layer(scale(numbers.array, anatomy.value_range(image), None if whole else scanned.array), grid)
    body = anatomy.body(signal, image)
    if not body.values.any():
        raise InputError(f"The {role} image shows no anatomy, only air.")
    with_skin = _focus(anatomy.grown(body.values > 0, (0, 1, 2) * SKIN_MARGIN_VOXELS), body.grid)
    coarse = anatomy.coarsened(grid, 2.0)
    masks = [Layer(mask[box].astype(np.float32), grid).on(coarse).values for mask in structures]
    outlines = Layer(np.stack(masks), coarse) if masks else None
    core = body.grid.cropped(mask_box(body.values > 0))
    return Scan(signal, scanned, with_skin, outlines, image.is_hounsfield, core)


def _signal(numbers: Any, value_range: tuple[float, float], scanned: Any) -> Any:
    values = anatomy.rescaled(numbers, value_range)
    if scanned is not None:
        values *= scanned
    return values


_compiled_signal = compiled(_signal)
