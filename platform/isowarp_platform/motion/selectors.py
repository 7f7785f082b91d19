from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404

from isowarp_platform.accounts.access import Action, department_ids
from isowarp_platform.accounts.models import User
from isowarp_platform.motion.models import Breathing, Stream, Tracking
from isowarp_platform.motion.sequences import likely_sequences
from isowarp_platform.patients.models import Volume, VolumeState
from isowarp_platform.results.selectors import visible_computations


def list_trackings(user: User, patient_id: UUID | None = None) -> QuerySet[Tracking]:
    return visible_computations(Tracking.objects.all(), user, patient_id, "", "")


def get_tracking(user: User, tracking_id: UUID) -> Tracking:
    return get_object_or_404(list_trackings(user), id=tracking_id)


def list_breathing_models(user: User, patient_id: UUID | None = None) -> QuerySet[Breathing]:
    return visible_computations(Breathing.objects.all(), user, patient_id, "", "")


def get_breathing_model(user: User, breathing_id: UUID) -> Breathing:
    return get_object_or_404(list_breathing_models(user), id=breathing_id)


def get_stream(user: User, stream_id: UUID) -> Stream:
    streams = Stream.objects.filter(job__department_id__in=department_ids(user))
    return get_object_or_404(streams.select_related("job").defer("labels"), id=stream_id)


def list_cines(user: User) -> list[list[Volume]]:
    """What the user could train on: the MR sequences of their departments."""
    ours = Volume.objects.filter(patient__department_id__in=department_ids(user, Action.REGISTER))
    volumes = ours.filter(state=VolumeState.READY, modality="MR").exclude(part="").defer("slices")
    return likely_sequences(volumes.select_related("series", "patient").order_by("patient_id", "created_at"))
