"""ANTs SyN at ANTsPy's defaults, for benchmarks/learned.py. It runs in an environment that has ANTsPy.

python benchmarks/peer_syn_pairs.py COHORT FIXED MOVING [FIXED MOVING]...

Prints each pair's mean Dice, seconds and processor seconds as JSON.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import ants
import numpy as np
from peer_ants_fusion import scaled

cohort, rows = Path(sys.argv[1]), []
for names in zip(sys.argv[2::2], sys.argv[3::2], strict=True):
    fixed, moving = (scaled(cohort / "images" / name) for name in names)
    ours, theirs = (ants.image_read(str(cohort / "labels" / name)) for name in names)
    with tempfile.TemporaryDirectory() as folder:
        began, used = time.perf_counter(), time.process_time()
        found = ants.registration(fixed, moving, "SyN", outprefix=f"{folder}/")
        seconds = time.perf_counter() - began, time.process_time() - used
        a, b = ours.numpy(), ants.apply_transforms(fixed, theirs, found["fwdtransforms"], "nearestNeighbor").numpy()
    dice = [2 * np.sum((a == k) & (b == k)) / (np.sum(a == k) + np.sum(b == k)) for k in np.unique(a[a > 0])]
    rows.append([float(np.mean(dice)), *seconds])
print(json.dumps(rows))
