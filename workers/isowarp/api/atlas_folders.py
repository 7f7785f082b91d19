"""Atlases as users keep them: a folder with `images/` and `labels/`, whose files pair up by name."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image
from isowarp.geometry.labels import label_boxes
from isowarp.geometry.rasterising import bounding_box, to_image
from isowarp.geometry.structures import Structure
from isowarp.io import read_image
from isowarp.io.documents import read_json
from isowarp.io.reading import RESEARCH_SUFFIXES, is_research_file
from isowarp.registration.inputs import parallel_to
from isowarp.segmentation.atlas import start_in
from isowarp.segmentation.boxes import box_at, union
from isowarp.settings.segmentation import MOST_ATLASES, name_key

NAMES_FILE = "dataset.json"


@dataclass(frozen=True)
class CaseFiles:
    name: str
    image: Path
    labels: Path


def list_cases(folder: Path) -> list[CaseFiles]:
    if not folder.is_dir():
        raise InputError(f"There is no folder of atlases at {folder}.")
    if not ((folder / "images").is_dir() and (folder / "labels").is_dir()):
        raise InputError("The atlas library is empty: it needs a folder images and a folder labels.")
    images, labels = images_and_labels(folder)
    if not images:
        raise InputError("The atlas library is empty: its folder images holds no image.")
    if len(images) > MOST_ATLASES:
        raise InputError(f"A library holds at most {MOST_ATLASES} atlases.")
    for ours, theirs, has, lacks in ((images, labels, "image", "labels"), (labels, images, "label file", "images")):
        if lone := sorted(ours.keys() - theirs.keys()):
            raise InputError(f"The {has} “{ours[lone[0]].name}” has no file of the same name in the folder {lacks}.")
    return [CaseFiles(name, images[name], labels[name]) for name in sorted(images)]


def images_and_labels(folder: Path) -> tuple[dict[str, Path], dict[str, Path]]:
    """The files of `images/` and of `labels/`, each under the name by which they pair up."""
    images, labels = _by_name(folder / "images"), _by_name(folder / "labels")
    # nnU-Net numbers an image's channels, and not its labels.
    return {name if name in labels else name.removesuffix("_0000"): path for name, path in images.items()}, labels


def _by_name(folder: Path) -> dict[str, Path]:
    """Whatever else lies there, such as a README or an image's separate data file, is passed over."""
    found: dict[str, Path] = {}
    for path in sorted(folder.glob("*")):
        ending = next((end for end in (*RESEARCH_SUFFIXES, ".dcm", ".zip") if path.name.lower().endswith(end)), "")
        if not path.name.startswith((".", "__")) and (ending or path.is_dir()):
            name = path.name[: len(path.name) - len(ending)]
            if found.setdefault(name, path) != path:
                raise InputError(
                    f"Both “{found[name].name}” and “{path.name}” are in the folder {folder.name}; keep one."
                )
    return found


def label_names(folder: Path) -> dict[int, str]:
    """From `dataset.json`, as the Medical Segmentation Decathlon or nnU-Net writes it; empty without that file."""
    path = folder / NAMES_FILE
    if not path.is_file():
        return {}
    problem = InputError(f'{NAMES_FILE} must be JSON with "labels": {{"1": "Prostate", ...}}, one name to a label.')
    document = read_json(path, f"the file {NAMES_FILE}")
    try:
        labels = document["labels"]
        pairs = [(value, key) if isinstance(value, int) else (int(key), value) for key, value in labels.items()]
        names = {number: " ".join(name.split()) for number, name in pairs if number}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise problem from None
    if len(names) < sum(bool(number) for number, _ in pairs) or not all(map(str.isprintable, names.values())):
        raise problem
    return names


def label_name(number: int, names: Mapping[int, str]) -> str:
    return names.get(number) or f"Label {number}"


def label_number(name: str, names: Mapping[int, str]) -> int | None:
    """The reverse of `label_name`."""
    plain = re.fullmatch(r"Label ([1-9]\d{0,7})", name)
    return next((number for number, given in names.items() if given == name), plain and int(plain[1]))


