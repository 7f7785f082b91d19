"""The settings of a calibration study, and the report that it gives."""

from dataclasses import dataclass
from typing import Any, TypedDict

from isowarp.errors import InputError
from isowarp.settings.calibration import Calibration, OperatingPoint
from isowarp.settings.criteria import SCREENING
from isowarp.settings.schema import Settings, setting

FEWEST_PATIENTS, MOST_PATIENTS = 2, 100
REPORT_FILE, CASES_FILE, CALIBRATION_FILE = "study.json", "cases.csv", "calibration.json"
SENSITIVITIES_PERCENT = (50, 70, 80, 90, 95, 99)


@dataclass(frozen=True)
class StudySettings(Settings):
    """The study of Bosma et al. (2023). The defaults are the paper's."""

    deformations: int = setting(500, "Random deformations of each patient.", limits=(10, 5000))
    estimates: int = setting(50, "How many of them the error estimator scores too; 0 leaves it out.", limits=(0, 5000))
    pairs: int = setting(32, "Organ-filling pairs of each patient, for the five methods to register.", limits=(0, 320))
    cutoff_mm: float = setting(0.0, "The largest acceptable mean error; 0 takes the median.", limits=(0, 20))
    displacement_mm: float = setting(2.0, "The standard deviation of the random displacements.", limits=(0.1, 5))
    control_spacing_mm: float = setting(40.0, "The distance between the displaced points.", limits=(15, 100))
    seed: int = setting(0, "The same seed draws the same deformations and noise.", limits=(0, 2**31 - 1))

    @classmethod
    def _subject(cls) -> str:
        return "A study"


def check_patient_count(count: int) -> None:
    if not FEWEST_PATIENTS <= count <= MOST_PATIENTS:
        raise InputError(f"A study takes {FEWEST_PATIENTS} to {MOST_PATIENTS} patients, not {count}.")


class Auroc(TypedDict):
    """With its 95% confidence interval, which takes the patient as the unit."""

    value: float
    low: float
    high: float


class Score(TypedDict):
    """How one criterion did on patients that its models had not seen. None where the cases cannot tell."""

    criterion: str
    auroc: Auroc | None
    """The mean over patients, as the paper gives it."""
    pooled_auroc: Auroc | None
    """Over all cases at once, as a threshold that is the same for every patient meets them."""
    correlation: float | None
    error_mm: float | None
    slope: float | None
    roc: list[list[float]]
    """Pairs of the false and the true positive rate, pooled. A positive is an unacceptable case."""
    predictions: list[list[float]]
    """A sample of pairs of the true and the predicted error, in mm."""
    operating_points: dict[str, dict[str, Any]]
    """`OperatingPoint` records, by the sensitivity in percent that each aims at."""


class Analysis(TypedDict):
    key: str
    experiment: str
    condition: str
    """What was done to the images, in words."""
    cases: int
    cutoff_mm: float
    scores: list[Score]


class GammaRow(TypedDict):
    criterion: str
    percent: float
    distance_mm: float
    pass_percent: float
    mean: float


class GammaTable(TypedDict):
    condition: str
    cases: int
    rows: list[GammaRow]


class StudyReport(TypedDict):
    format: int
    version: str
    device: str
    modality: str
    settings: dict[str, Any]
    patients: int
    analyses: list[Analysis]
    gamma: list[GammaTable]
    timings_s: dict[str, float]


EXPERIMENTS = {"deformations": "Random deformations", "filling": "Organ-filling motions, registered"}
MAP_LABELS = {
    "ssim": "SSIM",
    "inverse_consistency": "Inverse consistency",
    "jacobian": "Jacobian determinant",
    "curl": "Curl magnitude",
    "constant": "A constant, for comparison",
}


def check_point(criterion: str | None, sensitivity_percent: int) -> None:
    """What can be said of a wanted operating point before the study has run."""
    if criterion is not None and criterion not in SCREENING:
        raise InputError(f"The criterion must be one of {', '.join(SCREENING)}.")
    if sensitivity_percent not in SENSITIVITIES_PERCENT:
        raise InputError(f"The sensitivity must be one of {', '.join(map(str, SENSITIVITIES_PERCENT))} percent.")


def calibration_from(report: StudyReport, criterion: str, sensitivity_percent: int, cases: str | None) -> Calibration:
    """The first version of a calibration, at one of the points that a report offers."""
    check_point(criterion, sensitivity_percent)
    offered = {
        analysis["key"]: {s["criterion"]: s["operating_points"] for s in analysis["scores"] if s["operating_points"]}
        for analysis in report["analyses"]
    }
    cases = cases or next((key for key in offered if criterion in offered[key]), next(iter(offered)))
    if cases not in offered:
        raise InputError(f"The study has no such set of cases; it has {', '.join(offered)}.")
    if criterion not in offered[cases]:
        usable = ", ".join(offered[cases])
        choices = f"choose from {usable}" if usable else "too few lie on each side of the cutoff"
        raise InputError(f"These cases give no operating point on that criterion; {choices}.")
    return Calibration(report["modality"], 1, OperatingPoint(**offered[cases][criterion][str(sensitivity_percent)]))
