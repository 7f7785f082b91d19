"""The JSON file that describes a folder of viewer data. It is written last and at once, so it marks a whole folder."""

import json
from pathlib import Path
from typing import Any

from isowarp.files import replacing
from isowarp.formats import Format

Manifest = dict[str, Any]


def write_json(path: Path, manifest: Manifest) -> None:
    with replacing(path) as file:
        file.write(json.dumps(Format.VIEWER.stamped(manifest), allow_nan=False, separators=(",", ":")).encode())


def read_json(path: Path) -> Manifest | None:
    try:
        return Format.VIEWER.checked(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
