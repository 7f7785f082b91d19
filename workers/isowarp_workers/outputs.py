"""What the tasks share in writing results, and in reading a registration's back."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from isowarp.geometry import DisplacementField, Grid, Transform
from isowarp.io import itk
from isowarp_platform.results.models import Result

Content = TypeVar("Content")

FIELD_FILE = "field.nii.gz"
LINEAR_FILE = "linear.tfm"


def read_checked(result: Result, name: str, read: Callable[[Path], Content]) -> Content:
    """One of a result's files. Hashing a large one takes as long as reading it, so they go on side by side."""
    with ThreadPoolExecutor(1) as pool:
        content = pool.submit(read, result.folder / name)
        result.checked_file(name)
    return content.result()


def stored_transform(result: Result, fixed: Grid) -> Transform:
    name = FIELD_FILE if FIELD_FILE in result.file_hashes else LINEAR_FILE
    transform = read_checked(result, name, itk.read_transform)
    if isinstance(transform, DisplacementField) and transform.grid.matches(fixed):
        return DisplacementField(transform.displacement_mm, fixed)  # NIfTI rounds a grid to single precision
    return transform


def device_name() -> str:
    from isowarp.kernels import device  # it brings JAX, which a staging worker never needs

    return device.device_name()
