"""From a library's rows to the library's own atlases, and the store of registrations that all workers share."""

import fcntl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from uuid import UUID

from isowarp import __version__
from isowarp.api import atlas_folders
from isowarp.progress import Progress
from isowarp.segmentation.library import Contoured, Library, Member
from isowarp.segmentation.store import Store
from isowarp_platform import storage
from isowarp_platform.atlases.models import Atlas, Version
from isowarp_platform.atlases.services import usable_atlases
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.jobs.models import JobKind
from isowarp_platform.jobs.services import create_job
from isowarp_platform.patients.volumes import load_image
from isowarp_platform.radiotherapy.loading import load_structures


@dataclass(frozen=True)
class SharedStore(Store):
    """Keeps each registration with its atlas, so that it goes when either of its patients is erased.

    A lock on a file claims a registration, and ends with the process that holds it.
    """

    folders: Mapping[str, Path]
    """By the atlas's key."""

    @contextmanager
    def claiming(self, key: str, *, wait: bool) -> Iterator[bool]:
        path = self.path(key).with_suffix(".lock")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                yield False
            else:
                yield True

    def path(self, key: str) -> Path:
        return self.folders[key.partition("-")[0]] / super().path(key).name


@dataclass(frozen=True)
class Loaded:
    library: Library
    rows: Mapping[Member, Atlas]

    def store(self, target_id: UUID) -> Store:
        """For registrations to one patient, or to one imported atlas."""
        folders = {member.key: row.registrations_folder(target_id) for member, row in self.rows.items()}
        return SharedStore(storage.folder("atlases"), folders)

    @property
    def own_stores(self) -> dict[Member, Store]:
        """For registrations to each atlas. A patient who is also segmented shares them."""
        return {m: self.store(row.volume.patient_id if row.volume else row.id) for m, row in self.rows.items()}


def load_version(version: Version, progress: Progress) -> Loaded:
    """An atlas is prepared by the first job that needs it under these names."""
    rows, members = usable_atlases(version), {}
    numbers: dict[str, int] = {}
    for index, row in enumerate(rows):
        progress(index / len(rows), f"Preparing atlas {index + 1} of {len(rows)}")
        recipe = storage.json_sha256([__version__, [version.name_for(name) for name in row.structure_names]])
        path = row.folder / "prepared" / f"{recipe[:16]}.arrays"
        members[Member.prepared(row.label, partial(_contoured, version, row), path)] = row
        for name in row.structure_names if not row.volume else ():
            if number := atlas_folders.label_number(name, _label_names(row)):
                numbers.setdefault(version.name_for(name), number)
    return Loaded(Library(list(members), numbers), members)


def invite_another_worker(attempt: Attempt) -> None:
    """Queue a job that registers atlases beside this one. If a worker is free for it, it invites the next in turn."""
    job = attempt.job
    with attempt.publishing():
        create_job(
            user=None,
            kind=JobKind.ATLAS_REGISTRATION,
            subject=job,
            department_id=job.department_id,
            patient_id=job.patient_id,
        )


def imported_files(row: Atlas) -> atlas_folders.CaseFiles:
    image, labels = (storage.intact(row.folder / name, sha256) for name, sha256 in sorted(row.file_hashes.items()))
    return atlas_folders.CaseFiles(row.label, image, labels)


def _label_names(row: Atlas) -> dict[int, str]:
    return {int(number): name for number, name in row.label_names.items()}


def _contoured(version: Version, row: Atlas) -> Contoured:
    if row.volume:
        image, drawn = (
            load_image(row.volume),
            load_structures(s for s in row.structures.all() if version.name_for(s.label)),
        )
        masks = atlas_folders.contour_masks(drawn.values(), image.grid)
    else:
        image, masks = atlas_folders.read_case(imported_files(row), _label_names(row))
    return image, atlas_folders.merged(
        ((new, mask) for old, mask in masks if (new := version.name_for(old))), image.grid
    )
