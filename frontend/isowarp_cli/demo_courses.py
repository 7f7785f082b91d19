"""A simulated treatment for a phantom: contours and a dose on each scan, carried and added through its registration."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isowarp.geometry import Image
from isowarp.geometry.dose import Dose, PlanPart
from isowarp.geometry.structures import Structure
from isowarp.geometry.tracing import trace
from isowarp.io import rt
from isowarp.io.dicom import new_uid
from isowarp.phantoms import ORGAN_NAMES, Organ
from isowarp_cli.importing import complete
from isowarp_platform.derivations.services import DoseChoice, request_accumulation, request_propagation
from isowarp_platform.jobs.models import JobKind, JobState
from isowarp_platform.patients.models import Volume
from isowarp_platform.radiotherapy import models
from isowarp_platform.registrations.models import Registration

COLOURS = {
    Organ.TUMOUR: (255, 70, 70),
    Organ.RIGHT_LUNG: (80, 200, 255),
    Organ.LEFT_LUNG: (120, 230, 130),
    Organ.HEART: (255, 110, 180),
    Organ.LIVER: (255, 200, 60),
}


class Course(NamedTuple):
    name: str
    peak_gy: float
    fractions: int


COURSE, BOOST = Course("First course", 40.0, 16), Course("Boost", 15.0, 3)
"""The first is planned on the moving scan, and the boost on the fixed one."""
DOSE_SPACING_MM = 4.0
FALL_OFF_MM = 32.0
# They stand for a planning system's files, which carry no mark of our review.
UNMARKED = rt.Review("accepted")


def write_course(folder: Path, image: rt.Series, labels: Image, course: Course) -> None:
    """The true outlines of some organs as an RTSTRUCT, and an RTDOSE that falls off smoothly around the tumour."""
    structures = [outline(organ, labels) for organ in COLOURS]
    rt.write_structures(structures, image, folder / "structures.dcm", review=UNMARKED, description="Simulated organs")
    grid = image.grid.resized(np.minimum(np.ceil(image.grid.extent_mm / DOSE_SPACING_MM), image.grid.shape))
    tumour_mm = labels.grid.to_patient(np.argwhere(labels.voxels == Organ.TUMOUR).mean(axis=0))
    distances_mm = np.linalg.norm(grid.points() - tumour_mm, axis=-1)
    dose = Dose(Image(course.peak_gy / (1 + (distances_mm / FALL_OFF_MM) ** 3), grid), parts=(PlanPart(new_uid()),))
    rt.write_dose(dose, image, folder / "dose.dcm", review=UNMARKED, description=f"{course.name} (simulated)")


def derive(registration: Registration) -> None:
    """Propagate the moving scan's structures, and add both doses as EQD2, unless that has been done."""
    fixed, moving = registration.fixed, registration.moving
    done = registration.patient.derivations.filter(job__state=JobState.SUCCEEDED).values_list("job__kind", flat=True)
    if JobKind.PROPAGATION not in done:
        request = request_propagation(user=None, registration=registration, structures=drawn_on(moving))
        complete(request.job, "Propagating the structures")
    if JobKind.ACCUMULATION not in done:
        organs = drawn_on(fixed)
        request = request_accumulation(
            user=None,
            target=fixed,
            doses=[
                DoseChoice(_dose_on(moving), registration, COURSE.fractions),
                DoseChoice(_dose_on(fixed), None, BOOST.fractions),
            ],
            alpha_beta_gy=3.0,
            alpha_beta_in={organ: 10.0 for organ in organs if organ.number == Organ.TUMOUR},
            structures=organs,
        )
        complete(request.job, "Accumulating the doses")


def drawn_on(volume: Volume) -> list[models.Structure]:
    return list(models.Structure.objects.filter(structure_set__volumes=volume))


def _dose_on(volume: Volume) -> models.RtObject:
    return volume.rt_objects.filter(kind=models.RtKind.DOSE).earliest("created_at")


def outline(organ: Organ, labels: Image) -> Structure:
    traced = trace(ORGAN_NAMES[organ], labels.voxels == organ, labels.grid)
    kind = "GTV" if organ == Organ.TUMOUR else "ORGAN"
    return replace(traced, number=int(organ), colour=COLOURS[organ], interpreted_type=kind)
