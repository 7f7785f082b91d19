"""The layers that show a pose on an X-ray: the DRR, the bone's edges, and the outlines of structures."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, QhullError
from skimage import draw, feature, measure

from isowarp.geometry import Mask, Matrix, Points, Voxels
from isowarp.geometry.projection import Camera
from isowarp.geometry.structures import Structure
from isowarp.kernels.filtering import resize
from isowarp.xray.matching import draw_whole
from isowarp.xray.model import Level, Model
from isowarp.xray.rendering import beams_of
from isowarp.xray.views import View

SIDE = 768
_DRAWN_SIDE = 192
_ROOM_MM = 60.0
_FAINTEST_EDGE, _STRONG_EDGE = 0.5, 0.75
"""As quantiles of the slopes in the bone's shadow."""
_SOBEL_GAIN = 8


@dataclass(frozen=True, eq=False)
class Canvas:
    """A square picture of the part of one X-ray that matters. Its layers run from 0 to 1, with bone bright."""

    xray: Voxels
    exposed: Mask
    camera: Camera

    @classmethod
    def of(cls, view: View, bone_mm: Points) -> "Canvas":
        box = view.box_around(bone_mm, _ROOM_MM)
        window = view.window(view.field.box if box is None else box, bone_mm.mean(0), SIDE, 0)
        exposed = np.asarray(window.exposed) > 0
        return cls(_for_the_eye(np.asarray(window.image), exposed), exposed, window.camera)

    def layers(self, model: Model, pose: Matrix) -> tuple[Voxels, Mask]:
        """The DRR at a pose, and those of its edges that bone casts."""
        camera = self.camera.resampled((SIDE / _DRAWN_SIDE - 1) / 2, SIDE / _DRAWN_SIDE).after(pose)

        def drawn(level: Level) -> Voxels:
            everywhere = np.ones((_DRAWN_SIDE, _DRAWN_SIDE), np.float32)
            images = np.array(draw_whole(level.volume, beams_of([camera]), level.samples(camera), everywhere))
            return resize(images, (2, SIDE, SIDE), cubic=True)

        (drr, whole), (bone, _) = drawn(model.levels[-1]), drawn(model.bone)
        slope, bone_slope = (ndimage.gaussian_gradient_magnitude(image, 3) for image in (drr, bone))
        valid = (whole > 0.9) & self.exposed
        bony = valid & (bone > 0.01 * bone.max())
        if not bony.any():
            return _for_the_eye(drr, self.exposed), bony
        low, high = _SOBEL_GAIN * np.quantile(slope[bony], [_FAINTEST_EDGE, _STRONG_EDGE])
        edges = feature.canny(drr, 3, low, high) & valid & (bone_slope > 0.35 * slope)
        return _for_the_eye(drr, valid), ndimage.maximum_filter(edges, 2)

    def outline(self, structure: Structure, pose: Matrix) -> list[Points]:
        """The silhouette, as closed lines of (column, row). A point gives a line of one point."""
        camera = self.camera.after(pose)
        shadow = np.zeros((SIDE + 2, SIDE + 2), bool)
        for slab in structure.slabs:
            for contour in slab.contours:
                heights = np.array([slab.lower_mm, slab.upper_mm]) - contour[0] @ structure.normal
                corners = camera.project(contour + heights[:, None, None] * structure.normal).reshape(-1, 2)
                # Seen from the side, a slab's contour is a sliver, so its hull is its shadow.
                try:
                    column, row = corners[ConvexHull(corners).vertices].T + 1
                except QhullError:
                    continue
                shadow[draw.polygon(row, column, shadow.shape)] = True
        shadow[[0, -1]] = shadow[:, [0, -1]] = False
        lines = [measure.approximate_polygon(line, 0.8)[:, ::-1] - 1 for line in measure.find_contours(shadow, 0.5)]
        return lines + [camera.project(line) for line in (*structure.lines, *structure.points_mm[:, None])]


def _for_the_eye(image: Voxels, among: Mask) -> Voxels:
    """Most of the slow change in thickness is taken out, which leaves the grey scale to the bones."""
    if not among.any():
        return np.zeros_like(image)
    coarse = resize(np.stack([image * among, among]).astype(np.float32), (2, 24, 24))
    total, weight = resize(ndimage.gaussian_filter(coarse, (0, 1, 1)), (2, *image.shape), cubic=True)
    detail = image - 0.7 * total / np.maximum(weight, 1e-3)
    low, high = np.quantile(detail[among][::7], [0.02, 0.985])
    return np.asarray(np.clip((detail - low) / max(high - low, 1e-9), 0, 1) * among, np.float32)
