"""Time contour to mask, mask to contour and histograms, beside rt-utils and dicompyler-core in one run.

dicompyler-core needs pydicom 2, so the peers live in an environment of their own:

    python -m venv peers && peers/bin/pip install rt-utils dicompyler-core "pydicom<3"
    python benchmarks/structures.py --peers peers/bin/python

Each side starts from the RTSTRUCT or RTDOSE file, or ends with one. Reading the CT is timed on neither.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

SETS = ("pancreas-ct-cbct", "tps-rt-objects")
CT, CONTOURS = "pancreas-ct-cbct/planning-ct", "pancreas-ct-cbct/planning-structures.dcm"
PLAN = "tps-rt-objects/raystation"
Tasks = dict[str, Callable[[], object]]


def isowarp_tasks(data: Path) -> Tasks:
    from isowarp.dose.histogram import histogram
    from isowarp.geometry.rasterising import to_mask
    from isowarp.geometry.tracing import trace
    from isowarp.io import read_image, rt

    image = read_image(data / CT)

    def fill() -> dict[str, np.ndarray]:
        return {s.name: to_mask(s, image.grid) for s in rt.read_structures(data / CONTOURS)}

    def export() -> None:
        rt.write_structures([trace(name, mask, image.grid) for name, mask in masks.items()], image, data / "ours.dcm")

    def histograms() -> object:
        dose, structures = rt.read_dose(next((data / PLAN).glob("RD*"))), next((data / PLAN).glob("RS*"))
        return [histogram(dose, s).dose_to_percent(95) for s in rt.read_structures(structures) if s.has_volume]

    masks = fill()
    return {"contour to mask": fill, "mask to contour": export, "histograms": histograms}


def peer_tasks(data: Path) -> Tasks:
    from dicompylercore import dvhcalc
    from pydicom import dcmread
    from rt_utils import RTStruct, ds_helper, image_helper

    series = image_helper.load_sorted_image_series(str(data / CT))

    def fill() -> dict[str, np.ndarray]:
        structures = RTStruct(series, dcmread(data / CONTOURS))
        return {name: structures.get_roi_mask_by_name(name) for name in structures.get_roi_names()}

    def export() -> None:
        structures = RTStruct(series, ds_helper.create_rtstruct_dataset(series))
        for name, mask in masks.items():
            structures.add_roi(mask, name=name)
        structures.save(str(data / "theirs.dcm"))

    def histograms() -> object:
        dose, structures = (dcmread(next((data / PLAN).glob(pattern))) for pattern in ("RD*", "RS*"))
        closed = [r for r in structures.ROIContourSequence if r.ContourSequence[0].ContourGeometricType != "POINT"]
        return [dvhcalc.get_dvh(structures, dose, roi.ReferencedROINumber).D95 for roi in closed]

    masks = fill()
    return {"contour to mask": fill, "mask to contour": export, "histograms": histograms}


def best_seconds(tasks: Tasks, repeats: int) -> dict[str, float]:
    def once(task: Callable[[], object]) -> float:
        start = time.perf_counter()
        task()
        return time.perf_counter() - start

    return {name: min(once(task) for _ in range(repeats)) for name, task in tasks.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", default=sys.executable, help="the Python that has rt-utils and dicompyler-core")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--as-peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.as_peer:
        print(json.dumps(best_seconds(peer_tasks(options.as_peer), options.repeats)))
        return
    from cases import unpacked  # it needs Isowarp, which the peers' Python lacks

    with TemporaryDirectory() as folder:
        for name in SETS:
            unpacked(name, Path(folder))
        command = [options.peers, __file__, "--as-peer", folder, "--repeats", str(options.repeats)]
        theirs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])
        for task, our_s in best_seconds(isowarp_tasks(Path(folder)), options.repeats).items():
            peer = "dicompyler-core" if task == "histograms" else "rt-utils"
            print(
                f"{task}: Isowarp {our_s:.2f} s, {peer} {theirs[task]:.2f} s, {theirs[task] / our_s:.1f} times as fast"
            )


if __name__ == "__main__":
    main()
