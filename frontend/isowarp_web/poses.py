"""A registration's matrix as the shifts and turns that a physicist reads."""

from dataclasses import dataclass

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import apply_matrix
from isowarp.geometry.poses import checked_rigid, to_six
from isowarp_platform import viewing
from isowarp_platform.results.models import Result
from isowarp_web.wording import position_in_words, signed


@dataclass(frozen=True)
class RigidMotion:
    title: str
    shifts_mm: list[str]
    """Along L, P and S."""
    turns_degrees: list[str]
    note: str


def rigid_motion(result: Result) -> RigidMotion | None:
    """None unless the result has a linear transform or stage that is rigid."""
    rows, scene = result.details.get("linear_fixed_to_moving"), viewing.read_manifest(result.viewer_folder)
    if not rows or not scene:
        return None
    try:
        matrix = checked_rigid(rows)
    except InputError:
        return None
    middle_mm = apply_matrix(np.array(scene["index_to_patient"]), (np.array(scene["shape"]) - 1) / 2)
    six = [signed(value) for value in to_six(matrix, middle_mm)]
    note = (
        "From the fixed anatomy to the moving one, in scanner coordinates: right-handed turns in this order about "
        f"LPS {position_in_words(middle_mm)}, the middle of the fixed image, and then the shift."
    )
    title = "Rigid stage, before the deformation" if "field.nii.gz" in result.file_hashes else "Shift and rotation"
    return RigidMotion(title, six[:3], six[3:], note)
