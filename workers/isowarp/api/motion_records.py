"""What the results of motion share in saving themselves."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from isowarp import __version__
from isowarp.formats import Format
from isowarp.io.records import write_record
from isowarp.kernels.device import device_name
from isowarp.measurement import Measurement


def emptied(folder: str | Path, *optional: str) -> Path:
    """An earlier run's record and optional files go first, so that none can be taken for part of this result."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    earlier = folder / "result.json"
    for path in [earlier, *(folder / name for name in optional)] if earlier.exists() else []:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
    return folder


def write_result(folder: Path, record: dict[str, Any], measurements: Sequence[Measurement]) -> None:
    common = {"review": "unreviewed", "device": device_name(), "version": __version__}
    whole = Format.MOTION.stamped(record) | common | {"measurements": [asdict(item) for item in measurements]}
    write_record(folder / "result.json", whole)
