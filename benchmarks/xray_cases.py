"""The CTs of the X-ray benchmarks."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from isowarp import Grid, Image

NAMES = ("pelvis", "pancreas", "head")
GEOMETRY = ("spacing", "origin", "direction")


def load_ct(name: str, folder: Path | None = None) -> Image:
    """From the public data, or from the .npz files that `export` wrote."""
    if folder:
        saved = np.load(folder / f"{name}.npz")
        return Image(saved["voxels"], Grid(saved["voxels"].shape, *(saved[key] for key in GEOMETRY)), "CT")
    from cases import PUBLIC_DATA, unpacked

    import isowarp

    with TemporaryDirectory() as scratch:
        if name == "pelvis":
            return isowarp.read(PUBLIC_DATA / "xray" / "pelvis-ct.nii.gz")
        if name == "head":
            return isowarp.read(unpacked("eclipse-head-phantom", Path(scratch)))
        return isowarp.read(unpacked("pancreas-ct-cbct", Path(scratch)) / "planning-ct")


def export(folder: Path) -> None:
    """For a host without the file formats. Clearing the air and rounding HU to 4 keeps the files small."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in NAMES:
        ct = load_ct(name)
        voxels = np.where(ct.voxels < -950, -1000, np.round(ct.voxels / 4) * 4).astype(np.int16)
        np.savez_compressed(folder / name, voxels=voxels, **{key: getattr(ct.grid, key) for key in GEOMETRY})
