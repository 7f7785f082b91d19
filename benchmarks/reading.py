"""Time reading a planning CT and writing a displacement field, beside SimpleITK in one run.

python benchmarks/reading.py
"""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
from cases import planning_ct
from scipy import ndimage

from isowarp.geometry import DisplacementField, Grid
from isowarp.io import itk, read_image


def compare(task: str, ours: Callable[[], object], theirs: Callable[[], object], repeats: int) -> None:
    """The two take turns, so that a change in the machine's load falls on both."""
    seconds: tuple[list[float], list[float]] = ([], [])
    for _ in range(repeats):
        for function, record in zip((ours, theirs), seconds, strict=True):
            start = time.perf_counter()
            function()
            record.append(time.perf_counter() - start)
    our_s, their_s = map(median, seconds)
    print(f"{task}: Isowarp {our_s:.2f} s, SimpleITK {their_s:.2f} s, {their_s / our_s:.1f} times as fast")


def simpleitk_series(folder: Path) -> sitk.Image:
    reader = sitk.ImageSeriesReader()
    reader.SetFileNames(reader.GetGDCMSeriesFileNames(str(folder)))
    return reader.Execute()


def time_reading(scratch: Path) -> None:
    folder = planning_ct(scratch)
    if not np.array_equal(read_image(folder).voxels, sitk.GetArrayFromImage(simpleitk_series(folder))):
        raise SystemExit("The two readers disagree.")
    compare("Read 512×512×177 DICOM", lambda: read_image(folder), lambda: simpleitk_series(folder), repeats=5)


def time_writing(scratch: Path) -> None:
    coarse = np.random.default_rng(0).normal(0, 5, (3, 10, 16, 16)).astype(np.float32)
    vectors = np.stack([ndimage.zoom(component, (10, 16, 16), order=1) for component in coarse], axis=-1)
    field, ours, theirs = (
        DisplacementField(vectors, Grid(vectors.shape[:3])),
        scratch / "a.nii.gz",
        scratch / "b.nii.gz",
    )
    compare(
        "Write a 256×256×100 field",
        lambda: itk.write_field(field, ours),
        lambda: sitk.WriteImage(sitk.GetImageFromArray(vectors, isVector=True), str(theirs)),
        repeats=1,
    )
    print(f"  file size: Isowarp {ours.stat().st_size / 1e6:.0f} MB, SimpleITK {theirs.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        time_reading(Path(temporary))
        time_writing(Path(temporary))
