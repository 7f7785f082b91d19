"""Which queue each kind of job waits in, and whose turn it is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from uuid import UUID

from django.db.models import Min, QuerySet

from isowarp.errors import InputError
from isowarp_platform.jobs.models import Job, JobKind, JobState, Queue


@dataclass(frozen=True)
class Service:
    """How a queue is served."""

    purpose: str
    niceness: int
    """Its workers give the processor to those with a lower number, and to the web server, which has 0."""
    computes: bool = True
    """Whether its jobs use JAX, and so a device."""


SERVICES = {
    Queue.COUCH: Service("X-ray alignments", niceness=0),
    Queue.STREAM: Service("Live trackings", niceness=0),
    Queue.UPLOADS: Service("Uploads and histograms", niceness=8, computes=False),
    Queue.SENDING: Service("Sendings to DICOM destinations", niceness=8, computes=False),
    Queue.ROUTINE: Service("Registrations and other work on one patient", niceness=10),
    Queue.BATCH: Service("Calibration studies, atlas imports and validations", niceness=15),
    Queue.TRAINING: Service("Trainings", niceness=19),
}
GROUPS = {"staging": (Queue.UPLOADS, Queue.SENDING), "compute": (Queue.COUCH, Queue.ROUTINE, Queue.BATCH)}
_NOT_ROUTINE: dict[str, Queue] = {
    JobKind.LOCATION: Queue.COUCH,
    JobKind.STREAM: Queue.STREAM,
    JobKind.STAGING: Queue.UPLOADS,
    JobKind.HISTOGRAMS: Queue.UPLOADS,
    JobKind.SENDING: Queue.SENDING,
    JobKind.CALIBRATION: Queue.BATCH,
    JobKind.ATLAS_IMPORT: Queue.BATCH,
    JobKind.ATLAS_VALIDATION: Queue.BATCH,
    JobKind.TRAINING: Queue.TRAINING,
}


def queue_of(kind: str) -> Queue:
    return _NOT_ROUTINE.get(kind, Queue.ROUTINE)


def named(names: Iterable[str]) -> list[Queue]:
    """The queues that these names of queues and groups stand for, the most urgent first."""
    wanted = {queue for name in names for queue in GROUPS.get(name, [name])}
    if unknown := wanted - set(Queue):
        raise InputError(f"There is no queue called {min(unknown)}; choose from {', '.join([*Queue, *GROUPS])}.")
    return [queue for queue in Queue if queue in wanted]


def in_turn(queues: Sequence[Queue]) -> Iterator[QuerySet[Job]]:
    """Each department's waiting jobs, oldest first: queue by queue, and from the department whose turn it is."""
    waiting = Job.objects.filter(state=JobState.QUEUED, queue__in=queues)
    heads = list(waiting.values_list("queue", "department_id").annotate(since=Min("created_at")).order_by("since"))
    for queue in queues:
        rivals = [department_id for own, department_id, _ in heads if own == queue]
        for department_id in sorted(rivals, key=partial(_share, queue)) if len(rivals) > 1 else rivals:
            yield waiting.filter(queue=queue, department_id=department_id).order_by("created_at")


def _share(queue: str, department_id: UUID) -> tuple[int, float]:
    """How many workers the department holds, and when it last got one. The least goes first."""
    jobs = Job.objects.filter(queue=queue, department_id=department_id)
    latest = jobs.filter(started_at__isnull=False).order_by("-started_at").values_list("started_at", flat=True).first()
    return jobs.filter(state=JobState.RUNNING).count(), latest.timestamp() if latest else 0.0
