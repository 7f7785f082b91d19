"""Checks the DICOM objects that were issued for export, since those very files are what leaves."""

import json
from collections.abc import Iterator

from isowarp_platform import storage
from isowarp_platform.integrity import Check
from isowarp_platform.results.exporting import HASHES_FILE


def file_problems(check: Check) -> Iterator[str]:
    for listing in sorted(check.folder.glob(f"exports/*/*/{HASHES_FILE}")):
        shown = listing.relative_to(check.folder)
        try:
            hashes = dict(json.loads(listing.read_bytes()))
        except (OSError, TypeError, ValueError):
            yield f"The file {shown} is not a list of checksums."
        else:
            folder = storage.folder() / shown.parent
            yield from filter(None, (check.file_problem(folder / name, sha256) for name, sha256 in hashes.items()))
