"""How like the target each registered atlas is near one structure. Higher is always more alike.

The region follows the atlas's own contour and not the consensus, so that the figure belongs to that pair of scans
alone, and a validation can leave a patient out of the learning entirely.
"""

from collections.abc import Sequence

import numpy as np

from isowarp.geometry import Voxels
from isowarp.qa.information import normalised_mutual_information
from isowarp.segmentation.boxes import grown
from isowarp.segmentation.panel import SURROUNDINGS_MM, Panel
from isowarp.settings.segmentation import Measure, MultiAtlas

BINS = 24
FEWEST_VOXELS = 8
UNLIKE: dict[Measure, float] = {"correlation": 0.0, "mutual_information": 0.0, "squared_difference": -1.0}
"""For an atlas whose structure misses the scan."""


def similarities(panel: Panel, structure: str, variants: Sequence[MultiAtlas]) -> dict[str, list[float]]:
    """For each variant's `comparison`, one value for each atlas that has the structure."""
    wanted = {variant.comparison: variant for variant in variants}
    found: dict[str, list[float]] = {comparison: [] for comparison in wanted}
    box = panel.boxes[structure]
    for proposal, distance in zip(panel.holders(structure), panel.distances_mm(structure), strict=True):
        own = proposal.shares[structure][0] if structure in proposal.shares else box
        wide = grown(own, SURROUNDINGS_MM / np.array(panel.grid.spacing), panel.grid.shape)
        ours, theirs = panel.image, proposal.image.read()
        if not panel.hounsfield:  # two MR scans have no common scale
            theirs = theirs * (ours[wide].mean() / (theirs[wide].mean() + np.float32(1e-6)))
        for comparison, variant in wanted.items():
            if variant.region == "surroundings":
                pair = ours[wide].ravel(), theirs[wide].ravel()
            else:
                reach = np.abs(distance) if variant.region == "boundary" else distance
                inside = reach < (0 if variant.region == "structure" else variant.margin_mm)
                pair = ours[box][inside], theirs[box][inside]
            found[comparison].append(_measured(variant.measure, *pair))
    return found


def _measured(measure: Measure, ours: Voxels, theirs: Voxels) -> float:
    if ours.size < FEWEST_VOXELS:
        return UNLIKE[measure]
    if measure == "mutual_information":
        return normalised_mutual_information(ours, theirs, BINS) or 0.0
    if measure == "squared_difference":
        return -float(np.mean((ours - theirs) ** 2))
    ours, theirs = ours - ours.mean(), theirs - theirs.mean()
    return float(ours @ theirs / np.sqrt(float(ours @ ours) * float(theirs @ theirs) + 1e-30))
