"""The registered atlases side by side on a part of the target's grid, without those whose registration failed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from tempfile import TemporaryFile
from typing import TypeVar

import numpy as np

from isowarp.geometry import Box, Grid, Points, Voxels, apply_matrix
from isowarp.kernels.device import cores_for_jax
from isowarp.qa.overlap import dice
from isowarp.segmentation.atlas import Target, part_around, within
from isowarp.segmentation.boxes import grown, union
from isowarp.segmentation.distances import signed_distance_mm
from isowarp.segmentation.library import Member
from isowarp.segmentation.registering import THREADS, Registered
from isowarp.segmentation.shelf import Shelf, Shelved
from isowarp.segmentation.store import Match
from isowarp.segmentation.warping import Proposal, propose
from isowarp.settings.segmentation import MultiAtlas

T = TypeVar("T")
R = TypeVar("R")

SURROUNDINGS_MM = 15.0
MOST_VOXELS = 6_000_000
"""A larger region is fused on a coarser grid."""
FEWEST_TO_OUTVOTE = 3
FAR_MM = 25.0
WEAK_SHARE = 0.6
"""An atlas has failed if it agrees with the majority by less than this share of what the median atlas does."""


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


@dataclass(frozen=True, eq=False)
class Panel:
    grid: Grid
    image: Voxels
    """The target's scaled values."""
    hounsfield: bool
    proposals: list[Proposal]
    """Best first."""
    shelf: Shelf
    settings: MultiAtlas
    left_out: Mapping[str, str]
    _distances: dict[tuple[str, str], Shelved] = field(default_factory=dict, init=False)

    @cached_property
    def boxes(self) -> dict[str, Box]:
        """Around all opinions of each structure that any atlas puts in the grid."""
        found = defaultdict(list)
        for proposal in self.proposals:
            for structure, (box, _) in proposal.shares.items():
                found[structure].append(box)
        margin = self.settings.margin_mm / np.array(self.grid.spacing)
        return {structure: grown(union(boxes), margin, self.grid.shape) for structure, boxes in found.items()}

    @cached_property
    def votes(self) -> dict[str, Voxels]:
        """The mean of the opinions, in each structure's box."""
        return {
            name: np.asarray(reduce(np.add, self.occupancies(name)) / len(self.holders(name)), np.float32)
            for name in self.boxes
        }

    @cached_property
    def agreements(self) -> dict[str, list[float]]:
        """For each structure, each of its holders' Dice with their majority."""
        majorities = {name: votes > 0.5 for name, votes in self.votes.items()}
        return {name: [dice(own > 0.5, most) for own in self.occupancies(name)] for name, most in majorities.items()}

    def holders(self, structure: str) -> list[Proposal]:
        return [proposal for proposal in self.proposals if structure in proposal.structures][
            : self.settings.most_atlases
        ]

    def occupancies(self, structure: str) -> Iterator[Voxels]:
        return (proposal.occupancy(structure, self.boxes[structure]) for proposal in self.holders(structure))

    def distances_mm(self, structure: str) -> Iterator[Voxels]:
        """Each holder's signed distance map in the structure's box, computed once."""
        for proposal in self.holders(structure):
            if (key := (proposal.name, structure)) not in self._distances:
                inside = proposal.occupancy(structure, self.boxes[structure]) > 0.5
                self._distances[key] = self.shelf.put(signed_distance_mm(inside, self.grid.spacing).astype(np.float16))
            yield self._distances[key].read().astype(np.float32)


@contextmanager
def convene(target: Target, registered: Registered, settings: MultiAtlas) -> Iterator[Panel]:
    """Warp the atlases onto the region where their structures land. The panel lasts until the block ends."""
    left_out = dict(registered.left_out)
    if settings.drop_failed:
        left_out |= dict.fromkeys(_strays(registered.matches), "It lands far from the other atlases.")
    matches = {member: match for member, match in registered.matches.items() if member.name not in left_out}
    landed = [
        apply_matrix(np.linalg.inv(match.fixed_to_moving), member.grid.corners) for member, match in matches.items()
    ]
    whole = target.detail.grid
    part = part_around(whole, np.concatenate(landed), max(SURROUNDINGS_MM, settings.margin_mm)) if landed else None
    grid = within(part or whole.resized((1, 1, 1)), MOST_VOXELS)
    with TemporaryFile() as file, cores_for_jax():
        shelf = Shelf(file)

        def carried(member: Member) -> Proposal:
            return propose(member.name, member.load(), matches[member], grid, shelf)

        proposals = [*map(carried, list(matches)[:1]), *in_parallel(carried, list(matches)[1:])]
        image = target.detail.on(grid).values_and_weight()[0]
        panel = Panel(grid, image, target.detail.hounsfield, proposals, shelf, settings, left_out)
        if settings.drop_failed and (weak := _dissenters(panel)):
            left_out |= dict.fromkeys(weak, "Its structures barely overlap those of the other atlases.")
            panel = replace(panel, proposals=[proposal for proposal in proposals if proposal.name not in weak])
        yield panel


def _strays(matches: Mapping[Member, Match]) -> list[str]:
    """Atlases whose structures mostly lie far from where the others put them."""
    centres: dict[str, dict[str, Points]] = defaultdict(dict)
    for member, match in matches.items():
        landed = apply_matrix(np.linalg.inv(match.fixed_to_moving), member.facts["centres_mm"])
        for structure, centre in zip(member.structures, landed, strict=True):
            centres[structure][member.name] = centre
    excess = defaultdict(list)
    for placed in centres.values():
        if len(placed) >= FEWEST_TO_OUTVOTE:
            points = np.array(list(placed.values()))
            gaps_mm = np.linalg.norm(points - np.median(points, axis=0), axis=1)
            for name, gap_mm in zip(placed, gaps_mm, strict=True):
                excess[name].append(gap_mm / max(FAR_MM, 4 * float(np.median(gaps_mm))))
    return [name for name, ratios in excess.items() if np.median(ratios) > 1]


def _dissenters(panel: Panel) -> list[str]:
    shares = defaultdict(list)
    for structure, agreements in panel.agreements.items():
        if len(agreements) >= FEWEST_TO_OUTVOTE and (usual := float(np.median(agreements))) > 0.3:
            for proposal, agreement in zip(panel.holders(structure), agreements, strict=True):
                shares[proposal.name].append(agreement / usual)
    return [name for name, own in shares.items() if np.median(own) < WEAK_SHARE]
