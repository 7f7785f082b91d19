"""The tasks on atlas libraries: importing, validating, and registering atlases beside another worker."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from isowarp.api import atlas_folders
from isowarp.errors import InputError
from isowarp.io import itk
from isowarp.io.archives import unpack_zip
from isowarp.io.reading import is_research_file
from isowarp.progress import Progress, between
from isowarp.segmentation.atlas import make_atlas, prepare_target
from isowarp.segmentation.engine import usable_atlases
from isowarp.segmentation.registering import register_atlases as register_to
from isowarp.segmentation.validation import register_fold, validate
from isowarp.settings.segmentation import scan_kind
from isowarp_platform import storage
from isowarp_platform.accounts.purging import remove_paths
from isowarp_platform.atlases import versions
from isowarp_platform.atlases.models import Atlas, Import, Segmentation, Validation
from isowarp_platform.atlases.selectors import FINDINGS_FILE
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.jobs.models import Job, JobKind, JobState
from isowarp_platform.keeping import keep_files
from isowarp_platform.patients.expiry import UNFINISHED_FOR
from isowarp_platform.patients.services import shown_name
from isowarp_platform.patients.volumes import load_image
from isowarp_workers.atlas_libraries import invite_another_worker, load_version

MOST_HELPERS = 31


def import_atlases(attempt: Attempt) -> None:
    request = Import.objects.get(id=attempt.job.subject_id)
    if not request.archive.exists():
        raise InputError(
            f"The zip has been deleted, because it was refused or its import ended over {UNFINISHED_FOR.days} days ago;"
            " import it again."
        )
    try:
        _import(attempt, request)
    except InputError:
        remove_paths([request.folder])
        raise
    remove_paths([request.folder])


def _import(attempt: Attempt, request: Import) -> None:
    attempt.report(0, "Unpacking")
    folder = _unpacked(request.archive, attempt.scratch / "unpacked")
    cases, names, atlases = atlas_folders.list_cases(folder), atlas_folders.label_names(folder), []
    for index, files in enumerate(cases):
        attempt.report(0.1 + 0.85 * index / len(cases), f"Checking atlas {index + 1} of {len(cases)}")
        try:
            atlases.append(_checked(files, names, attempt.scratch))
        except InputError as error:
            raise InputError(f"“{shown_name(files.name)}”: {error}") from None
    with ExitStack() as moves:
        for atlas in atlases:
            moves.enter_context(storage.moved(attempt.scratch / str(atlas.id), atlas.folder))
        with attempt.publishing(last=True):
            request.library.lock()
            versions.add_atlases(attempt.job.requested_by, request.library, atlases)


def _unpacked(archive: Path, folder: Path) -> Path:
    """The folder that holds `images`, however deep the zip has it."""
    folder.mkdir()
    if bad := unpack_zip(archive, folder).bad:
        raise InputError(f"The archive's entry “{shown_name(bad[0].name)}” is unusable. {bad[0].reason}")
    found = [path.parent for path in folder.rglob("images") if "__MACOSX" not in path.parts]
    found = [path for path in found if (path / "labels").is_dir()]
    if len(found) > 1:
        raise InputError(f"The zip holds {len(found)} folders of atlases; import one at a time.")
    return found[0] if found else folder


def _checked(files: atlas_folders.CaseFiles, names: Mapping[int, str], scratch: Path) -> Atlas:
    """An unsaved row, with its files under its ID in `scratch`. They are written anew, which drops headers' text."""
    if not (is_research_file(files.image) and is_research_file(files.labels)):
        raise InputError("Only NIfTI, NRRD and MetaImage are imported; upload DICOM as a patient, and add that.")
    image, masks = atlas_folders.read_case(files, names)
    make_atlas(image, atlas_folders.merged(masks, image.grid))
    own_names = [name for name, _ in masks]
    atlas = Atlas(
        kind=scan_kind(image.modality, image.is_hounsfield),
        structure_names=list(dict.fromkeys(own_names)),
        file_name=shown_name(files.name),
        label_names={str(number): name for number, name in names.items() if name in own_names},
    )
    paths = [scratch / str(atlas.id) / name for name in ("image.nii.gz", "labels.nii.gz")]
    itk.write_image(image, paths[0])
    itk.write_image(itk.read_image(files.labels), paths[1], labels=True)
    atlas.file_hashes = {path.name: storage.file_sha256(path) for path in paths}
    atlas.sha256 = storage.json_sha256([atlas.file_hashes, atlas.label_names])
    return atlas


def validate_library(attempt: Attempt) -> None:
    request = Validation.objects.get(id=attempt.job.subject_id)
    loaded = load_version(request.version, between(attempt.report, 0, 0.05))
    invite_another_worker(attempt)
    findings = validate(
        loaded.library,
        request.method.with_each_fusion(),
        loaded.own_stores,
        between(attempt.report, 0.05, 0.98),
    )
    folder = attempt.scratch / "validation"
    folder.mkdir()
    (folder / FINDINGS_FILE).write_text(json.dumps(findings.record(), allow_nan=False))
    with attempt.publishing(last=True):
        keep_files(request, folder)


class _NotNeededError(Exception):
    """The job that asked for help has ended."""


def register_atlases(attempt: Attempt) -> None:
    """Do registrations that a running segmentation or validation has not yet claimed. It finds them in the store."""
    leading, helpers = attempt.job, 0
    while leading.kind == JobKind.ATLAS_REGISTRATION:
        leading, helpers = Job.objects.get(id=leading.subject_id), helpers + 1

    def report(fraction: float, message: str) -> None:
        attempt.report(fraction, message)
        if not Job.objects.filter(id=leading.id, state=JobState.RUNNING, cancel_requested=False).exists():
            raise _NotNeededError

    # Whatever is wrong with the input, the leading job says so.
    with suppress(_NotNeededError, InputError):
        report(0, "Starting")
        if helpers < MOST_HELPERS:
            invite_another_worker(attempt)
        (_help_segment if leading.kind == JobKind.SEGMENTATION else _help_validate)(leading, report)
    attempt.succeed()


def _help_segment(leading: Job, report: Progress) -> None:
    request = Segmentation.objects.get(id=leading.subject_id)
    loaded, image = load_version(request.version, report), load_image(request.volume)
    target, store = prepare_target(image), loaded.store(request.patient_id)
    members = usable_atlases(image, target, loaded.library)
    register_to(target, members, loaded.library.shapes, request.method, store, report)


def _help_validate(leading: Job, report: Progress) -> None:
    """From the last target backwards, since the validation itself goes forwards."""
    request = Validation.objects.get(id=leading.subject_id)
    loaded = load_version(request.version, report)
    for member, store in reversed(loaded.own_stores.items()):
        register_fold(loaded.library, member, member.original()[0], request.method, store, report)
