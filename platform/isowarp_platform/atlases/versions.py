"""Making a library's next version. Callers hold the library's lock and have checked the user's rights."""

from collections.abc import Iterable, Mapping, Sequence
from uuid import UUID

from isowarp.errors import InputError
from isowarp.settings.segmentation import MOST_ATLASES, MOST_STRUCTURES, check_same_kind, name_key
from isowarp_platform import storage
from isowarp_platform.accounts.models import User
from isowarp_platform.atlases.models import MAX_NAME_LENGTH, Atlas, Library, Version
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import Detail, record
from isowarp_platform.patients.services import printable


def add_version(
    user: User | None,
    library: Library,
    atlases: Sequence[Atlas],
    names: Mapping[str, str],
    change: str,
    action: str,
    patient_id: UUID | None = None,
) -> Version:
    """A structure whose name is new keeps it, in the spelling of any structure that the library has by that name."""
    known = {name_key(name): name for name in names.values() if name}
    mapped: dict[str, str] = {}
    for name in (name for atlas in atlases for name in atlas.structure_names):
        if (key := name_key(name)) in names:
            mapped[key] = known.get(name_key(names[key]), "")
        else:
            mapped[key] = known.setdefault(name_key(tidy(name)), tidy(name))
    if len(mapped) > MOST_STRUCTURES:
        raise InputError(f"A library holds at most {MOST_STRUCTURES:,} structure names.")
    version = Version.objects.create(
        library=library,
        number=library.versions.count(),
        atlas_count=len(atlases),
        names=mapped,
        change=change,
        created_by=user,
        sha256=storage.json_sha256([sorted(atlas.sha256 for atlas in atlases), mapped]),
    )
    version.atlases.set(atlases)
    record_change(user, library, action, patient_id, version=version.number, sha256=version.sha256)
    return version


def add_atlases(user: User | None, library: Library, new: Sequence[Atlas]) -> Version:
    """Number and save unsaved atlases, and make the version that has them."""
    current = library.current
    held = list(current.atlases.all())
    if len(held) + len(new) > MOST_ATLASES:
        raise InputError(f"A library holds at most {MOST_ATLASES} atlases.")
    for atlas in new:
        words = f"“{atlas.file_name}”" if atlas.file_name else "The scan"
        for other in held:
            check_same_kind(atlas.kind, other.kind, words, f"the library's atlas {other.number}")
            if other.sha256 == atlas.sha256 or (atlas.volume_id and other.volume_id == atlas.volume_id):
                raise InputError(f"{words} is in the library already, as atlas {other.number}.")
        library.atlases_added += 1
        atlas.library, atlas.number = library, library.atlases_added
        atlas.save()
        held.append(atlas)
    library.save()
    change = f"Added atlas {new[0].number}" if len(new) == 1 else f"Added atlases {new[0].number}–{new[-1].number}"
    patient_id = new[0].volume.patient_id if new[0].volume else None
    return add_version(user, library, held, current.names, change, "added", patient_id)


def drop_atlases(user: User | None, library: Library, gone: Iterable[Atlas], verb: str) -> Version:
    current, ids = library.current, {atlas.id: atlas.number for atlas in gone}
    change = f"{verb} atlas {', '.join(map(str, sorted(ids.values())))}"
    return add_version(user, library, list(current.atlases.exclude(id__in=ids)), current.names, change, verb.lower())


def record_change(
    user: User | None, library: Library, action: str, patient_id: UUID | None = None, **details: Detail
) -> None:
    record(
        EventKind.LIBRARY_CHANGED,
        actor=user,
        department_id=library.department_id,
        subject=library,
        patient_id=patient_id,
        action=action,
        **details,
    )


def tidy(name: str) -> str:
    """A file's name for a structure as one that DICOM can hold."""
    return " ".join(printable(name).replace("\\", "/").split())[:MAX_NAME_LENGTH].strip() or "Unnamed"
