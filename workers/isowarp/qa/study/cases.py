"""One row of the study: a transform whose true error is known, and what each criterion says of it."""

from dataclasses import dataclass

import numpy as np

from isowarp.geometry import Box, Transform, Voxels
from isowarp.qa.estimate import estimate
from isowarp.qa.information import normalised_mutual_information
from isowarp.qa.opinions import Opinions
from isowarp.qa.overlap import CONTOUR_CRITERIA
from isowarp.qa.ssim import ssim_map
from isowarp.qa.study.subjects import Subject

STUDIED = (*CONTOUR_CRITERIA, "nmi", "ssim", "estimate")


@dataclass(frozen=True)
class Condition:
    """What is done to both images of a pair."""

    snr: int | None = None
    downsampling: int = 1

    @property
    def key(self) -> str:
        return (
            f"snr-{self.snr}" if self.snr else f"downsampled-{self.downsampling}" if self.downsampling > 1 else "plain"
        )

    @property
    def label(self) -> str:
        if self.snr:
            return f"SNR {self.snr}"
        return f"Downsampled {self.downsampling}-fold" if self.downsampling > 1 else "As scanned"


@dataclass(frozen=True)
class Case:
    experiment: str
    patient: int
    condition: Condition
    error_mm: float
    """The true mean endpoint error in the structure."""
    criteria: dict[str, float]
    motion: str = ""
    method: str = ""


def intensity_criteria(subject: Subject, fixed: Voxels, warped: Voxels, box: Box) -> dict[str, float]:
    """`box` is where the structure's box lies in the two arrays."""
    inside = subject.region[subject.box]
    information = normalised_mutual_information(fixed[box][inside], warped[box][inside])
    return {
        "nmi": np.nan if information is None else information,
        "ssim": float(ssim_map(fixed, warped, 1, box)[inside].mean(dtype=np.float64)),
    }


def mean_length_mm(subject: Subject, field: Voxels) -> float:
    return float(np.linalg.norm(field[:, *subject.box], axis=0)[subject.region[subject.box]].mean())


def estimated_error_mm(subject: Subject, opinions: Opinions, transform: Transform) -> float:
    """The `error_mm` that `judge` gives with the structure as its mask."""
    value = estimate(opinions, transform).summarise(subject.region)[0].value
    return np.nan if value is None else value
