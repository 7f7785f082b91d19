"""Digitally reconstructed radiographs of a CT as it is."""

from collections.abc import Sequence

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Image, Voxels
from isowarp.geometry.projection import Camera
from isowarp.xray.attenuation import Attenuation, Style, relative_attenuation
from isowarp.xray.rendering import beams_of, project_compiled, samples_for


def drr(
    ct: Image,
    cameras: Camera | Sequence[Camera],
    shape: tuple[int, int],
    *,
    style: Style = "full",
    samples: int | None = None,
) -> Voxels:
    """Line integrals of attenuation, as an image of (rows, columns) pixels, or a stack of them for several cameras.

    `samples` is their number along each ray within the CT; by default two for each voxel crossed. To render one CT
    again and again, or to differentiate, use `isowarp.xray.rendering.project`.
    """
    if style not in ("full", "bone"):
        raise InputError("The style must be full or bone.")
    listed = [one.facing(ct.grid.centre) for one in ([cameras] if isinstance(cameras, Camera) else cameras)]
    if not listed or min(shape) < 1 or (samples is not None and samples < 1):
        raise InputError("A DRR needs at least one camera, one pixel and one sample.")
    count = samples or max(samples_for(ct.grid, camera, per_voxel=2) for camera in listed)
    volume = Attenuation.of(relative_attenuation(ct.voxels, style), ct.grid)
    images = np.asarray(project_compiled(volume, beams_of(listed), count, shape=(shape[0], shape[1])))
    return images[0] if isinstance(cameras, Camera) else images
