"""Reading RTDOSE."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Points
from isowarp.geometry.dose import Dose, PlanPart
from isowarp.io import limits
from isowarp.io.dicom import read_provenance
from isowarp.io.dicom.pixels import stored_frames
from isowarp.io.dicom.values import integer, items, number, numbers, text
from isowarp.io.rt.objects import (
    axes_from,
    opened,
)

_EVEN_MM = 0.06


class NoDoseGridError(InputError):
    """The file is sound, but holds only histograms or point doses."""


def read_dose(path: str | Path) -> Dose:
    """Read a dose grid in any orientation. The values are scaled, and in `Dose.units`."""
    with opened(path, "RTDOSE") as dataset:
        if not dataset.get("PixelData"):
            raise NoDoseGridError("The RTDOSE file holds no dose grid.")
        scale, origin = number(dataset, "DoseGridScaling"), numbers(dataset, "ImagePositionPatient")
        pixel_mm = numbers(dataset, "PixelSpacing")
        if not scale or len(origin) != 3 or len(pixel_mm) != 2:
            raise InputError("The RTDOSE file does not give its grid's scaling, position and pixel spacing.")
        axes = axes_from(numbers(dataset, "ImageOrientationPatient"))
        offsets = _offsets(dataset, origin[2], axes[0])
        order = np.argsort(offsets)
        stored = np.stack(list(stored_frames(dataset, range(len(order)))))[order]
        values, unknown = (stored * scale).astype(np.float32), stored == integer(dataset, "PixelPaddingValue")
        planes, notes = _even_planes(offsets[order], stored.shape)
        if notes:
            from scipy.interpolate import make_interp_spline  # it takes a quarter of a second to import

            values, shares = (make_interp_spline(offsets[order], part, k=1)(planes) for part in (values, unknown))
            unknown = shares > 1e-6
        if len(planes) == 1:
            notes += ("It is a single plane, not a volume.",)
        step_mm = planes[1] - planes[0] if len(planes) > 1 else abs(number(dataset, "SliceThickness") or 1.0)
        provenance = read_provenance(dataset)
        start = origin + offsets.min() * axes[0]
        grid = Grid(values.shape, (step_mm, *pixel_mm), start, axes, provenance.frame_of_reference)
        dose_type, summation = text(dataset, "DoseType").upper(), text(dataset, "DoseSummationType").upper()
        if dose_type == "EFFECTIVE" and "EQD2" in text(dataset, "DoseComment").upper():
            dose_type = "EQD2"
        if text(dataset, "Manufacturer") == "Isowarp":
            notes += tuple(text(dataset, "ImageComments").splitlines())
        sources = [
            text(source, "ReferencedSOPInstanceUID")
            for source in items(dataset, "ReferencedInstanceSequence")
            if text(source, "ReferencedSOPClassUID") == uid.RTDoseStorage
        ]
        return Dose(
            Image(values, grid, "RTDOSE", ~unknown if unknown.any() else None, provenance),
            units=text(dataset, "DoseUnits").upper(),
            dose_type=dose_type or "PHYSICAL",
            summation=summation,
            parts=tuple(_parts(dataset, summation)),
            uids=tuple(filter(None, [text(dataset, "SOPInstanceUID"), *sources])),
            notes=notes,
        )


def _offsets(dataset: Dataset, origin_z: float, normal: Points) -> Points:
    """Each frame's distance from the first, along row × column."""
    frames, stated = integer(dataset, "NumberOfFrames") or 1, np.array(numbers(dataset, "GridFrameOffsetVector"))
    if frames == 1:
        return np.zeros(1)
    if len(stated) != frames or len(np.unique(stated.round(3))) != frames:
        raise InputError("The RTDOSE file does not give each of its frames a position of its own.")
    if abs(stated[0]) < 1e-3:
        return stated
    if abs(stated[0] - origin_z) > _EVEN_MM or abs(normal[2]) < 0.999:
        raise InputError("The RTDOSE file's frame offsets start neither at 0 nor at the z of its position.")
    return np.asarray((stated - stated[0]) / normal[2])


def _even_planes(offsets: Points, shape: tuple[int, ...]) -> tuple[Points, tuple[str, ...]]:
    """Evenly spaced planes for ascending offsets, and a note if they are not the file's own."""
    planes = np.linspace(offsets[0], offsets[-1], len(offsets))
    if np.abs(offsets - planes).max() <= _EVEN_MM:
        return planes, ()
    count = min(round(np.ptp(offsets) / np.diff(offsets).min()), 8 * len(offsets)) + 1
    limits.check_voxels((count, *shape[1:]))
    planes = np.linspace(offsets[0], offsets[-1], count)
    return planes, (f"Its planes are unevenly spaced, and were resampled every {planes[1] - planes[0]:.3g} mm.",)


def _parts(dataset: Dataset, summation: str) -> Iterator[PlanPart]:
    """Some systems list every beam under a whole plan's dose, so the summation type decides what the lists mean."""
    for plan in items(dataset, "ReferencedRTPlanSequence"):
        plan_uid, sop_class = text(plan, "ReferencedSOPInstanceUID"), text(plan, "ReferencedSOPClassUID")
        groups = [] if "PLAN" in summation else items(plan, "ReferencedFractionGroupSequence")
        for group in groups or [Dataset()]:
            beams = [
                *(integer(beam, "ReferencedBeamNumber") for beam in items(group, "ReferencedBeamSequence")),
                *(
                    integer(setup, "ReferencedBrachyApplicationSetupNumber")
                    for setup in items(group, "ReferencedBrachyApplicationSetupSequence")
                ),
            ]
            if plan_uid:
                yield PlanPart(
                    plan_uid,
                    sop_class or uid.RTPlanStorage,
                    integer(group, "ReferencedFractionGroupNumber"),
                    frozenset(beam for beam in beams if beam is not None and not summation.startswith("FRACTION")),
                )
