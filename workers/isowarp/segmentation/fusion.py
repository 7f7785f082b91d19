"""The ways of combining a panel's opinions. Each gives every structure a score whose contour lies at one half."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from isowarp.geometry import Voxels
from isowarp.segmentation import patches
from isowarp.segmentation.distances import mean_and_spread
from isowarp.segmentation.panel import Panel, in_parallel
from isowarp.segmentation.similarity import similarities
from isowarp.segmentation.staple import staple
from isowarp.settings.segmentation import MultiAtlas
from isowarp.settings.validation import Relation

R = TypeVar("R")
Weights = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Fused:
    """One structure, in its box of the panel."""

    score: Voxels
    weights: Weights
    """Each holder's share of the say. Where that varies from place to place, its mean where the atlases disagree."""


@dataclass
class Fuser:
    """Fuses one panel in any number of ways, which share the search and the similarities."""

    panel: Panel
    variants: Sequence[MultiAtlas]

    @cached_property
    def similarities(self) -> dict[str, dict[str, list[float]]]:
        """By structure and comparison."""
        return self._each(lambda structure: similarities(self.panel, structure, self.variants))

    @cached_property
    def _searched(self) -> list[patches.Searched]:
        return patches.search(self.panel)

    def fuse(self, variant: MultiAtlas, relations: Mapping[str, Relation]) -> dict[str, Fused]:
        """`relations`, by structure, are needed only for probabilistic weights."""
        panel = self.panel
        if not panel.boxes:
            return {}
        match variant.fusion:
            case "joint":
                return self._by_maps(patches.joint_weights(panel, self._searched))
            case "local":
                return self._by_maps(patches.local_weights(self._searched))
            case "majority":
                return {name: Fused(votes, self._equal(name)) for name, votes in panel.votes.items()}
            case "staple":
                return self._each(self._by_staple)
            case "equal":
                return self._each(lambda name: self._by_distances(name, self._equal(name)))
        alike = {name: found[variant.comparison] for name, found in self.similarities.items()}
        if variant.fusion == "best":
            return self._each(lambda name: self._by_best(name, int(np.argmax(alike[name]))))
        return self._each(lambda name: self._by_distances(name, relations[name].weights(alike[name])))

    def _each(self, work: Callable[[str], R]) -> dict[str, R]:
        return dict(zip(self.panel.boxes, in_parallel(work, self.panel.boxes), strict=True))

    def _equal(self, structure: str) -> Weights:
        count = len(self.panel.holders(structure))
        return np.full(count, 1 / count)

    def _by_distances(self, structure: str, weights: Weights) -> Fused:
        """The score runs from 1 to 0 across one voxel, as an occupancy does."""
        mean_mm, _ = mean_and_spread(self.panel.distances_mm(structure), weights)
        return Fused(np.clip(0.5 - mean_mm / np.float32(max(self.panel.grid.spacing)), 0, 1), weights)

    def _by_best(self, structure: str, index: int) -> Fused:
        holders = self.panel.holders(structure)
        return Fused(holders[index].occupancy(structure, self.panel.boxes[structure]), np.eye(len(holders))[index])

    def _by_staple(self, structure: str) -> Fused:
        found = staple(occupancy > 0.5 for occupancy in self.panel.occupancies(structure))
        skill = np.maximum(found.sensitivity + found.specificity - 1, 1e-9)
        return Fused(found.probability, skill / skill.sum())

    def _by_maps(self, weight_maps: Iterable[Voxels]) -> dict[str, Fused]:
        panel = self.panel
        holders = {name: {proposal.name for proposal in panel.holders(name)} for name in panel.boxes}
        disputed = {name: votes * (1 - votes) + np.float32(1e-9) for name, votes in panel.votes.items()}
        sums = {name: np.zeros((2, *votes.shape), np.float32) for name, votes in panel.votes.items()}
        says: dict[str, list[float]] = {name: [] for name in panel.boxes}
        for atlas, everywhere in zip(self._searched, weight_maps, strict=True):
            for name, box in panel.boxes.items():
                if atlas.proposal.name in holders[name]:
                    weight = everywhere[box]
                    sums[name][0] += weight * atlas.proposal.occupancy(name, box)
                    sums[name][1] += weight
                    says[name].append(float((weight * disputed[name]).sum()))
        return {
            name: Fused(np.clip(votes / total, 0, 1), np.array(says[name]) / sum(says[name]))
            for name, (votes, total) in sums.items()
        }
