"""What the record of every saved result states."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from isowarp import __version__
from isowarp.io.kinds import Kind
from isowarp.io.records import write_record
from isowarp.kernels.device import device_name


def write_result(folder: Path, kind: Kind, record: Mapping[str, Any]) -> None:
    """It is unreviewed, and of this release and device, unless the record says otherwise."""
    common = {"review": "unreviewed", "device": device_name(), "version": __version__}
    write_record(folder / kind.record, {**common, **record})