def read_case(
    files: CaseFiles, names: Mapping[int, str], tell: Callable[[str], None] | None = None
) -> tuple[Image, list[tuple[str, Image]]]:
    """The image, and each structure's name and mask. The labels are a label map, an RTSTRUCT or a SEG.

    With `tell`, the structures are checked against the image's identity, and it is given any doubt.
    """
    image = read_image(files.image)
    if is_research_file(files.labels):
        masks = _label_masks(read_image(files.labels), image.grid)
        return image, [(label_name(number, names), mask) for number, mask in masks.items()]
    from isowarp.io import rt  # the DICOM libraries take a while to import

    drawn = rt.read_structures(files.labels, image)
    if tell:
        for note in drawn.check_drawn_on(image.provenance, f"the image of atlas {files.name}"):
            tell(note)
    return image, contour_masks(drawn, image.grid)


def contour_masks(structures: Iterable[Structure], grid: Grid) -> list[tuple[str, Image]]:
    """Of those structures that have volume within the grid."""
    boxes = ((structure, bounding_box(structure, grid)) for structure in structures)
    masks = ((s.name or f"Structure {s.number}", to_image(s, grid.cropped(box))) for s, box in boxes if box)
    return [(name, mask) for name, mask in masks if mask.voxels.any()]


def merged(masks: Iterable[tuple[str, Image]], grid: Grid) -> dict[str, Image]:
    """Masks of one name become one. Each lies on a part of the grid."""
    result: dict[str, Image] = {}
    for name, mask in masks:
        parts = [result[name], mask] if name in result else [mask]
        whole = grid.cropped(union(box_at(start_in(grid, part), part.grid.shape) for part in parts))
        voxels = np.zeros(whole.shape, bool)
        for part in parts:
            voxels[box_at(start_in(whole, part), part.grid.shape)] |= part.voxels != 0
        result[name] = Image(voxels.astype(np.float32), whole)
    return result


class Renamer:
    """Gives one spelling to names that differ only in case, spaces or underscores, after the user's own renaming."""

    def __init__(self, rename: Mapping[str, str], only: Iterable[str]) -> None:
        self._rename = {name_key(old): new for old, new in rename.items()}
        self._only = {name_key(name) for name in only}
        self._spellings = {name_key(new): new for new in rename.values()}
        self._unmet = {name_key(name): name for name in (*rename, *only)}
        self.origins: dict[str, str] = {}
        """For each name given out, the first name in the files that led to it."""

    def __call__(self, name: str) -> str:
        """Empty for a structure that is to be left out."""
        renamed = self._rename.get(name_key(name), name)
        for known in (name, renamed):
            self._unmet.pop(name_key(known), None)
        if self._only and name_key(renamed) not in self._only:
            return ""
        renamed = self._spellings.setdefault(name_key(renamed), renamed)
        self.origins.setdefault(renamed, name)
        return renamed

    def check_all_met(self) -> None:
        if self._unmet:
            raise InputError(f"No atlas has a structure named “{next(iter(self._unmet.values()))}”.")


def _label_masks(labels: Image, grid: Grid) -> dict[int, Image]:
    tolerance_mm = 0.1 * min(grid.spacing)
    cosines = np.abs(np.array(grid.direction) @ np.transpose(labels.grid.direction))
    if not labels.grid.matches(grid, tolerance_mm) and cosines.max(1).min() > 0.9999 and not grid.is_planar:
        labels = parallel_to(labels, grid)  # some tools save the same voxels with their axes in another order
    if labels.grid.shape != grid.shape:
        raise InputError(
            f"The labels do not fit their image: they have shape {labels.grid.shape}, and it {grid.shape}."
        )
    if not labels.grid.matches(grid, tolerance_mm):
        apart_mm = np.linalg.norm(labels.grid.corners - grid.corners, axis=1).max()
        raise InputError(
            f"The labels do not fit their image: its spacing or position differs, by up to {apart_mm:.3g} mm."
        )
    return {
        label: Image((labels.voxels[box] == label).astype(np.float32), grid.cropped(box))
        for label, box in label_boxes(labels.voxels).items()
    }
