"""The kinds of result that are saved into a folder, and the names of their files."""

from dataclasses import dataclass

from isowarp.settings.study import CALIBRATION_FILE, CASES_FILE, REPORT_FILE


@dataclass(frozen=True)
class Kind:
    name: str
    """Its key in a folder's list of files."""
    record: str = ""
    """The file that says what the result is. It arrives last, so it marks a whole result."""
    member: str = ""
    """A member of that record which no other kind's has."""
    files: tuple[str, ...] = ()
    """The fixed names of the other files that it may have."""
    patterns: tuple[str, ...] = ()
    """Those whose names depend on the input."""
    outdates: tuple[str, ...] = ()
    """The kinds that were derived from an earlier result of this one."""

    @property
    def fixed_names(self) -> set[str]:
        return {self.record, *self.files} - {""}


_MASKS = "structures/*.nii.gz"
_STRUCTURES = ("structures.dcm", "segmentation.dcm")

REGISTRATION = Kind(
    "registration",
    "result.json",
    "linear_fixed_to_moving",
    ("field.nii.gz", "warped.nii.gz", "linear.tfm", "registration.dcm"),
)
QUALITY = Kind(
    "QA",
    "qa.json",
    "worst_places",
    ("error.nii.gz", "error-bound.nii.gz", "verified.nii.gz", "dose-uncertainty.nii.gz", "histograms.csv"),
)
PROPAGATION = Kind("propagation", "propagation.json", "structures", _STRUCTURES, (_MASKS,))
ACCUMULATION = Kind(
    "accumulation",
    "result.json",
    "dose_type",
    ("dose.nii.gz", "dose.isowarp.json", "known.nii.gz", "dose.dcm", "histograms.csv"),
)
SEGMENTATION = Kind(
    "segmentation",
    "result.json",
    "atlases",
    ("labels.nii.gz", "uncertainty.nii.gz", "validation.json", *_STRUCTURES),
    (_MASKS,),
)
TRACKING = Kind("tracking", "result.json", "period_s", ("forecast.nii.gz", "labels.nii.gz", "trajectories.csv"))
BREATHING = Kind(
    "breathing model",
    "result.json",
    "phases_percent",
    ("mid-position.nii.gz", "structures.dcm"),
    (_MASKS, "fields/*.nii.gz", "mid-position/*.dcm"),
)
LOCATION = Kind("X-ray alignment", "pose.json", "views", ("registration.dcm",), ("picture-*.png",))
CALIBRATION = Kind("calibration", CALIBRATION_FILE, "operating_point")
STUDY = Kind("study", REPORT_FILE, "analyses", (CASES_FILE,), (CALIBRATION_FILE,), (CALIBRATION.name,))
COMMISSIONING = Kind("commissioning", "commissioning.json", "trials", ("commissioning.pdf",), ("phantoms/**/*.*",))
