"""Writing RTDOSE."""

from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.tag import Tag

from isowarp.errors import InputError
from isowarp.geometry.dose import Dose, PlanPart
from isowarp.geometry.labels import mask_box
from isowarp.io.dicom import decimal_strings, short_text
from isowarp.io.rt.marking import save_marked
from isowarp.io.rt.objects import (
    UNREVIEWED,
    Review,
    Series,
    check_same_patient,
    dicom_code,
    identity_of,
    item,
    new_object,
    place_grid,
    reference,
    right_handed,
)

_LARGEST = 2**16 - 1
"""16 bits resolve about 1 mGy in 70 Gy. Some validators and readers fail on 32."""


def write_dose(
    dose: Dose,
    image: Series,
    path: str | Path,
    *,
    review: Review = UNREVIEWED,
    description: str = "Isowarp dose",
    plan: PlanPart | None = None,
) -> tuple[str, ...]:
    """Write a dose into the patient, study and frame of reference of `image`, and return what the user should be told.

    The object refers to the plans that the dose came from, or to `plan` instead. It is built afresh, so that no
    histogram of a source survives in it.
    """
    dose.check_absolute()
    target, parts = identity_of(image, "An RTDOSE"), (plan,) if plan else dose.parts
    check_same_patient(dose.image.provenance, target, "A dose is never exported onto another patient's image.")
    if dose.grid.frame_of_reference not in ("", target.frame_of_reference):
        raise InputError(
            "The dose lies in another frame of reference than the image, so it needs a registration first."
        )
    if not parts:
        raise InputError("An RTDOSE must refer to a plan, and this dose names none.")
    if dose.image.voxels.min() < 0:
        raise InputError("The dose has negative values, which an RTDOSE cannot hold.")
    kind = "EQD2 " if dose.dose_type == "EQD2" else ""
    dataset = new_object(uid.RTDoseStorage, "RTDOSE", target)
    dataset.OperatorsName = ""
    dataset.ContentDate, dataset.ContentTime = dataset.SeriesDate, dataset.SeriesTime
    dataset.DoseUnits, dataset.DoseType = "GY", "EFFECTIVE" if kind else dose.dose_type
    notes = (*dose.notes, _refer_to_plans(dataset, parts, dose.summation), *_add_grid(dataset, dose))
    dataset.ImageComments = "\r\n".join(short_text(note, 300) for note in notes[-30:])
    if dose.uids:
        purpose = dicom_code("121372", "Source dose for composing current dose")
        dataset.ReferencedInstanceSequence = [
            reference(uid.RTDoseStorage, source, PurposeOfReferenceCodeSequence=purpose) for source in dose.uids
        ]
    save_marked(dataset, path, review, kind + description)
    return notes


def _refer_to_plans(dataset: Dataset, parts: tuple[PlanPart, ...], summation: str) -> str:
    plans = {part.plan_uid: reference(part.sop_class_uid, part.plan_uid) for part in parts}
    dataset.ReferencedRTPlanSequence = list(plans.values())
    dataset.DoseSummationType = "PLAN" if len(plans) == 1 else "MULTI_PLAN"
    groups = {part.fraction_group for part in parts}
    if len(plans) == len(groups) == 1 and None not in groups:
        group, level = item(ReferencedFractionGroupNumber=parts[0].fraction_group), "FRACTION"
        beams = sorted({beam for part in parts for beam in part.beams}) if all(part.beams for part in parts) else []
        if beams and summation.startswith("BRACHY"):
            setups = [item(ReferencedBrachyApplicationSetupNumber=setup) for setup in beams]
            group.ReferencedBrachyApplicationSetupSequence, level = setups, "BRACHY"
        elif beams:
            group.ReferencedBeamSequence, level = [item(ReferencedBeamNumber=beam) for beam in beams], "BEAM"
        dataset.ReferencedRTPlanSequence[0].ReferencedFractionGroupSequence = [group]
        dataset.DoseSummationType = level + "_SESSION" * summation.endswith("_SESSION")
    which = "plan" if len(plans) == 1 else "plans"
    return f"The RTDOSE refers to {which} {', '.join(plans)}, which the receiving system must hold to attach it."


def _add_grid(dataset: Dataset, dose: Dose) -> tuple[str, ...]:
    known = dose.known
    if not known.any():
        raise InputError("The dose is unknown everywhere, so there is nothing to write.")
    box = mask_box(known)
    scale = f"{max(float(dose.image.voxels.max()), 1e-6) / (_LARGEST - 1):.8e}"
    stored = np.rint(dose.image.voxels[box].astype(np.float64) / float(scale)).astype("<u2")
    notes: tuple[str, ...] = ()
    if not known[box].all():
        # Lifting the known zeros by one count frees 0 to mean "unknown".
        stored = np.where(known[box], np.maximum(stored, 1), 0).astype("<u2")
        dataset.add_new("PixelPaddingValue", "US", 0)
        share = 1 - known[box].mean()
        notes = (
            f"The dose is unknown in {share:.1%} of the RTDOSE's grid, which a planning system will show as 0 Gy.",
        )
    stored, grid = right_handed(stored, dose.grid.cropped(box))
    place_grid(dataset, grid)
    dataset.PixelSpacing, dataset.SliceThickness = decimal_strings(grid.spacing[1:]), None
    dataset.NumberOfFrames, dataset.Rows, dataset.Columns = grid.shape
    dataset.FrameIncrementPointer = Tag("GridFrameOffsetVector")
    dataset.GridFrameOffsetVector = decimal_strings(np.arange(grid.shape[0]) * grid.spacing[0])
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation = 16, 16, 15, 0
    dataset.DoseGridScaling = scale
    dataset.add_new("PixelData", "OW", stored.tobytes())
    return notes
