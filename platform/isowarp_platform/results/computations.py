"""From jobs to their requests, of whatever kind: each concrete subclass of `Computation` is found by itself."""

from collections.abc import Iterable, Iterator
from uuid import UUID

from django.apps import apps
from django.db.models import Model, Value
from django.http import Http404

from isowarp_platform.jobs.models import Job
from isowarp_platform.patients.models import Volume
from isowarp_platform.results.models import Computation


def computation_models() -> list[type[Computation]]:
    return [model for model in apps.get_models() if issubclass(model, Computation)]


def computations_of(jobs: Iterable[Job]) -> list[Computation]:
    """The requests of those jobs that have one, in the same order and ready for a list, in one query for each kind."""
    by_id = {job.id: job for job in jobs}
    found: dict[UUID, Computation] = {}
    for model in _models_holding(list(by_id)):
        requests = model._default_manager.filter(job_id__in=by_id).select_related("patient", *model.related)
        for request in requests.defer(*_slice_lists(model)).prefetch_related(*model.prefetched):
            request.job = by_id[request.job_id]
            found[request.job_id] = request
    return [found[job_id] for job_id in by_id if job_id in found]


def computation_of(job: Job) -> Computation:
    if not (found := computations_of([job])):
        raise Http404
    return found[0]


def _models_holding(job_ids: list[UUID]) -> list[type[Computation]]:
    """Most lists hold few kinds, and the joins of each kind take longer to prepare than this one query."""
    models = computation_models()
    first, *others = (
        model._default_manager.filter(job_id__in=job_ids).order_by().values_list(Value(index))
        for index, model in enumerate(models)
    )
    return [models[index] for (index,) in first.union(*others)]


def _slice_lists(model: type[Computation]) -> Iterator[str]:
    """A volume's list of slices is by far its largest column, and no list shows it."""
    for path in model.related:
        reached: type[Model] = model
        for depth, name in enumerate(steps := path.split("__"), start=1):
            reached = reached._meta.get_field(name).related_model  # type: ignore[assignment]
            if reached is Volume:
                yield "__".join([*steps[:depth], "slices"])
