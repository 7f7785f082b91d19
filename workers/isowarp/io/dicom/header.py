"""A small summary of any DICOM file: enough to file it, and to sort images into volumes without opening them again."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydicom import uid
from pydicom.dataset import Dataset

from isowarp.geometry.provenance import Provenance
from isowarp.io.damage import refusing
from isowarp.io.dicom.files import is_image_class, open_dataset, sop_class_of
from isowarp.io.dicom.frames import Frame, read_frames
from isowarp.io.dicom.values import integer, items, number, text

Kind = Literal["image", "structures", "segmentation", "dose", "plan", "registration", "other"]

XRAY_MODALITIES = ("RTIMAGE", "XA", "RF", "DX", "CR")
PATIENT_AND_STUDY_KEYWORDS = {
    "patient_id": "PatientID",
    "patient_name": "PatientName",
    "patient_id_issuer": "IssuerOfPatientID",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
    "study_uid": "StudyInstanceUID",
    "study_date": "StudyDate",
    "study_time": "StudyTime",
    "study_id": "StudyID",
    "study_description": "StudyDescription",
    "accession_number": "AccessionNumber",
    "referring_physician": "ReferringPhysicianName",
}
_SERIES_KEYWORDS = {
    "series_uid": "SeriesInstanceUID",
    "series_date": "SeriesDate",
    "series_time": "SeriesTime",
    "series_number": "SeriesNumber",
    "series_description": "SeriesDescription",
    "patient_position": "PatientPosition",
    "frame_of_reference": "FrameOfReferenceUID",
}
_KINDS: dict[str, Kind] = {
    uid.RTStructureSetStorage: "structures",
    uid.SegmentationStorage: "segmentation",
    "1.2.840.10008.5.1.4.1.1.66.7": "segmentation",  # Label Map Segmentation Storage, which pydicom 3.0 lacks
    uid.RTDoseStorage: "dose",
    uid.RTPlanStorage: "plan",
    uid.RTIonPlanStorage: "plan",
    uid.SpatialRegistrationStorage: "registration",
    uid.DeformableSpatialRegistrationStorage: "registration",
}
_KINDS_BY_MODALITY: dict[str, Kind] = {
    "RTSTRUCT": "structures",
    "RTDOSE": "dose",
    "RTPLAN": "plan",
    "CT": "image",
    "MR": "image",
    "PT": "image",
}
_CONE_BEAM = re.compile(r"CBCT|cone.?beam", re.IGNORECASE)
_ON_BOARD_IMAGERS = re.compile(
    r"\bOBI\b|\bXVI\b|On-Board Imager|Patient Verification|Halcyon|Ethos|\bRDS\b|TrueBeam", re.I
)
_PERCENT = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d+)?) ?%")
_NOT_A_PHASE = re.compile(r"\d ?%? ?(-|to) ?\d+(\.\d+)? ?%|MIP|min.?IP|\bave|\bavg|mean|ASIR|dose", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """Store it with `to_record`, and point it at a file that has moved with `at`."""

    path: Path
    sop_class_uid: str
    sop_instance_uid: str
    kind: Kind
    modality: str
    """The DICOM modality, or "CBCT" for a CT that the file shows to be cone-beam."""
    provenance: Provenance
    """Patient, study, series and frame of reference."""
    instance_number: int | None = None
    rows: int = 0
    columns: int = 0
    photometric: str = ""
    frames: tuple[Frame, ...] = ()
    """Empty unless the file is an image that places every frame in the patient."""
    view: str = ""
    """For an X-ray, words that tell it from the others of its series: its direction and its time."""

    @property
    def is_xray(self) -> bool:
        return self.kind == "image" and self.modality in XRAY_MODALITIES

    def at(self, path: str | Path) -> "Header":
        return replace(self, path=Path(path))

    def to_record(self) -> dict[str, Any]:
        """Plain JSON. It holds the patient's name and ID."""
        return asdict(self) | {"path": str(self.path)}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Header":
        parts = {
            "path": Path(record["path"]),
            "provenance": Provenance(**_with_tuples(record["provenance"])),
            "frames": tuple(Frame(**_with_tuples(frame)) for frame in record["frames"]),
        }
        return cls(**{**record, **parts})


def read_header(path: str | Path) -> Header:
    """Summarise a DICOM file. Raises InputError for a file that is not DICOM, or not whole."""
    dataset = open_dataset(path, pixels=False)
    # Values are converted on first use, and a damaged VR can give them any type.
    with refusing("The DICOM file is damaged: one of its values cannot be parsed."):
        return _summarise(Path(path), dataset)


