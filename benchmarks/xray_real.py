"""X-ray to CT registration on real images: the linac's ball, and the radius in biplane X-rays of a wrist.

python benchmarks/xray_real.py [--out FOLDER]

The wrist has no true poses. Each view is registered alone, and the two answers are compared with each other and with
the answer from both. `--out` gets the overlays.
"""

import argparse
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from cases import PUBLIC_DATA, unpacked

from isowarp import Grid, Image
from isowarp.api.location import locate
from isowarp.api.xray_reading import read_xrays
from isowarp.geometry import Matrix, Points, apply_matrix
from isowarp.geometry.poses import about
from isowarp.geometry.projection import Camera, Radiograph, triangulate
from isowarp.settings.xray import Locating
from isowarp.xray.ball import locate_ball
from isowarp.xray.evaluation import reprojection_distance_mm, target_error_mm
from isowarp.xray.model import prepare_ct

WRIST = PUBLIC_DATA / "xray" / "wrist"
ROUGH_PIXELS = {
    "0002": ((900, 1375), (575, 1375)),
    "0099": ((850, 1375), (675, 1375)),
    "0158": ((850, 1375), (675, 1375)),
}
"""Roughly where the middle of the radius lies in each view, model-labelled to 25 pixels. It serves only as a start."""
SETTINGS = Locating(search_mm=15, search_degrees=30, style="bone")


def ball() -> None:
    with TemporaryDirectory() as scratch:
        folder = unpacked("rtimage", Path(scratch)) / "winston-lutz-lat3mm"
        xrays = read_xrays(folder, isocentre_mm=(0, 0, 0), patient_position="HFS")
    found = apply_matrix(xrays[0].setup.patient_to_room, locate_ball(xrays))
    print(f"Ball at IEC {found.round(2)} mm, {np.linalg.norm(found - (3.5, -0.7, -0.8)):.2f} mm from (3.5, -0.7, -0.8)")


def camera_matrix(number: int) -> Matrix:
    """From XMALab's file: the image's size, then the intrinsic matrix, the rotation and the translation."""
    text = (WRIST / "Calibration" / f"xr_calib_wrist_cam0{number}.txt").read_text()
    values = np.array(re.findall(r"-?\d[\d.]*", text), float)
    return values[2:11].reshape(3, 3) @ np.column_stack([values[11:20].reshape(3, 3), values[20:]])


def radius() -> Image:
    """The file holds HU + 1024 within the bone, and no directions. These lay it as the X-rays show it, unmirrored."""
    voxels = tifffile.imread(WRIST / "Models" / "rad_dcm_cropped.tif").astype(np.float32) - 1024
    grid = Grid(voxels.shape, (0.625, 0.39625, 0.39625), direction=[(0, 1, 0), (0, 0, 1), (-1, 0, 0)])
    return Image(voxels, grid, "CT")


def views_of(frame: str) -> list[Radiograph]:
    paths = sorted(WRIST.glob(f"XMA_UND/*/*.{frame}.tif"))
    return read_xrays(paths, cameras=[camera_matrix(1), camera_matrix(2)])


def rough_start(ct: Image, xrays: list[Radiograph], frame: str) -> Matrix:
    """The bone upright at the rough pixels."""
    middle = triangulate([xray.camera for xray in xrays], ROUGH_PIXELS[frame])
    return about(ct.grid.centre, np.eye(3), middle - ct.grid.centre)


def apart_mm(first: Matrix, second: Matrix, targets: Points, cameras: list[Camera]) -> tuple[float, float]:
    """Two poses' distance in 3D, and along the one direction that both cameras see."""
    ours, theirs = apply_matrix(first, targets), apply_matrix(second, targets)
    shared = np.cross(*(ours.mean(0) - camera.source_mm for camera in cameras))
    return target_error_mm(first, second, targets), np.abs((ours - theirs) @ shared / np.linalg.norm(shared)).mean()


def wrist(out: Path | None) -> None:
    model = prepare_ct(radius(), "bone")
    print("| Frame | Views apart: mTRE | across both beams | View 1 from both: mRPD | View 2 from both: mRPD | Agreement | Verdicts: both, 1, 2 |")  # fmt: skip # noqa: E501
    for frame in ROUGH_PIXELS:
        xrays = views_of(frame)
        start = rough_start(model.ct, xrays, frame)
        both, *alone = (locate(model, some, settings=SETTINGS, start=start) for some in (xrays, xrays[:1], xrays[1:]))
        targets = model.surface.points_mm
        figures = [
            *apart_mm(alone[0].matrix, alone[1].matrix, targets, [xray.camera for xray in xrays]),
            *(reprojection_distance_mm(one.matrix, both.matrix, targets, [one.xrays[0].camera]) for one in alone),
        ]
        verdicts = ", ".join(one.verdict for one in (both, *alone))
        lengths = " | ".join(f"{mm:.2f}" for mm in figures)
        print(f"| {frame} | {lengths} | {both.solution.fit.agreements.round(2)} | {verdicts} |")
        print(
            "  claimed uncertainties in mm:", [round(one.judgement.error_mm, 1) for one in (both, *alone)], flush=True
        )
        if out:
            for name, one in zip(("both", "first", "second"), (both, *alone), strict=True):
                one.save(out / f"{frame}-{name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path)
    out = parser.parse_args().out
    ball()
    wrist(out)
