from uuid import UUID

from django.db.models import QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404

from isowarp_platform.accounts.access import department_ids
from isowarp_platform.accounts.models import User
from isowarp_platform.patients.models import Patient, Upload, Volume
from isowarp_platform.radiotherapy.models import HistogramSet, RtObject, Structure, uploaded_in
from isowarp_platform.searching import equal_to


def list_rt_objects(
    user: User, *, patient: Patient | None = None, volume: Volume | None = None, kind: str = "", usable: bool = False
) -> QuerySet[RtObject]:
    """Oldest first, with their `volumes` and `structures`. Those whose file was replaced are left out."""
    found = _rt_objects(user).filter(equal_to(patient=patient, volumes=volume, kind=kind), instance__replaced=False)
    return found.filter(problem="") if usable else found


def list_uploaded(user: User, upload: Upload) -> QuerySet[RtObject]:
    """Those among an upload's files, each with its `problem` or `link_note` if it has one."""
    return _rt_objects(user).filter(uploaded_in(upload))


def get_rt_object(user: User, rt_object_id: UUID) -> RtObject:
    return get_object_or_404(_rt_objects(user), id=rt_object_id)


def list_structures(
    user: User, *, patient: Patient | None = None, volume: Volume | None = None, with_volume: bool = False
) -> QuerySet[Structure]:
    """The structures of a patient, or those drawn on one volume. `with_volume` leaves out points and empty ones."""
    sets = list_rt_objects(user, patient=patient, volume=volume, usable=True)
    structures = Structure.objects.filter(structure_set__in=sets.values("id"))
    structures = structures.select_related("structure_set__instance", "structure_set__patient")
    return structures.filter(volume_cc__gt=0) if with_volume else structures


def get_structures(user: User, structure_ids: list[UUID]) -> list[Structure]:
    """In the order asked for."""
    found = list_structures(user).in_bulk(structure_ids)
    if len(found) < len(set(structure_ids)):
        raise Http404
    return [found[structure_id] for structure_id in structure_ids]


def list_histogram_sets(user: User, *, dose: RtObject | None = None) -> QuerySet[HistogramSet]:
    """Newest first."""
    found = HistogramSet.objects.filter(equal_to(dose=dose), dose__patient__department_id__in=department_ids(user))
    return found.select_related("job", "dose__patient").order_by("-created_at")


def get_histogram_set(user: User, histogram_set_id: UUID) -> HistogramSet:
    return get_object_or_404(list_histogram_sets(user), id=histogram_set_id)


def _rt_objects(user: User) -> QuerySet[RtObject]:
    found = RtObject.objects.filter(patient__department_id__in=department_ids(user))
    found = found.select_related("instance", "series", "patient", "plan", "structure_set")
    return found.prefetch_related("volumes__series", "structures").order_by("created_at")
