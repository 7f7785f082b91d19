"""An X-ray as the solvers see it: square windows of a few fixed sizes, each with its own camera."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from isowarp.geometry import Mask, Points, Voxels
from isowarp.geometry.projection import Camera, Radiograph
from isowarp.kernels.filtering import interpolation_matrix
from isowarp.xray.exposure import Field, find_field, linearised


@dataclass(frozen=True, eq=False)
class Window:
    image: Array
    exposed: Array
    """One inside the collimated field and zero outside it."""
    camera: Camera
    pixel_mm: float
    """At the depth of the patient."""


@dataclass(frozen=True, eq=False)
class View:
    values: Voxels
    """They rise with attenuation, if the polarity is right."""
    camera: Camera
    field: Field
    inverted: bool
    """Whether the image's own values were taken to fall with attenuation."""

    @classmethod
    def either_way(cls, xray: Radiograph, patient_mm: Points) -> tuple["View", "View"]:
        """The X-ray read with each polarity. The search finds out which is right."""
        field, camera = find_field(xray.pixels), xray.camera.facing(patient_mm)
        plain, inverted = (cls(linearised(sign * xray.pixels, field), camera, field, sign < 0) for sign in (1, -1))
        return plain, inverted

    def shows(self, points_mm: Points) -> Mask:
        return self.field.contains(self.camera.project(points_mm)) & (self.camera.depth_mm(points_mm) > 0)

    def box_around(self, points_mm: Points, margin_mm: float) -> Points | None:
        """The lowest and the highest (column, row) of the field near the points' shadows; None if there is none."""
        points_mm = points_mm[self.camera.depth_mm(points_mm) > 1]
        if not len(points_mm):
            return None
        shadows, margin = self.camera.project(points_mm), margin_mm / self.camera.pixel_mm(points_mm.mean(0))
        low = np.maximum(shadows.min(0) - margin, self.field.box[0])
        high = np.minimum(shadows.max(0) + margin, self.field.box[1])
        return np.array([low, high]) if (high - low > 4).all() else None

    def window(self, box: Points, at_mm: Points, side: int, finest_mm: float, margin: int = 0) -> Window:
        """The box within `side` square pixels, with an unexposed `margin` around them."""
        own_mm = np.abs(self.camera.pixel_mm(at_mm))
        pixel_mm = max(float(((box[1] - box[0]) * own_mm).max()) / side, finest_mm)
        step, size = pixel_mm / own_mm, side + 2 * margin
        places = box.mean(0) + (np.arange(size) - (size - 1) / 2)[:, None] * step
        across, down = (
            interpolation_matrix(places[:, axis], self.values.shape[1 - axis], width=step[axis]) for axis in (0, 1)
        )
        exposed = self.field.contains(np.stack(np.meshgrid(*places[margin : size - margin].T), -1))
        return Window(
            jnp.asarray(down @ self.values @ across.T),
            jnp.asarray(np.pad(exposed, margin).astype(np.float32)),
            self.camera.resampled(places[0], step),
            pixel_mm,
        )
