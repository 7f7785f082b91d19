"""Finding a radio-opaque ball in small fields, as in the Winston-Lutz test. It checks an imager's geometry."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage.morphology import reconstruction

from isowarp.errors import InputError
from isowarp.geometry import Points, Voxels
from isowarp.geometry.projection import Radiograph, triangulate


def locate_ball(xrays: Sequence[Radiograph]) -> Points:
    """The ball's centre in the cameras' space, from two or more directions."""
    return triangulate([xray.camera for xray in xrays], [_shadow(xray.pixels) for xray in xrays])


def _shadow(pixels: Voxels) -> Points:
    """The (column, row) of the deepest enclosed dip in the field. Most of the image must lie outside the field."""
    signal = np.abs(ndimage.gaussian_filter(pixels, 1) - np.median(pixels))
    labels, _ = ndimage.label(signal > signal.max() / 2)
    box = ndimage.find_objects((labels == labels.flat[signal.argmax()]).astype(np.int8))[0]
    field = signal[box]
    # Filling the dip to its brim leaves out the penumbra, and the stem that runs out of the field.
    brim = np.pad(np.full(np.maximum(np.subtract(field.shape, 2), 0), field.max()), 1)
    depth = reconstruction(np.maximum(brim, field), field, "erosion") - field if min(field.shape) > 4 else field * 0
    if depth.max() <= 0.02 * field.max():
        raise InputError("An X-ray shows no ball within its field.")
    dips, _ = ndimage.label(depth > depth.max() / 2)
    weights = (depth - depth.max() / 2) * (dips == dips.flat[depth.argmax()])
    return np.asarray(np.add(ndimage.center_of_mass(weights), (box[0].start, box[1].start))[::-1])
