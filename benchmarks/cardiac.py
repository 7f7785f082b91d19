"""Cardiac cine: the cavity carried from end-diastole to end-systole, with every frame given and with few.

python benchmarks/cardiac.py [--ants PYTHON] [--model FOLDER] [PATIENT...]

--ants names a Python that has ANTsPy. Its result is kept in ISOWARP_DATA, so later runs need not give it.
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np
from cases import PUBLIC_DATA

import isowarp
from isowarp.home import data_folder
from isowarp.qa.overlap import dice

PATIENTS = ("1", "2", "3", "4", "5")


def load(patient: str) -> tuple[isowarp.Cine, int, isowarp.Image, int, isowarp.Image]:
    """The cine; end-diastole's frame and labels; end-systole's."""
    folder = PUBLIC_DATA / "cine" / f"heart-{patient}"
    drawn = [(int(path.name[12:14]), isowarp.read(path)) for path in sorted(folder.glob("labels-frame*"))]
    diastole, systole = sorted(drawn, key=lambda pair: -np.sum(pair[1].voxels == 1))
    return isowarp.read_cine(folder / "cine.nii.gz"), *diastole, *systole


def syn(python: str | None) -> dict[str, dict[str, float]]:
    cases, kept = [load(patient) for patient in PATIENTS], data_folder() / "benchmarks" / "syn-slices.npz"
    if python:
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.savez(
            pairs := kept.with_name("slices.npz"),
            fixed=np.concatenate([cine.frames[systole] for cine, _, _, systole, _ in cases]),
            moving=np.concatenate([cine.frames[diastole] for cine, diastole, *_ in cases]),
            labels=np.concatenate([labels.voxels for _, _, labels, *_ in cases]),
            spacing_mm=[cine.grid.spacing[1:] for cine, *_ in cases for _ in range(cine.grid.shape[0])],
        )
        subprocess.run([python, Path(__file__).with_name("peer_syn_slices.py"), pairs, kept], check=True)
    return {
        f"ANTs {kind}": {
            patient: dice(ours == 1, case[-1].voxels == 1)
            for patient, case, ours in zip(PATIENTS, cases, np.split(carried, len(cases)), strict=True)
        }
        for kind, carried in (np.load(kept) if kept.exists() else {}).items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patients", nargs="*", default=PATIENTS)
    parser.add_argument("--ants")
    parser.add_argument("--model")
    options = parser.parse_args()
    model, rows = options.model and isowarp.load_motion_model(options.model), syn(options.ants)
    for patient in options.patients:
        cine, diastole, labels, systole, truth = load(patient)
        rows.setdefault("No motion", {})[patient] = dice(labels.voxels == 1, truth.voxels == 1)
        for every in (1, 5, 10):
            given = (np.arange(len(cine)) - diastole) % every == 0
            result = isowarp.track(cine, labels, reference_frame=diastole, given=given, model=model)
            rows.setdefault(f"1 frame in {every}", {})[patient] = dice(result.labels[systole] == 1, truth.voxels == 1)
    for name, scores in rows.items():
        values = [scores[patient] for patient in options.patients]
        print(f"{name:14} mean {np.mean(values):.4f}  ", *(f"{value:.3f}" for value in values))


if __name__ == "__main__":
    main()
