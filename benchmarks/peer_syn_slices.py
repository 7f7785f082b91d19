"""ANTs SyN on pairs of 2D slices, for benchmarks/cardiac.py. It runs in an environment that has ANTsPy.

python benchmarks/peer_syn_slices.py PAIRS.npz OUT.npz
"""

import sys

import ants
import numpy as np

given = np.load(sys.argv[1])
carried = {}
for kind in ("SyN", "SyNOnly"):
    carried[kind] = []
    for *arrays, spacing in zip(given["fixed"], given["moving"], given["labels"], given["spacing_mm"], strict=True):
        fixed, moving, labels = (ants.from_numpy(a.astype(np.float32), spacing=spacing.tolist()) for a in arrays)
        start = "Identity" if kind == "SyNOnly" else None
        transforms = ants.registration(fixed, moving, kind, initial_transform=start)["fwdtransforms"]
        carried[kind].append(ants.apply_transforms(fixed, labels, transforms, interpolator="genericLabel").numpy())
np.savez(sys.argv[2], **carried)
