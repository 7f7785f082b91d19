"""Matrices as a physicist reads them: a registration's shifts and turns, and the directions on an X-ray."""

from dataclasses import dataclass

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import apply_matrix
from isowarp.geometry.poses import checked_rigid, to_six
from isowarp_platform import viewing
from isowarp_platform.results.models import Result
from isowarp_platform.viewing.orientation import edge_letters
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


def xray_edges(result: Result) -> list[dict[str, str]]:
    """For each X-ray of an alignment, the patient's directions at its edges."""
    pose, edges = result.details, []
    for view in pose.get("views", []):
        camera = np.array(view["camera"]) @ pose["start" if pose["verdict"] == "fail" else "matrix"]
        ahead = camera[2, :3] / np.linalg.norm(camera[2, :3])
        # A camera's matrix means the same with either sign, and the patient lies in front of it.
        in_plane = (camera[:2, :3] - np.outer(camera[:2, :3] @ ahead, ahead)) * np.sign(
            camera[2] @ [*pose["pivot_mm"], 1]
        )
        right, down = in_plane / np.linalg.norm(in_plane, axis=1, keepdims=True)
        edges.append(edge_letters(down, right))
    return edges
