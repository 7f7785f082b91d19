"""The public pairs, and how a field is scored on them. No method sees what scores it."""

import json
import os
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import isowarp
from isowarp import DisplacementField, Image, Landmarks
from isowarp.qa.assessment import body_mask
from isowarp.qa.jacobian import jacobian_map
from isowarp.qa.references import landmark_errors_mm

PUBLIC_DATA = Path(os.environ.get("ISOWARP_PUBLIC_DATA") or Path(__file__).parents[2] / "shared" / "data")


@dataclass(frozen=True)
class Case:
    name: str
    fixed: Image
    moving: Image
    mask: Image | None = None
    landmarks: dict[str, Landmarks] = field(default_factory=dict)
    labels: tuple[Image, Image] | None = None
    """The fixed and the moving label map."""


def pair_names(prefix: str = "") -> list[str]:
    return [name for name in json.loads((PUBLIC_DATA / "pairs.json").read_text()) if name.startswith(prefix)]


def load_pair(name: str) -> Case:
    paths = {
        key: PUBLIC_DATA / path for key, path in json.loads((PUBLIC_DATA / "pairs.json").read_text())[name].items()
    }
    images = {key: isowarp.read(path) for key, path in paths.items() if not key.startswith("landmarks")}
    return Case(
        name,
        images["fixed"],
        images["moving"],
        images.get("fixed_mask"),
        {
            "outside mm" if key.endswith("outside") else "error mm": isowarp.read_landmarks(path)
            for key, path in paths.items()
            if key.startswith("landmarks")
        },
        (images["fixed_labels"], images["moving_labels"]) if "fixed_labels" in images else None,
    )


def unpacked(name: str, scratch: Path) -> Path:
    """The folder of one of the vendors' DICOM sets."""
    with tarfile.open(PUBLIC_DATA / "dicom" / f"{name}.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    return scratch / name


def planning_ct(scratch: Path) -> Path:
    """A folder with only the 177 slices of a real planning CT of a head phantom."""
    folder = unpacked("eclipse-head-phantom", scratch)
    for path in folder.iterdir():
        if not path.name.startswith("CT."):
            path.unlink()
    return folder


def popi_cases(scratch: Path, phases: Iterable[str]) -> Iterator[Case]:
    """From phase 10 of the POPI 4DCT to each of those phases."""
    folder = unpacked("popi-4dct", scratch)
    fixed = isowarp.read(folder / "10")
    for phase in phases:
        marks = Landmarks(*(np.loadtxt(folder / "landmarks" / f"{name}.txt") for name in ("10", phase)))
        yield Case(f"popi-{phase}", fixed, isowarp.read(folder / phase), landmarks={"error mm": marks})


def dice_by_label(fixed_labels: Image, moving_labels: Image, transform: DisplacementField) -> dict[int, float]:
    """Dice of each label that both maps hold, with the moving map warped by nearest neighbour."""
    warped = isowarp.resample(moving_labels, fixed_labels.grid, transform, labels=True)
    ours, theirs, source = (image.voxels.astype(np.int32).ravel() for image in (fixed_labels, warped, moving_labels))
    size = max(ours.max(), source.max()) + 1
    a, b, both, given = (np.bincount(v, minlength=size) for v in (ours, theirs, ours[ours == theirs], source))
    return {
        label: float(2 * both[label] / (a[label] + b[label])) for label in range(1, size) if a[label] and given[label]
    }


def score(case: Case, transform: DisplacementField) -> dict[str, float]:
    """Mean landmark errors (not snapped to voxels), mean Dice, and the share of the body that folds."""
    scores = {name: float(landmark_errors_mm(transform, pairs).mean()) for name, pairs in case.landmarks.items()}
    if case.labels:
        scores["Dice"] = float(np.mean(list(dice_by_label(*case.labels, transform).values())))
    scores["folded %"] = 100 * float(np.mean(jacobian_map(transform)[body_mask(case.fixed)] <= 0))
    return scores
