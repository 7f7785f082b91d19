"""What the training data were like, so that a result can say when its inputs were not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isowarp.geometry import Image
from isowarp.registration.axes import Turn
from isowarp.registration.scan import Scan

Span = tuple[float, float]

THUMBNAIL_SIDE = 8
EXTENT_FACTOR = 1.25
SPACING_FACTOR = 1.6
MOTION_FACTOR = 1.5
"""How far beyond the extremes of the training data an input may lie."""
_SIDES = ("left to right", "front to back", "head to foot")


class Traits(NamedTuple):
    """One scan, along the model's axes."""

    modality: str
    extent_mm: NDArray[np.float64]
    spacing_mm: NDArray[np.float64]
    thumbnail: NDArray[np.float32]
    """The anatomy in a few hundred voxels, whatever its size."""
    direction: NDArray[np.float64]

    @classmethod
    def of(cls, image: Image, scan: Scan, turn: Turn) -> Self:
        core = scan.core or scan.grid
        small = scan.signal.on(core.resized(np.where(np.greater(scan.grid.shape, 1), THUMBNAIL_SIDE, 1))).values
        modality = image.modality or ("CT" if image.is_hounsfield else "")
        extent_mm, spacing_mm = (np.take(each, turn.order) for each in (core.extent_mm, image.grid.spacing))
        direction = np.take(core.direction, turn.order, 0)
        return cls(modality, extent_mm, spacing_mm, turn.values(small), direction)


class Fit(NamedTuple):
    """How a prediction for a pair came out."""

    agreement: float
    motion_mm: float
    """The root mean square of the displacement."""


@dataclass(frozen=True)
class Familiar:
    modalities: list[str]
    """With "" for files that name none and hold no CT numbers."""
    extents_mm: tuple[Span, Span, Span]
    spacings_mm: tuple[Span, Span, Span]
    thumbnail: list[float]
    """The mean of all."""
    least_likeness: float
    least_agreement: float
    most_motion_mm: float

    @classmethod
    def learned(cls, scans: Sequence[Traits], fits: Sequence[Fit]) -> Self:
        thumbnails = np.array([scan.thumbnail.ravel() for scan in scans])
        # Each is compared with the others only, as a new scan will be.
        likenesses = [_correlation(one, thumbnails.sum(0) - one) for one in thumbnails]
        return cls(
            sorted({scan.modality for scan in scans}),
            _spans([scan.extent_mm for scan in scans]),
            _spans([scan.spacing_mm for scan in scans]),
            thumbnails.mean(0, dtype=np.float64).round(3).tolist(),
            _floor(likenesses),
            _floor([fit.agreement for fit in fits]),
            round(MOTION_FACTOR * max(fit.motion_mm for fit in fits), 2),
        )

    def about_scan(self, scan: Traits, role: str) -> Iterator[str]:
        if not any(_may_be_same(scan.modality, known) for known in self.modalities):
            known = " and ".join(filter(None, self.modalities)) or "images without CT numbers"
            yield f"The {role} image is {scan.modality or 'no CT'}, and the model was trained on {known}."
        for subject, values, spans, factor in (
            ("anatomy spans", scan.extent_mm, self.extents_mm, EXTENT_FACTOR),
            ("voxels span", scan.spacing_mm, self.spacings_mm, SPACING_FACTOR),
        ):
            low, high = np.transpose(spans)
            excess = np.maximum(low / values, values / high) * np.greater(scan.thumbnail.shape, 1)
            if excess[axis := excess.argmax()] > factor:
                seen = " to ".join(dict.fromkeys(f"{end:.3g}" for end in spans[axis]))
                side = _SIDES[np.abs(scan.direction[axis]).argmax()]
                yield f"The {role} image's {subject} {values[axis]:.3g} mm from {side}; in training, {seen} mm."
        if (likeness := _correlation(scan.thumbnail.ravel(), self.thumbnail)) < self.least_likeness:
            yield (
                f"The {role} image does not look like the training scans: it correlates with their mean by "
                f"{likeness:.2f}, under {self.least_likeness:.2f}. Check its anatomy, contrast and orientation."
            )

    def about_fit(self, fit: Fit) -> Iterator[str]:
        if not fit.agreement >= self.least_agreement:
            yield (
                f"The network matched the images less well than it did in training: they correlate by "
                f"{fit.agreement:.2f}, under {self.least_agreement:.2f}."
            )
        if fit.motion_mm > self.most_motion_mm:
            yield (
                f"The network found a larger deformation than it did in training: {fit.motion_mm:.1f} mm, over "
                f"{self.most_motion_mm:.1f} mm."
            )


def _may_be_same(first: str, second: str) -> bool:
    return first == second or ("" in (first, second) and not {first, second} & {"CT", "CBCT"})


def _spans(rows: Sequence[NDArray[np.float64]]) -> tuple[Span, Span, Span]:
    z, y, x = ((round(min(column), 3), round(max(column), 3)) for column in np.transpose(rows).tolist())
    return z, y, x


def _correlation(first: ArrayLike, second: ArrayLike) -> float:
    a, b = (np.subtract(each, np.mean(np.asarray(each))) for each in (first, second))
    return float(a @ b / np.sqrt((a @ a) * (b @ b) + 1e-12))


def _floor(correlations: Sequence[float]) -> float:
    """Below nearly all of them, by a margin that is wider for few. One stray training scan does not set it."""
    margin = max(1.5 * float(np.std(correlations)), 0.08) + 0.2 / len(correlations)
    return round(float(np.quantile(correlations, 0.05)) - margin, 3)
