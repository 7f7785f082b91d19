"""nanodrr's frames per second on the job that `xray_rendering.py` saved. It runs under nanodrr's own Python."""

import json
import sys
import time
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import torch

# Only nanodrr's file readers and its downloader need these.
for module in ("torchio", "platformdirs"):
    sys.modules.setdefault(module, MagicMock())

from nanodrr.data import Subject  # noqa: E402
from nanodrr.drr import render  # noqa: E402

folder = Path(sys.argv[1])
job, device = np.load(folder / "job.npz"), "cuda" if torch.cuda.is_available() else "cpu"
attenuation = torch.from_numpy(job["attenuation"])[None, None]
voxel_to_world = torch.from_numpy(job["index_to_patient"][:, [2, 1, 0, 3]]).float()
sizes = torch.tensor(attenuation.shape[:1:-1]).float()
voxel_to_grid = torch.diag(torch.cat([2 / sizes, torch.ones(1)]))
voxel_to_grid[:3, 3] = 1 / sizes - 1
matrices = (voxel_to_world, voxel_to_world.inverse(), voxel_to_grid)
subject = Subject(attenuation, torch.zeros_like(attenuation), *matrices, torch.zeros(3), 0, convert_to_mu=False).to(
    device
)
side, samples = int(job["side"]), int(job["samples"])


def seconds(function, arguments) -> float:
    function(*arguments)
    rounds = max(200 // len(arguments[0]), 20) if device == "cuda" else 1
    times = []
    for _ in range(3):
        began = time.perf_counter()
        for _ in range(rounds):
            image = function(*arguments)
        image.sum().item()
        times.append((time.perf_counter() - began) / rounds)
    return min(times)


def draw(k_inv, rt_inv, sdd):
    return render(subject, k_inv, rt_inv, sdd, side, side, samples)


rates = {}
with torch.no_grad():
    variants = [draw, torch.compile(draw, dynamic=False)] if device == "cuda" else [draw]
    for view, beams in zip(job["views"], job["beams"], strict=True):
        # Its pixel centres lie at halves, and its camera space is in mm with the detector at `sdd`.
        k_inv = beams[:, :, :3] @ np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])
        rt_inv = np.tile(np.eye(4), (len(beams), 1, 1))
        rt_inv[:, :3, 3] = beams[:, :, 3]
        parts = [
            torch.tensor(part, dtype=torch.float32, device=device)
            for part in (k_inv, rt_inv, np.full(len(beams), 1020))
        ]
        for batch in job["batches"].tolist():
            arguments = [part[:batch] for part in parts]
            rates[f"{view} {batch}"] = batch / min(seconds(variant, arguments) for variant in variants)
        np.save(folder / f"{view}.npy", draw(*(part[:1] for part in parts))[0, 0].cpu().numpy())
print(json.dumps(rates))
