"""Reading one image from whatever the user points at."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from isowarp.errors import InputError
from isowarp.geometry import Image
from isowarp.io.archives import is_zip, unpack_zip

if TYPE_CHECKING:
    from isowarp.io.dicom import Contents, Volume

RESEARCH_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")
_MOST_LISTED = 12

logger = logging.getLogger(__name__)


def read_image(path: str | Path, volume: int | str | None = None, *, allow_gaps: bool = False) -> Image:
    """Read a DICOM folder, zip or file, or a NIfTI, NRRD or MetaImage file.

    When there are several volumes, `volume` chooses one by its number (from 1), its series UID or part of its label.
    A series with missing slices or a damaged file beside it is refused unless `allow_gaps` is set; the holes are then
    interpolated, and False in `Image.scanned`.
    """
    # SimpleITK and pydicom are imported on demand: each takes a noticeable part of a short command's time.
    path = Path(path)
    if is_research_file(path) and path.is_file():
        from isowarp.io import itk

        return itk.read_image(path, volume)
    from isowarp.io import dicom

    with files_at(path) as files:
        contents = dicom.scan_files(files)
        research = [file for file in files if is_research_file(file)]
        if len(research) == 1 and not contents.volumes and not any(item.damaged for item in contents.set_aside):
            return read_image(research[0], volume)
        _check_usable(contents, allow_gaps, len(research))
        chosen = _choose(contents.volumes, volume)
        if chosen.missing_slices and not allow_gaps:
            raise InputError(f"{chosen.notes[-1].removesuffix('.')}; add the missing files, or allow gaps.")
        if chosen.grid.shape[0] == 1 and files == [path]:
            logger.warning("The file holds one slice. To read its whole series, give its folder.")
        for note in chosen.notes:
            logger.warning(note)
        for reason, count in Counter(item.reason for item in contents.set_aside).items():
            logger.warning("%s set aside. %s", "1 file was" if count == 1 else f"{count} files were", reason)
        return dicom.load_volume(chosen)


def is_research_file(path: Path) -> bool:
    """Whether the name is that of a NIfTI, NRRD or MetaImage file, and not of macOS's notes about one."""
    return path.name.lower().endswith(RESEARCH_SUFFIXES) and not path.name.startswith("._")


@contextmanager
def files_at(path: Path) -> Iterator[list[Path]]:
    """The files of a folder or a zip, or else the file itself. A zip's files last until the block ends."""
    from isowarp.io.dicom import list_files

    if path.is_dir():
        yield list_files(path)
    elif not path.is_file():
        raise InputError(f"There is no file or folder at {path}.")
    elif not is_zip(path):
        yield [path]
    else:
        with TemporaryDirectory(prefix="isowarp-") as folder:
            unpacked = unpack_zip(path, Path(folder))
            if unpacked.bad:
                first = unpacked.bad[0]
                raise InputError(f"The archive's entry {first.name[-200:]!r} is unusable. {first.reason}")
            yield [entry.path for entry in unpacked.files]


def _check_usable(contents: "Contents", allow_gaps: bool, research_files: int) -> None:
    damaged = [item for item in contents.set_aside if item.damaged]
    if damaged and not (allow_gaps and contents.volumes):
        raise InputError(f"{damaged[0].path.name}: {damaged[0].reason}")
    if contents.volumes:
        return
    if research_files:
        raise InputError(f"There are {research_files} NIfTI, NRRD or MetaImage files here; give the path of one.")
    reasons = Counter(item.reason for item in contents.set_aside)
    dicom_reasons = [reason for reason, _ in reasons.most_common() if not reason.startswith("The file is ")]
    if dicom_reasons:
        raise InputError(f"No image volume was found, and the files were set aside. {dicom_reasons[0]}")
    if contents.objects:
        kinds = ", ".join(sorted({header.modality or header.kind for header in contents.objects}))
        raise InputError(f"No image volume was found, only DICOM objects of other kinds ({kinds}).")
    if reasons.keys() <= {"The file is empty."}:
        raise InputError("No image was found: the file or folder is empty.")
    raise InputError("No image was found: the input is not DICOM, NIfTI, NRRD or MetaImage.")


def _choose(volumes: Sequence["Volume"], wanted: int | str | None) -> "Volume":
    numbered = {str(number): volume for number, volume in enumerate(volumes, start=1)}
    if str(wanted) in numbered:
        return numbered[str(wanted)]
    matches = list(volumes) if wanted is None else []
    if isinstance(wanted, str):
        words = wanted.casefold()
        exact = [v for v in volumes if words in (v.provenance.series_uid.casefold(), v.label.casefold(), v.key)]
        matches = exact or [v for v in volumes if words in f"{v.modality} {v.label}".casefold()]
    if len(matches) == 1:
        return matches[0]
    listed = [f"{n}: {v.modality} “{v.label}”, {v.grid.shape[0]} slices" for n, v in numbered.items()]
    listing = "; ".join(listed[:_MOST_LISTED]) + ("; …" if len(listed) > _MOST_LISTED else "")
    problem = f"There are {len(volumes)} volumes" if wanted is None else f"{len(matches)} volumes match {wanted!r}"
    raise InputError(f"{problem} ({listing}); choose a volume by its number or label, or give its own folder.")
