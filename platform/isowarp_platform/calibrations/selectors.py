import json
from pathlib import Path
from uuid import UUID

from django.db.models import Count, QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404

from isowarp.settings import calibration
from isowarp.settings.study import MOST_PATIENTS, REPORT_FILE, StudyReport
from isowarp_platform import storage
from isowarp_platform.accounts.access import department_ids
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.calibrations.models import Calibration, CalibrationStudy
from isowarp_platform.patients.models import Volume, VolumeState
from isowarp_platform.radiotherapy.models import Structure
from isowarp_platform.radiotherapy.selectors import list_structures
from isowarp_platform.searching import equal_to, matching_words

Scan = tuple[Volume, Structure | None]
SEARCHED = ("modality", "department__name")


def active_calibration(
    department_id: UUID, fixed_modality: str, moving_modality: str
) -> calibration.Calibration | None:
    """For workers. A study is of one modality, so a pair of two has none, not even CT and CBCT."""
    if fixed_modality != moving_modality:
        return None
    found = Calibration.objects.filter(department_id=department_id, modality=fixed_modality, is_active=True).first()
    return found.value if found else None


def list_calibrations(user: User, *, study: CalibrationStudy | None = None, search: str = "") -> QuerySet[Calibration]:
    """Newest first."""
    found = Calibration.objects.filter(matching_words(search, *SEARCHED), department_id__in=department_ids(user))
    return found.filter(equal_to(study=study)).select_related("department", "created_by").order_by("-created_at")


def get_calibration(user: User, calibration_id: UUID) -> Calibration:
    return get_object_or_404(list_calibrations(user), id=calibration_id)


def list_studies(user: User, *, search: str = "") -> QuerySet[CalibrationStudy]:
    """Newest first."""
    found = CalibrationStudy.objects.filter(matching_words(search, *SEARCHED), department_id__in=department_ids(user))
    return found.select_related("department", "job__requested_by").order_by("-created_at")


def get_study(user: User, study_id: UUID) -> CalibrationStudy:
    return get_object_or_404(list_studies(user), id=study_id)


def study_file(study: CalibrationStudy, name: str) -> Path:
    if name not in study.file_hashes:
        raise Http404
    return storage.intact(study.folder / name, study.file_hashes[name])


def read_report(study: CalibrationStudy) -> StudyReport:
    report: StudyReport = json.loads(study_file(study, REPORT_FILE).read_bytes())
    return report


def modalities(user: User, department: Department) -> list[str]:
    """Those of the department's volumes, the most patients' first."""
    return _by_patients(_volumes(user, department), "modality", "patient")


def structure_names(user: User, department: Department, modality: str) -> list[str]:
    """The commonest names among structures that were drawn on a modality."""
    named = _structures(user, department, modality).exclude(name="")
    return _by_patients(named, "name", "structure_set__patient")


def candidate_scans(user: User, department: Department, modality: str, structure_name: str) -> list[Scan]:
    """Each patient's latest volume of a modality, or the latest with a structure of that name. Newest first."""
    volumes = _volumes(user, department).filter(modality=modality)
    drawn: dict[UUID, UUID] = {}
    if structure_name:
        named = _structures(user, department, modality).filter(name__iexact=structure_name)
        drawn = dict(named.values_list("structure_set__volumes", "id"))
    latest: dict[UUID, UUID] = {}
    for volume_id, patient_id in volumes.order_by("-created_at").values_list("id", "patient_id").iterator():
        if volume_id in drawn or not structure_name:
            latest.setdefault(patient_id, volume_id)
        if len(latest) == MOST_PATIENTS:
            break
    rows = volumes.select_related("series", "patient").in_bulk(latest.values())
    structures = list_structures(user).in_bulk([drawn[key] for key in rows if key in drawn])
    return [(rows[key], structures[drawn[key]] if structure_name else None) for key in latest.values()]


def _volumes(user: User, department: Department) -> QuerySet[Volume]:
    ours = Volume.objects.filter(patient__department=department, patient__department_id__in=department_ids(user))
    return ours.filter(state=VolumeState.READY).exclude(shape__0=1)


def _structures(user: User, department: Department, modality: str) -> QuerySet[Structure]:
    volumes = _volumes(user, department).filter(modality=modality)
    return list_structures(user, with_volume=True).filter(structure_set__volumes__in=volumes)


def _by_patients(rows: QuerySet[Volume] | QuerySet[Structure], field: str, patient: str) -> list[str]:
    counted = rows.order_by().values_list(field).annotate(patients=Count(patient, distinct=True))
    return [name for name, _ in counted.order_by("-patients", field)[:200]]
