"""Changes to libraries, and requests for work with them."""

import shutil
from collections.abc import Mapping, Sequence

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import Http404

from isowarp.errors import InputError
from isowarp.io.archives import is_zip
from isowarp.io.limits import check_file_bytes
from isowarp.settings.segmentation import FEWEST_TO_LEARN, MultiAtlas, check_same_kind, name_key, scan_kind
from isowarp_platform import storage
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import Department, User
from isowarp_platform.accounts.purging import purge_on_commit
from isowarp_platform.atlases import versions
from isowarp_platform.atlases.erasing import forget
from isowarp_platform.atlases.models import MAX_NAME_LENGTH, Atlas, Import, Library, Segmentation, Validation, Version
from isowarp_platform.atlases.selectors import usable_in
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import record
from isowarp_platform.entity import StaleError
from isowarp_platform.jobs.models import ACTIVE, JobKind
from isowarp_platform.jobs.services import create_job, request_job
from isowarp_platform.patients.models import Volume
from isowarp_platform.radiotherapy.checks import check_drawn_on, check_have_volume
from isowarp_platform.radiotherapy.models import Structure
from isowarp_platform.registrations.services import check_ready
from isowarp_platform.results.uses import Use


@transaction.atomic
def create_library(*, user: User | None, department: Department, name: str) -> Library:
    require(user, Action.UPLOAD, department.id)
    department.lock()
    if not (name := _checked_name(name, "A library's name")):
        raise InputError("Give the library a name.")
    if Library.objects.filter(department=department, name__iexact=name).exists():
        raise InputError(f"The department has a library called “{name}” already.")
    library = Library.objects.create(department=department, name=name)
    versions.add_version(user, library, [], {}, "Created", "created")
    return library


@transaction.atomic
def add_patient(*, user: User | None, library: Library, volume: Volume, structures: Sequence[Structure]) -> Atlas:
    """Make a contoured volume an atlas. Structures of one name are taken as one."""
    _lock_for_change(user, library)
    if volume.patient.department_id != library.department_id:
        raise InputError("A library takes only its own department's patients.")
    check_ready(volume, "atlas's")
    if not structures:
        raise InputError("Choose at least one structure.")
    check_drawn_on(structures, volume, "chosen")
    check_have_volume(structures)
    if min(volume.shape) < 4:
        raise InputError("An atlas needs at least 4 slices.")
    for name in {structure.label for structure in structures}:
        if len({one.structure_set_id for one in structures if name_key(one.label) == name_key(name)}) > 1:
            raise InputError(f"Two structure sets have a structure “{name}”; choose one of them.")
    atlas = Atlas(
        volume=volume,
        kind=kind_of(volume),
        structure_names=list(dict.fromkeys(structure.label for structure in structures)),
        sha256=storage.json_sha256([volume.sha256, sorted({structure.sha256 for structure in structures})]),
    )
    versions.add_atlases(user, library, [atlas])
    atlas.structures.set(structures)
    return atlas


def request_import(*, user: User | None, library: Library, archive: "UploadedFile[bytes]") -> Import:
    """Queue the import of a zipped folder with `images/` and `labels/`. All its atlases are added, or none."""
    require(user, Action.UPLOAD, library.department_id)
    check_file_bytes(archive.size or 0)
    request = Import(library=library)
    request.folder.mkdir(parents=True)
    try:
        with request.archive.open("wb") as file:
            shutil.copyfileobj(archive, file)
        if not is_zip(request.archive):
            raise InputError("The file is not a zip. Zip the folder that holds images and labels, and send that.")
        storage.sync([request.archive, request.folder])
        with transaction.atomic():
            request.job = create_job(
                user=user, kind=JobKind.ATLAS_IMPORT, subject=request, department_id=library.department_id
            )
            request.save()
            versions.record_change(user, library, "import_requested")
    except Exception:
        shutil.rmtree(request.folder)
        raise
    return request


@transaction.atomic
def remove_atlas(*, user: User | None, atlas: Atlas) -> Version:
    """Earlier versions keep it."""
    library = _lock_for_change(user, atlas.library)
    if not library.current.atlases.filter(id=atlas.id).exists():
        raise StaleError("The atlas has been removed already.")
    return versions.drop_atlases(user, library, [atlas], "Removed")


@transaction.atomic
def erase_atlas(*, user: User | None, atlas: Atlas) -> None:
    """Take it out of every version and delete its files. A patient's scans themselves stay."""
    require(user, Action.ERASE, atlas.library.department_id)
    purge_on_commit(atlas.library.department, [atlas.folder, *forget(user, [atlas], atlas.id)])
    atlas.delete()


