"""Batched atlas registration on a GPU against the CPU, for a host that has only NumPy, SciPy and JAX.

python benchmarks/atlases_gpu.py pack FILE.npz   where the public data is: 21 hippocampi and the CPU's answer
python benchmarks/atlases_gpu.py run FILE.npz    on the GPU host, with `workers` on the PYTHONPATH
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from isolation import timed

from isowarp.geometry import Grid, Image
from isowarp.kernels.device import device_name
from isowarp.progress import silent
from isowarp.qa.overlap import dice
from isowarp.registration.fields import densify
from isowarp.segmentation.atlas import prepare_target
from isowarp.segmentation.engine import solve
from isowarp.segmentation.library import Library, Member
from isowarp.segmentation.registering import GPU_BATCH, register_atlases
from isowarp.segmentation.store import Store
from isowarp.settings.segmentation import MultiAtlas

ATLASES = 20


def measure(arrays: dict[str, np.ndarray], batches: tuple[int, ...], scratch: Path) -> dict[str, np.ndarray]:
    """The fields, sparsely, and the labels that the first batch size gives."""
    grids = [Grid(**grid) for grid in json.loads(arrays["grids"].item())]

    def contoured(index: int) -> tuple[Image, dict[str, Image]]:
        masks = {str(label): Image(arrays[f"labels{index}"] == label, grids[index]) for label in (1, 2)}
        return Image(arrays[f"image{index}"], grids[index]), masks

    library = Library([Member.prepared(str(i), lambda i=i: contoured(i), scratch / str(i)) for i in range(ATLASES)])
    image, settings = contoured(ATLASES)[0], MultiAtlas()
    target = prepare_target(image)

    def register(batch: int) -> dict[Member, object]:
        store = Store(Path(mkdtemp(dir=scratch)))
        return register_atlases(target, library.members, library.shapes, settings, store, silent, batch).matches

    found = {}
    for batch in batches:
        (matches, first_s), warm_s = timed(lambda b=batch: register(b)), timed(lambda b=batch: register(b))[1]
        print(f"{device_name()}, batches of {batch}: {ATLASES} atlases in {warm_s:.3f} s ({first_s:.1f} s at first)")
        if not found:
            ordered = [matches[member] for member in library.members]
            dense = (densify(m.nodes.values, m.nodes.grid, m.fixed_to_moving, target.detail.grid) for m in ordered)
            found["fields"] = np.array([field.displacement_mm[::4, ::4, ::4] for field in dense])
            outcome = [solve(image, library, settings, Store(Path(mkdtemp(dir=scratch)))) for _ in range(2)][-1]
            found["fused"] = outcome.labels.voxels.astype(np.uint8)
            print(f"The whole job: {outcome.timings_s}")
            if "fused" in arrays:
                apart_mm = np.linalg.norm(found["fields"] - arrays["fields"], axis=-1)
                same = min(dice(found["fused"] == label, arrays["fused"] == label) for label in (1, 2))
                print(f"From the CPU's: fields {apart_mm.mean():.4f} mm (most {apart_mm.max():.3f}), Dice {same:.4f}")
    return found


def pack(path: Path, scratch: Path) -> None:
    from atlases import case, names

    cases = [case("hippocampus", name) for name in names("hippocampus")[: ATLASES + 1]]
    arrays = {"grids": np.array(json.dumps([asdict(image.grid) for image, _ in cases]))}
    for index, (image, labels) in enumerate(cases):
        arrays |= {f"image{index}": image.voxels, f"labels{index}": labels.astype(np.uint8)}
    np.savez_compressed(path, **arrays, **measure(arrays, (1,), scratch))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        if sys.argv[1] == "pack":
            pack(Path(sys.argv[2]), Path(folder))
        else:
            measure(dict(np.load(sys.argv[2])), (GPU_BATCH, 1), Path(folder))
