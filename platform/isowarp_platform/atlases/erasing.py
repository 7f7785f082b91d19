"""What must go with an erased atlas, or with a patient who was segmented."""

from collections.abc import Sequence
from pathlib import Path
from uuid import UUID

from isowarp.settings.segmentation import name_key
from isowarp_platform import storage
from isowarp_platform.accounts.models import User
from isowarp_platform.atlases import versions
from isowarp_platform.atlases.models import Atlas
from isowarp_platform.patients.models import Patient


def patient_erasing(*, patient: Patient, **_: object) -> list[Path]:
    return forget(None, list(Atlas.objects.filter(volume__patient=patient)), patient.id)


def forget(user: User | None, atlases: Sequence[Atlas], target_id: UUID) -> list[Path]:
    """Move the libraries on from atlases that are about to be deleted, and list the registrations to the target."""
    ids = [atlas.id for atlas in atlases]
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
    return list(storage.folder("atlases").glob(f"*/registrations/{target_id}"))
