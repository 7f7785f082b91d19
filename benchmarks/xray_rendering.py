"""The DRR renderer's frames per second, beside nanodrr's on the same volume, rays and samples.

python benchmarks/xray_rendering.py [--nanodrr PYTHON] [--folder FOLDER]

PYTHON is an interpreter that has nanodrr and PyTorch. The job is nanodrr's own benchmark: 200×200 pixels of 2 mm,
1020 mm from source to detector, 500 samples within the volume on each ray. The volume is the head phantom's middle 133
slices of 512×512, stretched to 360 × 360 × 333 mm. Each frame of a batch has another pose.
"""

import argparse
import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np
from isolation import timed
from xray_cases import load_ct

from isowarp import Grid
from isowarp.geometry.couch import Setup
from isowarp.geometry.poses import from_six
from isowarp.geometry.projection import gantry_camera
from isowarp.kernels.device import device_name
from isowarp.xray.attenuation import WATER_PER_MM, Attenuation, relative_attenuation
from isowarp.xray.rendering import beams_of, project_compiled

SIDE, SAMPLES = 200, 500
VIEWS = {"frontal": 0, "oblique": 45, "lateral": 90}
ON_GPU = jax.default_backend() == "gpu"
BATCHES = (1, 32) if ON_GPU else (1,)


def beams_at(gantry_degrees: float, grid: Grid) -> np.ndarray:
    camera = gantry_camera(gantry_degrees, (SIDE, SIDE), 2.0, 700, 1020).after(
        Setup(tuple(grid.centre), "HFS").patient_to_room
    )
    poses = np.random.default_rng(0).uniform(-1, 1, (max(BATCHES), 6)) * np.repeat([20, 5], 3)
    return beams_of([camera.after(from_six(pose, grid.centre)) for pose in poses])


def frames_per_second(volume: Attenuation, beams: np.ndarray) -> float:
    rounds, on_device, samples = (
        max(200 // len(beams), 20) if ON_GPU else 1,
        jax.device_put(beams),
        jax.device_put(SAMPLES),
    )

    def render() -> None:
        jax.block_until_ready([project_compiled(volume, on_device, samples, shape=(SIDE, SIDE)) for _ in range(rounds)])

    render()
    return rounds * len(beams) / min(timed(render)[1] for _ in range(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nanodrr", type=Path)
    parser.add_argument("--folder", type=Path, help="of CTs that xray_accuracy.py exported")
    given = parser.parse_args()
    relative = relative_attenuation(load_ct("head", given.folder).voxels[22:155])
    grid = Grid(relative.shape, (2.5, 0.703, 0.703))
    volume, beams = Attenuation.of(relative, grid), {view: beams_at(angle, grid) for view, angle in VIEWS.items()}
    ours = {f"{view} {n}": frames_per_second(volume, beams[view][:n]) for view in VIEWS for n in BATCHES}
    print(
        f"Frames per second on {device_name()}, by view and batch:",
        {key: round(rate, 1) for key, rate in ours.items()},
        flush=True,
    )
    if given.nanodrr:
        with TemporaryDirectory() as folder:
            job = {
                "side": SIDE,
                "samples": SAMPLES,
                "batches": BATCHES,
                "views": list(VIEWS),
                "beams": list(beams.values()),
            }
            np.savez(
                Path(folder, "job"), attenuation=relative * WATER_PER_MM, index_to_patient=grid.index_to_patient, **job
            )
            command = [given.nanodrr, Path(__file__).with_name("peer_nanodrr.py"), folder]
            theirs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
            for key, rate in ours.items():
                view = key.split()[0]
                image = np.asarray(project_compiled(volume, beams[view][:1], SAMPLES, shape=(SIDE, SIDE)))[0]
                apart = np.abs(image - np.load(Path(folder, f"{view}.npy"))).mean() / image.mean()
                print(
                    f"{key}: {rate:.1f} against nanodrr's {theirs[key]:.1f}, {rate / theirs[key]:.1f} times; "
                    f"images differ by {apart:.2%}"
                )
