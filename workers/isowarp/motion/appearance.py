"""What frames look like beyond their motion: cues for the forecast, and the pictures that a latent stands for."""

import numpy as np

from isowarp.geometry import Grid, Voxels
from isowarp.kernels.filtering import gaussian_matrix, resize_matrix, separable
from isowarp.motion.encoder import Brightness, principal_axes
from isowarp.motion.experience import Values
from isowarp.motion.nodes import inverse, spacing_of, warped

_CUES = 32
_CUE_BLUR_MM = 3.6


class Cues:
    """The principal components of the frames themselves.

    They see what in-plane motion does not: the pulse, and the small movements that come just before a breath.
    """

    def __init__(self, startup: Voxels, grid: Grid, nodes: Grid, brightness: Brightness) -> None:
        self._brightness = brightness
        self._matrices = [
            resize_matrix(new, old) @ np.asarray(gaussian_matrix(old, _CUE_BLUR_MM / mm))
            for new, old, mm in zip(nodes.shape, grid.shape, grid.spacing, strict=True)
        ]
        rows = np.array([self._blurred(frame) for frame in startup])
        self._mean = rows.mean(0)
        mixes, sizes = principal_axes(rows - self._mean, _CUES)
        # Half whitened: weak components count for more than their variance, and less than strong ones.
        self._basis = (mixes / np.maximum(sizes, 1e-9) ** 1.5).T.astype(np.float32) @ (rows - self._mean)

    def of(self, frame: Voxels) -> Values:
        return np.asarray(self._basis @ (self._blurred(frame) - self._mean), np.float64)

    def _blurred(self, frame: Voxels) -> Voxels:
        """The root keeps a few bright vessels from drowning the rest."""
        return separable(np.sqrt(np.maximum(self._brightness.scaled(frame), 0) + 0.01), self._matrices).ravel()


class Painter:
    """Paints a frame from its latent: the newest frame with its motion undone, moved anew.

    Tissue that crosses the slice changes the brightness in step with the breath. A regression of the frames so far
    on their latents adds that.
    """

    def __init__(self, grid: Grid, nodes: Grid, latents: int) -> None:
        self._voxel_mm, self._node_mm = spacing_of(grid), spacing_of(nodes)
        self._moments = np.zeros((latents + 1, latents + 1))
        self._sums = np.zeros((latents + 1, *grid.shape), np.float32)
        self._newest: tuple[Voxels, Values] = np.zeros(grid.shape, np.float32), np.zeros(latents)

    def see(self, frame: Voxels, latent: Values, field: Voxels) -> None:
        at_rest, row = np.asarray(warped(frame, field, self._voxel_mm)), np.r_[latent, 1]
        self._moments += np.outer(row, row)
        self._sums += np.multiply.outer(row.astype(np.float32), at_rest)
        self._newest = at_rest, latent

    def paint(self, latent: Values, field: Voxels) -> Voxels:
        at_rest, then = self._newest
        ridge = np.diag(np.r_[np.full(len(latent), 1e-3 * np.trace(self._moments[:-1, :-1]) / len(latent)), 0] + 1e-6)
        mix = np.linalg.solve(self._moments + ridge, np.r_[latent - then, 0]).astype(np.float32)
        picture = at_rest + np.tensordot(mix, self._sums, 1)
        return np.asarray(warped(picture, inverse(field, self._node_mm), self._voxel_mm))
