"""ANTs SyN with joint label fusion, at ANTsPy's defaults. It runs in ANTsPy's own environment, not in Isowarp's.

python benchmarks/peer_ants_fusion.py COHORT OUT ATLAS_COUNT TARGET...

The cohort's first images are the atlases. Each target's labels go into OUT, and its seconds beside them.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import ants
import numpy as np


def scaled(path):
    """Scans differ a thousandfold in scale, which the fusion's patch search is not meant for."""
    image = ants.image_read(str(path))
    return image / float(np.quantile(image.numpy(), 0.995))


def segment(target, atlases):
    images, labels = [], []
    for image, drawn in atlases:
        found = ants.registration(target, image, "SyN", random_seed=1)
        images.append(found["warpedmovout"])
        # ANTs gives label 0 no probability, so the background is made a label like any other.
        labels.append(ants.apply_transforms(target, drawn, found["fwdtransforms"], "genericLabel") + 1)
    # Where no atlas has a structure, there is nothing to fuse.
    mask = target.new_image_like((np.max([one.numpy() for one in labels], axis=0) > 1).astype(np.float32))
    fused = ants.joint_label_fusion(target, mask, images, label_list=labels)["segmentation"]
    return target.new_image_like(np.maximum(fused.numpy() - 1, 0))


if __name__ == "__main__":
    cohort, out = Path(sys.argv[1]), Path(sys.argv[2])
    paths = sorted((cohort / "images").iterdir())[: int(sys.argv[3])]
    library = [(scaled(path), ants.image_read(str(cohort / "labels" / path.name))) for path in paths]
    out.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[4:]:
        with tempfile.TemporaryDirectory() as tempfile.tempdir:
            scan, began, used = scaled(cohort / "images" / name), time.perf_counter(), time.process_time()
            result = segment(scan, library)
            seconds = {"wall": time.perf_counter() - began, "cpu": time.process_time() - used}
        tempfile.tempdir = None
        ants.image_write(result, str(out / name))
        (out / f"{name}.json").write_text(json.dumps(seconds))
