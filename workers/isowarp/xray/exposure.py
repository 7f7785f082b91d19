"""Reading an X-ray as it comes: where the collimator let the beam through, and the detector's response."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from isowarp.errors import InputError
from isowarp.geometry import Mask, Points, Voxels
from isowarp.geometry.projection import pixel_places
from isowarp.kernels.filtering import resize

_SIDE = 128
_ANGLES = 180
_KNEES = (30.0, 1.0, 0.3, 0.1, 0.03, 0.01, 0.002)
"""What is added before the logarithm, as shares of the range. The first is as good as no logarithm."""
_PENUMBRA_PIXELS = 2.5


@dataclass(frozen=True, eq=False)
class Field:
    """The exposed part of an image: a convex polygon, in (column, row)."""

    sides: Points
    """One row (a, b, c) for each side: inside, a × column + b × row + c is the negative distance from it."""
    box: Points
    """The lowest and the highest (column, row)."""

    def contains(self, pixels: Points) -> Mask:
        return np.asarray((pixels @ self.sides[:, :2].T + self.sides[:, 2]).max(-1) <= 0)


def find_field(pixels: Voxels) -> Field:
    """Leave out any margin, dark or bright, that lies beyond a straight or circular edge and holds no edges itself.

    That covers blades at any angle, an image intensifier's circle, and a margin that software has filled.
    """
    if pixels.min() == pixels.max():
        raise InputError("An X-ray is blank: all its pixels have one value.")
    scale = max(max(pixels.shape) / _SIDE, 1.0)
    small = resize(pixels[None], (1, *(max(round(size / scale), 8) for size in pixels.shape)))[0]
    rows, columns = pixels.shape
    frame = np.array([(-1, 0, -0.5), (1, 0, 0.5 - columns), (0, -1, -0.5), (0, 1, 0.5 - rows)])
    step, outline = np.divide(pixels.shape, small.shape)[::-1], _outline(small)
    normals = outline[:, :2] / step
    offsets = outline[:, 2] + _PENUMBRA_PIXELS - normals @ ((step - 1) / 2)
    sides = np.vstack([frame, np.column_stack([normals, offsets]) / np.linalg.norm(normals, axis=1, keepdims=True)])
    centres = (pixel_places(small.shape).reshape(-1, 2) + 0.5) * step - 0.5
    inside = centres[Field(sides, np.empty(0)).contains(centres)]
    # A lone rod in a faint image has straight edges too, but no field is so narrow.
    if len(inside) < 25 or np.linalg.eigvalsh(np.cov((inside / step).T))[0] < 3**2:
        return Field(frame, np.array([(-0.5, -0.5), (columns - 0.5, rows - 0.5)]))
    return Field(sides, np.array([inside.min(0) - step / 2, inside.max(0) + step / 2]))


def _outline(image: Voxels) -> Points:
    """Hough's lines, as rows (a, b, c), that have nearly all of the image's edges on one side."""
    down, across = np.gradient(image)
    slope = np.hypot(down, across)
    # Measured against its surroundings, an edge stands out under any response and at any brightness.
    ridges = slope > 1.7 * ndimage.gaussian_filter(slope, 4) + 1e-4 * slope.max()
    labels, _ = ndimage.label(ridges, np.ones((3, 3)))
    row, column = np.nonzero(ridges & (np.bincount(labels.ravel())[labels] >= 20))
    if not len(row):
        return np.empty((0, 3))
    angles = np.radians(np.arange(_ANGLES) * 360 / _ANGLES)
    normals = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    reach = normals @ np.array([column, row], np.float32)
    aligned = np.abs(normals @ (np.array([across, down])[:, row, column] / slope[row, column])) > 0.97
    cells = (reach + 2 * _SIDE).astype(np.int32) + 4 * _SIDE * np.arange(_ANGLES, dtype=np.int32)[:, None]
    everything, votes = (
        np.bincount(some, minlength=4 * _SIDE * _ANGLES).reshape(_ANGLES, -1)
        for some in (cells.ravel(), cells[aligned])
    )
    beyond = len(row) - np.cumsum(everything, 1)
    votes = ndimage.convolve1d(votes, np.ones(3), 1) * (np.roll(beyond, -3, 1) <= 0.03 * len(row))
    offsets = votes.argmax(1) + 0.5 - 2 * _SIDE
    # An edge is about two pixels thick, so one that runs the whole way has twice as many votes as its length.
    covered = votes.max(1) / (2 * np.maximum(np.roll(np.ptp(reach, axis=1), _ANGLES // 4), 16))
    lines = np.column_stack([normals, -offsets])
    touching = covered > 0.1
    if touching.sum() > _ANGLES / 2:
        terms = np.column_stack([normals, np.ones(_ANGLES)])
        circle = terms @ np.linalg.lstsq(terms[touching], offsets[touching])[0]
        if np.median(np.abs(circle - offsets)[touching]) < 0.5:
            return np.column_stack([normals, -circle])[:: _ANGLES // 36]
    return np.asarray(lines[(covered > 0.3) & (covered == ndimage.maximum_filter1d(covered, 15, mode="wrap"))])


def linearised(pixels: Voxels, field: Field) -> Voxels:
    """An image whose values rise with attenuation, on a scale that follows thickness, raw or logarithmic as it came.

    Raw counts crowd at the end of their range where little gets through. Of the identity and some logarithms from that
    end, this takes the curve that spreads the field's values most evenly. What is left is a smooth gain.
    """
    low, high = field.box
    probes = np.stack(np.meshgrid(*np.linspace(low + 0.5, high - 0.5, 48).T), -1).reshape(-1, 2)
    column, row = probes[field.contains(probes)].round().astype(int).T
    thinnest, thickest = np.quantile(pixels[row, column], [0.005, 0.995]).tolist()
    spread = thickest - thinnest or 1.0

    def curve(values: Voxels, knee: float) -> Voxels:
        through = np.maximum((thickest - values) / spread + knee, min(knee / 4, 1))
        return np.asarray(1 - np.log(through / knee) / math.log1p(1 / knee), np.float32)

    def evenness(knee: float) -> float:
        counts = np.histogram(curve(pixels[row, column], knee).clip(0, 1), 24, (0, 1))[0] + 1e-3
        return float(-(counts / counts.sum()) @ np.log(counts / counts.sum()))

    return curve(pixels, max(_KNEES, key=evenness))