def read_provenance(dataset: Dataset) -> Provenance:
    """The patient, study, series and frame of reference of any DICOM object."""
    keywords = PATIENT_AND_STUDY_KEYWORDS | _SERIES_KEYWORDS
    values: dict[str, Any] = {name: text(dataset, keyword) for name, keyword in keywords.items()}
    if not values["frame_of_reference"]:  # a structure set keeps it one level down
        for item in items(dataset, "ReferencedFrameOfReferenceSequence")[:1]:
            values["frame_of_reference"] = text(item, "FrameOfReferenceUID")
    return Provenance(**values)


def kind_of(sop_class: str, modality: str = "") -> Kind:
    if sop_class in _KINDS:
        return _KINDS[sop_class]
    if uid.UID(sop_class).name == sop_class:  # absent, private or anonymised
        return _KINDS_BY_MODALITY.get(modality, "other")
    return "image" if is_image_class(sop_class) else "other"


def is_drr(dataset: Dataset) -> bool:
    return "DRR" in text(dataset, "ImageType").upper()


def day_taken(dataset: Dataset) -> str:
    """Of an X-ray. Treatment machines may write no Series Date, and keep one study for the whole course."""
    days = (text(dataset, keyword) for keyword in ("AcquisitionDate", "ContentDate", "SeriesDate"))
    return next(filter(None, days), "")


def _summarise(path: Path, dataset: Dataset) -> Header:
    sop_class = sop_class_of(dataset)
    modality = text(dataset, "Modality").upper()
    header = Header(
        path=path,
        sop_class_uid=sop_class,
        sop_instance_uid=text(dataset, "SOPInstanceUID") or text(dataset.file_meta, "MediaStorageSOPInstanceUID"),
        kind=kind_of(sop_class, modality),
        modality="CBCT" if modality == "CT" and _is_cone_beam(dataset) else modality,
        provenance=read_provenance(dataset),
        instance_number=integer(dataset, "InstanceNumber"),
        rows=integer(dataset, "Rows") or 0,
        columns=integer(dataset, "Columns") or 0,
        photometric=text(dataset, "PhotometricInterpretation"),
    )
    if header.kind != "image":
        return header
    if header.is_xray:
        return replace(header, view=_view(dataset))
    frames = read_frames(dataset)
    if (phase := _phase_in_text(dataset)) is not None:
        frames = tuple(replace(f, phase_percent=phase) if f.phase_percent is None else f for f in frames)
    return replace(header, frames=frames)


def _view(dataset: Dataset) -> str:
    angles = {"gantry": "GantryAngle", "LAO": "PositionerPrimaryAngle", "cranial": "PositionerSecondaryAngle"}
    turned = [f"{name} {round(value)}°" for name, key in angles.items() if (value := number(dataset, key)) is not None]
    clock = re.match(r"(\d\d):?(\d\d)", text(dataset, "AcquisitionTime") or text(dataset, "ContentTime"))
    named = text(dataset, "RTImageLabel") or text(dataset, "ViewPosition")
    planned = "planned DRR" if is_drr(dataset) else ""
    day = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", day_taken(dataset))
    when = ["-".join(day.groups()) if day else "", ":".join(clock.groups()) if clock else ""]
    return ", ".join(filter(None, [named[:64], *turned, planned, *when]))


def _is_cone_beam(dataset: Dataset) -> bool:
    """DICOM has no attribute for it, so this goes by the imager's name and by how the series describes itself."""
    model = text(dataset, "ManufacturerModelName")
    described = [text(dataset, keyword) for keyword in ("SeriesDescription", "ImageType", "ProtocolName")]
    return bool(_ON_BOARD_IMAGERS.search(model) or _CONE_BEAM.search(" ".join([model, *described])))


def _phase_in_text(dataset: Dataset) -> float | None:
    """Most 4DCT scanners give the breathing phase only in words, such as "Gated, 30.0%"."""
    description = text(dataset, "SeriesDescription")
    for words in (text(dataset, "ImageComments"), description):
        percents = _PERCENT.findall(words)
        if len(percents) == 1 and float(percents[0]) <= 100 and not _NOT_A_PHASE.search(f"{words} / {description}"):
            return float(percents[0])
    return None


def _with_tuples(record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in record.items()}
