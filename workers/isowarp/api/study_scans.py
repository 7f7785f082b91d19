"""A study's scans and structures, from the files that users give."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from isowarp.api.atlas_folders import images_and_labels
from isowarp.api.structures import read_structures
from isowarp.errors import InputError
from isowarp.geometry import Image
from isowarp.geometry.rasterising import to_image
from isowarp.io.reading import is_research_file, read_image
from isowarp.settings.study import check_patient_count

logger = logging.getLogger(__name__)


def read_scans(
    images: Sequence[Path], structure_files: Sequence[Path] = (), name: str | None = None
) -> Iterator[tuple[Image, Image | None]]:
    """One at a time. A folder with `images/`, and perhaps `labels/` under the same names, stands for its files."""
    if len(images) == 1 and (images[0] / "images").is_dir():
        cohort, labels = images_and_labels(images[0])
        images = list(cohort.values())
        if labels and not structure_files:
            if lonely := [stem for stem in cohort if stem not in labels]:
                raise InputError(f"The image {cohort[lonely[0]].name} has no file of its name in labels/.")
            structure_files = [labels[stem] for stem in cohort]
    check_patient_count(len(images))
    if len(structure_files) not in (0, len(images)):
        raise InputError(f"There are {len(images)} images and {len(structure_files)} structure files; each needs one.")
    if name and not structure_files:
        raise InputError("A structure was named, but no structure files were given.")
    for index, path in enumerate(images):
        try:
            image = read_image(path)
            mask = _mask(structure_files[index], image, name, index + 1) if structure_files else None
        except InputError as error:
            raise InputError(f"Scan {index + 1}: {error}") from None
        yield image, mask


def _mask(path: Path, image: Image, name: str | None, number: int) -> Image:
    if name:
        drawn = read_structures(path, image)
        for note in drawn.check_drawn_on(image.provenance, f"scan {number}"):
            logger.warning(note)
        return to_image(drawn.find(name), image.grid)
    if not is_research_file(path):
        raise InputError("Name the structure that is to be studied.")
    return read_image(path)
