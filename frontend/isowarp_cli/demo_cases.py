"""The demo's phantom patients: written as DICOM, uploaded, and really registered."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from django.utils import timezone

from isowarp import phantoms
from isowarp.geometry import Grid, Provenance
from isowarp.io.dicom import find_volumes, new_uid, read_header, write_series
from isowarp.settings import Deformable, Method, Rigid
from isowarp_cli import demo_courses, demo_inputs
from isowarp_cli.importing import complete, import_files
from isowarp_platform import storage
from isowarp_platform.accounts.models import Department
from isowarp_platform.jobs.models import Job, JobState
from isowarp_platform.patients.models import Volume, VolumeState
from isowarp_platform.registrations.guidance import Guidance
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import request_registration
from isowarp_platform.results.models import Result, ReviewState

COARSE_SHAPE = (48, 64, 64)
CINE_S, COARSE_CINE_S = 44.0, 4.0


@dataclass(frozen=True)
class Case:
    patient_id: str
    name: str
    fixed: str
    moving: str
    simulate: Callable[[Grid | None], phantoms.Pair]
    method: Method
    story: str
    treated: bool = False


CASES = (
    Case(
        "PHANTOM-1",
        "Phantom^Moved tumour",
        "Repeat CT (simulated)",
        "Planning CT (simulated)",
        phantoms.local_change_pair,
        Rigid(),
        "a rigid registration that is wrong in one place, where a lung tumour has moved",
    ),
    Case(
        "PHANTOM-2",
        "Phantom^Breathing",
        "Inhale (simulated)",
        "Exhale (simulated)",
        phantoms.breathing_pair,
        Deformable(),
        "a deformable registration that follows the breathing, with contours and doses carried through it",
        treated=True,
    ),
)


def load_cases(department: Department, *, coarse: bool) -> None:
    """Add whatever is not there yet, also after a run that was interrupted."""
    for job in Job.objects.filter(department=department, requested_by=None, finished_at=None).order_by("created_at"):
        complete(job, "Finishing the last run's work")
    for case in CASES:
        registrations = Registration.objects.filter(patient__department=department, patient__dicom_id=case.patient_id)
        registration = registrations.filter(job__state=JobState.SUCCEEDED).order_by("created_at").first()
        registration = registration or _register(case, department, coarse)
        if case.treated and not Result.objects.filter(job=registration.job, review_state=ReviewState.REJECTED).exists():
            demo_courses.derive(registration)
            demo_inputs.load_library(department, case.patient_id)
    demo_inputs.load_patient(department, phantoms.torso_grid(COARSE_SHAPE), COARSE_CINE_S if coarse else CINE_S)


def _register(case: Case, department: Department, coarse: bool) -> Registration:
    print(f"Loading {case.patient_id}: {case.story}.", flush=True)
    volumes = Volume.objects.filter(
        patient__department=department, patient__dicom_id=case.patient_id, state=VolumeState.READY
    )
    named = [volumes.filter(series__description=name) for name in (case.fixed, case.moving)]
    if not all(found.exists() for found in named):
        _upload(case, department, phantoms.torso_grid(COARSE_SHAPE) if coarse else None)
    fixed, moving = (found.latest("created_at") for found in named)
    scored = list(zip(demo_courses.drawn_on(fixed), demo_courses.drawn_on(moving), strict=True))
    registration = request_registration(
        user=None, fixed=fixed, moving=moving, method=case.method.record(), guidance=Guidance(check_structures=scored)
    )
    complete(registration.job, "Registering; the first time includes compiling")
    return registration


def _upload(case: Case, department: Department, grid: Grid | None) -> None:
    pair, today = case.simulate(grid), timezone.localdate().strftime("%Y%m%d")
    study = Provenance(
        case.patient_id, case.name, new_uid(), "", study_date=today, study_description="Simulated thorax and abdomen"
    )
    scans = [
        (pair.moving, pair.moving_labels, case.moving, demo_courses.COURSE),
        (pair.fixed, pair.fixed_labels, case.fixed, demo_courses.BOOST),
    ]
    with tempfile.TemporaryDirectory(dir=storage.folder()) as root:
        for number, (image, labels, name, course) in enumerate(scans, start=1):
            folder = Path(root, str(number))
            paths = write_series(image, folder, replace(study, series_number=str(number), series_description=name))
            if case.treated:
                demo_courses.write_course(folder, find_volumes(map(read_header, paths)).volumes[0], labels, course)
        import_files([Path(root)], department)
