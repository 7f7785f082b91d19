"""Known motions. Each maps points of the moved patient to the same tissue at rest, and none folds."""

from dataclasses import dataclass

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Matrix, Points, apply_matrix
from isowarp.geometry.grid import Triple
from isowarp.geometry.poses import from_six
from isowarp.phantoms.torso import TUMOUR_CENTRE_MM

_DEEPEST_BREATH_MM = 60
_STEEPEST_PUSH = 8 / 27**0.5  # the largest slope of (1 − r²)²


@dataclass(frozen=True)
class Breathing:
    """Breathing in: the diaphragm and the organs near it descend, the chest rises, and the spine stays."""

    diaphragm_mm: float = 18.0

    def __post_init__(self) -> None:
        if abs(self.diaphragm_mm) > _DEEPEST_BREATH_MM:
            raise InputError(f"The phantom's diaphragm moves by at most {_DEEPEST_BREATH_MM} mm.")

    def to_rest(self, points: Points) -> Points:
        x, y, z = np.moveaxis(points.astype(np.float32), -1, 0)
        within_ribs = np.exp(-np.square((x / 128) ** 2 + ((y + 6) / 88) ** 2))
        off_spine = 1 - np.exp(-np.square((x / 46) ** 2 + ((y - 64) / 52) ** 2))
        descent = within_ribs * off_spine * np.exp(-(((z + 20) / 125) ** 2))
        rise = 0.22 * np.exp(-((z / 190) ** 2)) * (1 - np.tanh((y + 20) / 38)) / 2
        return np.asarray(points + self.diaphragm_mm * np.stack([np.zeros_like(x), rise, descent], axis=-1))


@dataclass(frozen=True)
class Push:
    """One local change: the tissue that rests at `centre_mm` moves by `shift_mm`. Beyond `radius_mm` nothing moves."""

    shift_mm: Triple = (0.0, -9.0, 12.0)
    centre_mm: Triple = TUMOUR_CENTRE_MM
    radius_mm: float = 55.0

    def __post_init__(self) -> None:
        if _STEEPEST_PUSH * np.linalg.norm(self.shift_mm) >= self.radius_mm:
            raise InputError("A push this large within this radius would fold the tissue.")

    def to_rest(self, points: Points) -> Points:
        relative = (points - np.add(self.centre_mm, self.shift_mm)) / self.radius_mm
        weight = np.maximum(1 - np.einsum("...i,...i", relative, relative), 0) ** 2
        return np.asarray(points - weight[..., None] * self.shift_mm)


@dataclass(frozen=True)
class SetupError:
    """The whole patient, couch included, turns about the L, P and S axes through the origin, and then shifts."""

    shift_mm: Triple = (4.0, -3.0, 6.0)
    rotation_degrees: Triple = (1.0, -1.5, 1.0)

    @property
    def rest_to_moved(self) -> Matrix:
        return from_six((*self.shift_mm, *self.rotation_degrees), np.zeros(3))

    def to_rest(self, points: Points) -> Points:
        return apply_matrix(np.asarray(np.linalg.inv(self.rest_to_moved), np.float64), points)


Motion = Breathing | Push | SetupError
