"""What must go with an erased atlas, or with a patient who was segmented."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from uuid import UUID

from isowarp.settings.segmentation import name_key
from isowarp_platform import storage
from isowarp_platform.accounts.models import User
from isowarp_platform.atlases import opinions, versions
from isowarp_platform.atlases.models import Atlas, Segmentation, Validation
from isowarp_platform.jobs.models import ACTIVE, Job, JobState
from isowarp_platform.jobs.services import end
from isowarp_platform.patients.models import Patient
from isowarp_platform.results.models import Result


def patient_erasing(*, patient: Patient, **_: object) -> list[Path]:
    return forget(None, list(Atlas.objects.filter(volume__patient=patient)), patient.id)


def forget(user: User | None, atlases: Sequence[Atlas], target_id: UUID) -> list[Path]:
    """Move the libraries on from atlases that are about to be deleted, and list the further files that must go."""
    ids = [atlas.id for atlas in atlases]
    _end_jobs_using(ids)
    for library in sorted({atlas.library for atlas in atlases}, key=lambda library: library.id):
        library.lock()
        if held := list(library.current.atlases.filter(id__in=ids)):
            versions.drop_atlases(user, library, held, "Erased")
        else:
            versions.record_change(user, library, "erased")
        # People write names and dates into structure names.
        for version in library.versions.filter(atlases__in=ids).distinct():
            kept = version.atlases.exclude(id__in=ids).values_list("structure_names", flat=True)
            version.names = {key: version.names[key] for key in {name_key(name) for names in kept for name in names}}
            version.save(update_fields=["names"])
    return [*storage.folder("atlases").glob(f"*/registrations/{target_id}"), *_opinions_of(atlases)]


def _end_jobs_using(atlas_ids: Sequence[UUID]) -> None:
    """They would write the atlas's registrations again, and publish what came of its contours."""
    active = Job.objects.select_for_update().filter(state__in=ACTIVE)
    for model in (Segmentation, Validation):
        using = model._default_manager.filter(version__atlases__in=atlas_ids).values_list("job_id", flat=True)
        for job in active.filter(id__in=using):
            end(job, JobState.FAILED, "An atlas of this version of the library has been erased; use the current one.")


def _opinions_of(atlases: Sequence[Atlas]) -> Iterator[Path]:
    """An atlas's own contours, as other patients' results show them."""
    for atlas in atlases:
        jobs = Segmentation.objects.filter(version__atlases=atlas).values("job")
        for result in Result.objects.filter(job__in=jobs).only("id"):
            yield from opinions.files_of(result.viewer_folder, atlas.number)
