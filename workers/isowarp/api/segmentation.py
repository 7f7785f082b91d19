"""Multi-atlas segmentation as the public sees it: libraries from folders, and a result that can save itself."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from isowarp.api import atlas_folders
from isowarp.api.records import write_result
from isowarp.errors import InputError
from isowarp.geometry import Image
from isowarp.geometry.structures import Structure, StructureSet
from isowarp.geometry.tracing import trace
from isowarp.io import itk, kinds
from isowarp.io.records import write_record
from isowarp.io.saving import saving
from isowarp.progress import Progress, silent
from isowarp.segmentation import validation as leave_one_out
from isowarp.segmentation.engine import solve
from isowarp.segmentation.library import Contoured, Library, Member
from isowarp.segmentation.result import Outcome
from isowarp.segmentation.store import Store
from isowarp.settings.segmentation import MultiAtlas
from isowarp.settings.validation import Validation


@dataclass(frozen=True, eq=False)
class Segmentation(Outcome):
    notes: tuple[str, ...] = ()
    """What reading the atlases found."""

    def mask(self, name: str) -> Image:
        """One structure on the image's grid, whole even where another covers it in `labels`."""
        findings = {finding.name: finding for finding in self.structures}
        if name not in findings:
            raise InputError(f"No structure is named “{name}”; there are: {', '.join(findings)}.")
        voxels = np.zeros(self.image.grid.shape, np.float32)
        if region := findings[name].region:
            voxels[region.box] = region.mask
        return Image(voxels, self.image.grid)

    def contours(self) -> StructureSet:
        """The structures that were found, traced on the image's slices."""
        traced: list[Structure] = []
        for finding in self.structures:
            if region := finding.region:
                outline = trace(finding.name, region.values, self.image.grid.cropped(region.box))
                traced.append(replace(outline, number=finding.label, note=finding.note))
        source = self.image.provenance
        return StructureSet(tuple(traced), "Atlas", (source.series_uid,) if source else (), source)

    def save(self, folder: str | Path, *, validation: Validation | None = None) -> tuple[str, ...]:
        """Write `labels.nii.gz`, `uncertainty.nii.gz` and `result.json`, marked as unreviewed.

        Structures that overlap also get a mask each, a DICOM image gets an RTSTRUCT and a SEG as well, and a
        `validation` goes into `validation.json`. Returns what the user should be told.
        """
        with saving(folder, kinds.SEGMENTATION) as draft:
            self.save_maps(draft)
            notes = self.notes
            drawn = sum(np.count_nonzero(finding.region.mask) for finding in self.structures if finding.region)
            if drawn and (self.image.provenance or drawn > np.count_nonzero(self.labels.voxels)):
                from isowarp.api.structures import write_outlines  # the DICOM libraries take a while to import

                notes += write_outlines(self.contours(), self.image, draft, seg=bool(self.image.provenance))
            if validation:
                write_record(draft / "validation.json", validation.record(), indent=None)
            write_result(draft, kinds.SEGMENTATION, self.record() | {"notes": notes})
        return notes

    def save_maps(self, folder: Path) -> None:
        itk.write_image(self.labels, folder / "labels.nii.gz", labels=True)
        itk.write_image(self.uncertainty, folder / "uncertainty.nii.gz")


@dataclass(frozen=True, eq=False)
class Atlases:
    """A library, and the place where its registrations are kept."""

    library: Library
    store: Store
    notes: tuple[str, ...] = ()
    """What a person should know about the atlases' files."""

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.library.members]

    @property
    def labels(self) -> dict[str, int]:
        """Each structure's value in a result's `labels`."""
        return self.library.labels


