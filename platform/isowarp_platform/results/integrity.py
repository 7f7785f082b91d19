"""Checks the DICOM objects that were issued for export, since those very files are what leaves."""

import json
from collections.abc import Iterator

from isowarp_platform import storage
from isowarp_platform.integrity import file_problem
from isowarp_platform.results.exporting import HASHES_FILE


def problems() -> Iterator[str]:
    for listing in sorted(storage.folder("exports").glob(f"*/*/{HASHES_FILE}")):
        try:
            hashes = dict(json.loads(listing.read_bytes()))
        except (OSError, TypeError, ValueError):
            yield f"The file {listing.relative_to(storage.folder())} is not a list of checksums."
        else:
            yield from filter(None, (file_problem(listing.parent / name, sha256) for name, sha256 in hashes.items()))
