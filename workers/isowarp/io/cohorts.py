"""Many scans, as users point at them."""

from collections.abc import Iterable
from pathlib import Path

from isowarp.errors import InputError
from isowarp.io.reading import is_research_file


def list_scans(paths: Iterable[Path]) -> list[Path]:
    """Each path is one scan, or a folder of scans: image files, zips, or one DICOM folder for each."""
    return list(dict.fromkeys(scan.resolve() for path in paths for scan in _scans_at(path)))


def _scans_at(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"There is no file or folder at {path}.")
    if not path.is_dir():
        return [path]
    if (path / "images").is_dir():  # beside labels/, which are no scans
        return _scans_at(path / "images")
    entries = [entry for entry in sorted(path.iterdir()) if not entry.name.startswith((".", "__"))]
    scans = [entry for entry in entries if entry.is_dir() or is_research_file(entry) or entry.suffix.lower() == ".zip"]
    if scans and any(_is_slice(entry) for entry in entries if entry not in scans):
        raise InputError(
            f"The folder {path} holds DICOM images beside “{scans[0].name}”, so it could be one scan or several; "
            "give each scan a folder of its own."
        )
    return scans or [path]


def _is_slice(path: Path) -> bool:
    from pydicom.misc import is_dicom  # it takes a while to import

    return path.name.upper() != "DICOMDIR" and is_dicom(path)
