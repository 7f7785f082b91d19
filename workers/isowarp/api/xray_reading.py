"""Reading X-rays, and the plan that places them. Free of JAX."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from isowarp.geometry import Image
from isowarp.geometry.grid import Triple
from isowarp.geometry.projection import Radiograph
from isowarp.io.cameras import cameras_from, read_cameras
from isowarp.io.dicom import scan_files
from isowarp.io.placing import Placement
from isowarp.io.reading import files_at
from isowarp.io.rt import Plan, read_plan
from isowarp.io.xrays import read_radiographs


def read_xrays(
    paths: str | Path | Sequence[str | Path],
    ct: Image | None = None,
    *,
    cameras: str | Path | ArrayLike | None = None,
    plan: str | Path | Plan | None = None,
    isocentre_mm: Triple | None = None,
    patient_position: str = "",
    stated: Sequence[str] = (),
) -> list[Radiograph]:
    """Read X-rays with their cameras in the CT's patient space.

    Args:
        paths: DICOM files, folders or zips; or, with `cameras`, PNG, TIFF, NumPy, NIfTI, NRRD or MetaImage files.
        cameras: 3×4 matrices from LPS mm to pixel (column, row), or a JSON file of them, one for each X-ray.
        plan: an RTPLAN, for its isocentre and patient position.
        isocentre_mm: in the CT. It overrules the plan's and the images' own, as does `patient_position`.
        stated: geometry that the files lack, such as `["PatientSupportAngle=0", "2:PatientOrientation=A,F"]`.

    Raises:
        InputError: naming each value of the geometry that is missing.
    """
    listed = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    given = (
        None if cameras is None else read_cameras(cameras) if isinstance(cameras, str | Path) else cameras_from(cameras)
    )
    known = read_plan(plan) if isinstance(plan, str | Path) else plan
    return read_radiographs(listed, Placement(ct, known, isocentre_mm, patient_position), given, stated)


def plans_beside(path: Path) -> list[Plan]:
    """The plans in a CT's folder or zip."""
    with files_at(path) as files:
        return [read_plan(header.path) for header in scan_files(files).objects if header.kind == "plan"]
