"""A transform from any file that can hold one."""

from pathlib import Path

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField, Grid, Image, Transform, frames_differ
from isowarp.io import itk, rt
from isowarp.io.reading import is_research_file
from isowarp.io.rt.reg_roles import Role


def is_reg(path: str | Path) -> bool:
    """ITK's formats are known by their endings, and DICOM files need none."""
    return not (is_research_file(Path(path)) or Path(path).suffix.lower() in itk.TRANSFORM_SUFFIXES)


def read_transform(
    path: str | Path, fixed: rt.Series, moving: rt.Series, *, source: Role | None = None, is_inverse: bool = False
) -> Transform:
    """Read an ITK field, an ITK transform or a DICOM REG, as a map from `fixed` to `moving`.

    `source` names the image that a REG moves, for one that does not say. A field on the moving image's grid is refused
    as reversed, unless it `is_inverse`: ITK and ANTs put an inverse on the grid of the field that it undoes.
    """
    if is_reg(path):
        return rt.read_registration(path, fixed, moving, source=source)
    transform = itk.read_transform(path, fixed.grid)
    if isinstance(transform, DisplacementField) and not is_inverse and _is_reversed(transform.grid, fixed, moving):
        raise InputError(
            "The field lies on the moving image's grid and not on the fixed one's, so it runs the other way; "
            "swap the images, or if it is an inverse, resample it onto the fixed image's grid."
        )
    return transform


def _is_reversed(field: Grid, fixed: rt.Series, moving: rt.Series) -> bool:
    """A dose may stand for its image. Within one frame of reference its grid serves both, so that proves nothing."""
    is_dose = isinstance(moving, Image) and moving.modality == "RTDOSE"
    if is_dose and not frames_differ(fixed.grid.frame_of_reference, moving.grid.frame_of_reference):
        return False
    tolerance_mm = 0.1 * min(field.spacing)
    return field.matches(moving.grid, tolerance_mm) and not field.matches(fixed.grid, tolerance_mm)