@transaction.atomic
def map_names(*, user: User | None, library: Library, names: Mapping[str, str], based_on: int | None = None) -> Version:
    """Give structures the library's name for them, or an empty one to leave them out. Others stay as they are.

    With `based_on`, the change is refused unless that is still the number of the current version.
    """
    current = _lock_for_change(user, library).current
    if based_on not in (None, current.number):
        raise StaleError("Someone has changed the library meanwhile; check the names, and save them again.")
    for name in names:
        if name_key(name) not in current.names:
            raise InputError(f"No atlas has a structure named “{versions.tidy(name)}”.")
    given = {name_key(name): _checked_name(new, "A structure's name") for name, new in names.items()}
    changed = {key: new for key, new in given.items() if new != current.names[key]}
    if not changed:
        return current
    # Of two spellings of one name the later counts, so the changed ones go last.
    mapped = {key: name for key, name in current.names.items() if key not in changed} | changed
    change = f"Mapped {len(changed)} structure name{'s' * (len(changed) > 1)}"
    return versions.add_version(user, library, list(current.atlases.all()), mapped, change, "renamed")


@transaction.atomic
def share_library(*, user: User | None, library: Library, departments: Sequence[Department]) -> None:
    """Let exactly these other departments segment with it. They never see its images, or whose they are."""
    require(user, Action.MANAGE, library.department_id)
    library.lock()
    others = {department.id for department in departments} - {library.department_id}
    before = set(library.shared_with.values_list("id", flat=True))
    library.shared_with.set([department for department in departments if department.id in others])
    for action, changed in (("shared", others - before), ("unshared", before - others)):
        for department_id in sorted(changed):
            versions.record_change(user, library, action, with_department=str(department_id))


@transaction.atomic
def request_validation(
    *, user: User | None, version: Version, settings: Mapping[str, object] | None = None
) -> Validation:
    """Queue a leave-one-out validation of every fusion, with these settings for all else."""
    department_id = version.library.department_id
    require(user, Action.REGISTER, department_id)
    version.library.lock()
    atlases, method = usable_atlases(version), MultiAtlas.from_record(settings or {})
    if len({atlas.volume.patient_id if atlas.volume else atlas.id for atlas in atlases}) < FEWEST_TO_LEARN:
        raise InputError(f"A validation needs atlases of at least {FEWEST_TO_LEARN} patients.")
    waiting = version.validations.filter(job__state__in=ACTIVE)
    if any(one.method == method for one in waiting):
        raise StaleError("That validation is under way already.")
    request = Validation(version=version, settings=method.record())
    record(EventKind.VALIDATION_REQUESTED, actor=user, department_id=department_id, subject=request)
    request.job = create_job(user=user, kind=JobKind.ATLAS_VALIDATION, subject=request, department_id=department_id)
    request.save()
    return request


@transaction.atomic
def request_segmentation(
    *, user: User | None, volume: Volume, version: Version, settings: Mapping[str, object] | None = None
) -> Segmentation:
    patient = volume.patient
    require(user, Action.REGISTER, patient.department_id)
    if not usable_in(patient.department_id).filter(id=version.library_id).exists():
        raise Http404
    check_ready(volume, "chosen")
    method, atlases = MultiAtlas.from_record(settings or {}), usable_atlases(version)
    for atlas in atlases:
        check_same_kind(kind_of(volume), atlas.kind, "The image", f"the library's atlas {atlas.number}")
    if all(atlas.volume and atlas.volume.patient_id == patient.id for atlas in atlases):
        raise InputError("The library holds only this patient, and a patient is never their own atlas.")
    request = Segmentation(
        patient=patient, volume=volume, version=version, settings=method.record(), intended_use=Use.CONTOURING
    )
    event = EventKind.SEGMENTATION_REQUESTED
    request.job = request_job(user, JobKind.SEGMENTATION, event, request, patient, library=version.sha256)
    request.save()
    return request


def usable_atlases(version: Version) -> list[Atlas]:
    """Those of its atlases that have any of its structures."""
    if not version.intact:
        raise InputError("An atlas of this version of the library has been erased; use the current version.")
    atlases = list(version.atlases.select_related("volume").defer("volume__slices"))
    if not atlases:
        raise InputError("The atlas library is empty; add at least one contoured scan.")
    if not (contoured := [atlas for atlas in atlases if version.structures_of(atlas)]):
        raise InputError("All of the library's structures are left out; give at least one of them a name.")
    for atlas in contoured:
        if atlas.structures.filter(structure_set__instance__replaced=True).exists():
            raise InputError(f"The contours of atlas {atlas.number} have been replaced; remove it, and add it again.")
    return contoured


def kind_of(volume: Volume) -> str:
    return scan_kind(volume.modality, volume.modality in ("CT", "CBCT"))


def _lock_for_change(user: User | None, library: Library) -> Library:
    require(user, Action.UPLOAD, library.department_id)
    library.lock()
    return library


def _checked_name(name: str, noun: str) -> str:
    name = " ".join(name.split())
    if name and versions.tidy(name) != name:
        raise InputError(f"{noun} has at most {MAX_NAME_LENGTH} characters, and no backslash or control character.")
    return name
