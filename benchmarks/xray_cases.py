"""The CTs of the X-ray benchmarks, and the plots of their errors."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from isowarp import Grid, Image
from isowarp.xray.evaluation import distributions
from isowarp_web.views.xray_charts import error_figures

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


def plot(errors_mm: dict[str, np.ndarray], path: Path) -> None:
    """The figures of a model's page, as one HTML file."""
    from plotly.io import to_html

    figures = enumerate(error_figures(distributions(errors_mm)))
    parts = [to_html(figure, full_html=False, include_plotlyjs=not index) for index, (_, figure) in figures]
    path.write_text('<meta charset="utf-8"><h1>Final error on simulated X-rays</h1>' + "".join(parts), "utf-8")