def read_atlases(
    folder: str | Path,
    *,
    rename: Mapping[str, str] | None = None,
    only: Sequence[str] = (),
    cache: str | Path | None = None,
    progress: Progress | None = None,
) -> Atlases:
    """Read and prepare a folder with `images/` and `labels/`, for any number of segmentations.

    Args:
        rename: maps a structure's name in the files to its name in the library. Several may become one.
        only: the structures to segment, after renaming; by default all.
        cache: a folder that keeps the registrations. Without one they last as long as the returned object.
    """
    cases, names = atlas_folders.list_cases(Path(folder)), atlas_folders.label_names(Path(folder))
    renamer = atlas_folders.Renamer(rename or {}, only)
    notes: list[str] = []

    def read(files: atlas_folders.CaseFiles) -> Contoured:
        image, masks = atlas_folders.read_case(files, names, notes.append)
        kept = atlas_folders.merged(((new, mask) for old, mask in masks if (new := renamer(old))), image.grid)
        if masks and not kept:
            raise _NothingWantedError
        return image, kept

    def numbers() -> dict[str, int]:
        renamer.check_all_met()
        found = {new: atlas_folders.label_number(old, names) for new, old in renamer.origins.items()}
        return {name: number for name, number in found.items() if number}

    atlases = _prepared({files.name: partial(read, files) for files in cases}, numbers, cache, progress)
    return replace(atlases, notes=tuple(dict.fromkeys(notes)))


def atlases_from(cases: Mapping[str, Contoured], *, cache: str | Path | None = None) -> Atlases:
    """A library from images in memory: by the atlas's name, its image and a mask for each structure's name."""
    return _prepared({name: partial(cases.__getitem__, name) for name in cases}, dict, cache, None)


class _NothingWantedError(Exception):
    """The atlas has none of the structures that were asked for."""


def _prepared(
    readers: Mapping[str, Callable[[], Contoured]],
    numbers: Callable[[], Mapping[str, int]],
    cache: str | Path | None,
    progress: Progress | None,
) -> Atlases:
    scratch = Path(tempfile.mkdtemp(prefix="isowarp-atlases-"))
    store = Store(Path(cache) if cache else scratch / "registrations")
    weakref.finalize(store, shutil.rmtree, scratch, ignore_errors=True)
    members = []
    for index, (name, read) in enumerate(readers.items()):
        if progress:
            progress(index / len(readers), f"Preparing atlas {index + 1} of {len(readers)}")
        try:
            members.append(Member.prepared(name, read, scratch / f"{index}.npz"))
        except _NothingWantedError:
            continue
    return Atlases(Library(members, numbers()), store)


def segment(
    image: Image,
    atlases: Atlases | str | Path,
    *,
    settings: MultiAtlas | None = None,
    validation: Validation | None = None,
    progress: Progress | None = None,
) -> Segmentation:
    """Find a library's structures in an image.

    Args:
        atlases: from `read_atlases` or `atlases_from`, or a folder with `images/` and `labels/`.
        settings: from `isowarp.settings.segmentation`; by default the deformable method and joint label fusion.
        validation: from `validate_atlases`. It backs the expected quality, and spares the learning phase.
        progress: called with the fraction done and a message. An exception from it cancels the work.

    Raises:
        InputError: for an empty library, atlases of another modality, or labels that do not fit their image.
    """
    ready = atlases if isinstance(atlases, Atlases) else read_atlases(atlases)
    outcome = solve(
        image, ready.library, settings or MultiAtlas(), ready.store, validation=validation, progress=progress
    )
    return Segmentation(**vars(outcome), notes=ready.notes)


def validate_atlases(
    atlases: Atlases | str | Path,
    *,
    settings: MultiAtlas | None = None,
    variants: Iterable[MultiAtlas] | None = None,
    progress: Progress | None = None,
) -> Validation:
    """Segment each atlas from the other patients' atlases, by every fusion or by `settings` and its `variants`."""
    ready, settings = atlases if isinstance(atlases, Atlases) else read_atlases(atlases), settings or MultiAtlas()
    tried = list(dict.fromkeys([settings, *(settings.with_each_fusion() if variants is None else variants)]))
    if not all(one.registers_like(settings) and one.margin_mm == settings.margin_mm for one in tried):
        raise InputError("The variants of one validation may differ only in their fusion, measure and region.")
    stores = dict.fromkeys(ready.library.members, ready.store)
    return leave_one_out.validate(ready.library, tried, stores, progress or silent)
