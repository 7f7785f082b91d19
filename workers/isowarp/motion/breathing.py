"""One breath as a continuous motion, from the phases of a 4DCT: trajectories, envelopes and the mid-position."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField, Grid, Image, LinearTransform, Points, Voxels
from isowarp.geometry.cine import Phases
from isowarp.geometry.rasterising import bounding_box, grid_box, occupancy
from isowarp.geometry.structures import Structure
from isowarp.geometry.tracing import trace
from isowarp.measurement import Measurement
from isowarp.motion.experience import Values
from isowarp.motion.nodes import folds, inverse, node_grid, spacing_of, to_dense, to_nodes
from isowarp.progress import Progress
from isowarp.registration.engine import solve
from isowarp.registration.transforms import compose, map_points, resample
from isowarp.settings.motion import MOST_PHASES

PERCENTS = np.arange(0, 100, 2.5)
"""Where trajectories are given."""

_MOST_NODES = 128**3
_LONGEST_GAP_PERCENT = 35
_HARMONICS = np.arange(1, 9)
_NOISE = 0.002
"""The variance of one registration's error, as a share of the first harmonic's."""


def phase_weights(known: Sequence[float], percent: float) -> Values:
    """How the known phases mix into any other: a periodic Gaussian process, with little power in high harmonics."""

    def covariance(ours: Values, theirs: Values) -> Values:
        angles = 2 * np.pi * (ours[:, None] - theirs)[..., None] / 100
        return np.asarray(10 + (np.cos(angles * _HARMONICS) / _HARMONICS**4.0).sum(-1))

    phases = np.array(known, np.float64)
    gram = covariance(phases, phases) + _NOISE * np.eye(len(phases))
    return np.asarray(np.linalg.solve(gram, covariance(phases, np.array([percent])))[:, 0], np.float64)


def _check_one_breath(percents: Sequence[float]) -> None:
    if len(percents) > MOST_PHASES:
        raise InputError(f"A breath has up to {MOST_PHASES} phases, and there are {len(percents)}; track a cine.")
    gaps = np.diff(percents, append=percents[0] + 100)
    if gaps.max() > _LONGEST_GAP_PERCENT:
        raise InputError(
            f"No phase shows the {gaps.max():g}% of the breath after phase {percents[int(gaps.argmax())]:g}%, so the "
            "envelope and the mid-position would be guesses; add the missing phases."
        )


@dataclass(frozen=True, eq=False)
class Moving:
    """One structure through the breath."""

    name: str
    centres_mm: Points = field(repr=False)
    """At each of `PERCENTS`."""
    envelope: Structure
    """Everywhere that it goes: the internal target volume."""
    mid_position: Structure

    @property
    def amplitude_mm(self) -> float:
        """The greatest distance between two of its centre's positions."""
        return float(pdist(self.centres_mm).max())

    @property
    def range_mm(self) -> Points:
        """Peak to peak along L, P and S."""
        return np.asarray(np.ptp(self.centres_mm, axis=0))


@dataclass(frozen=True, eq=False)
class Breath:
    phases: Phases
    reference: int
    nodes: Grid
    fields: Voxels = field(repr=False)
    """From the reference phase to each phase, on the nodes."""
    structures: tuple[Moving, ...] = ()

    @classmethod
    def register(cls, phases: Phases, reference: int, progress: Progress) -> "Breath":
        _check_one_breath(phases.percents)
        fixed = phases.images[reference]
        nodes = node_grid(fixed.grid, _MOST_NODES)
        fields = np.zeros((len(phases.images), 3, *nodes.shape), np.float32)
        for index, (image, percent) in enumerate(zip(phases.images, phases.percents, strict=True)):
            progress(index / len(fields), f"Registering phase {percent:g}%")
            if index != reference:
                solution = solve(fixed, image, initial=LinearTransform())
                if solution.status != "succeeded":
                    raise InputError(f"Phase {percent:g}% cannot be registered to the reference. {solution.reason}")
                fields[index] = to_nodes(solution.field, nodes)
        return cls(phases, reference, nodes, fields)

    @property
    def grid(self) -> Grid:
        return self.phases.images[self.reference].grid

    def field_at(self, percent: float) -> DisplacementField:
        """From the reference phase to any moment of the breath."""
        return to_dense(self._mixed(self._weights(percent)), self.nodes)

    @cached_property
    def mid_position(self) -> Image:
        """Every phase moved to where each tissue is on average over the breath, and averaged there."""
        to_reference, first = self._back(self._mean_weights), self.phases.images[self.reference]
        total, count = np.zeros(self.grid.shape, np.float32), np.zeros(self.grid.shape, np.float32)
        for image, nodes in zip(self.phases.images, self.fields, strict=True):
            moved = resample(image, self.grid, compose(to_reference, to_dense(nodes, self.nodes), self.nodes))
            shown = True if moved.scanned is None else moved.scanned
            total += moved.voxels * shown
            count += shown
        return Image(np.where(count > 0, total / np.maximum(count, 1), first.voxels), self.grid, first.modality)

    def carrying(self, structures: Sequence[Structure], progress: Progress) -> "Breath":
        """With these structures, which were drawn on the reference phase, followed through the breath."""
        reach = np.abs(self.fields).max(axis=(0, 2, 3, 4)) * 1.1 / self.grid.spacing + 1
        sources = [self._source(structure, reach) for structure in structures if structure.has_volume]
        envelopes = [image.voxels.copy() for _, image in sources]
        # Halfway between the phases too, so that a small target that moves fast leaves no gaps.
        known = np.array(self.phases.percents)
        moments = np.r_[known, known + np.diff(known, append=known[0] + 100) / 2] if sources else []
        for done, percent in enumerate(moments):
            progress(done / len(moments), "Sweeping out the envelopes")
            back = self._back(self._weights(percent))
            for envelope, (_, image) in zip(envelopes, sources, strict=True):
                np.maximum(envelope, resample(image, image.grid, back).voxels, out=envelope)
        pairs = zip(sources, envelopes, strict=True)
        return replace(self, structures=tuple(self._follow(*source, envelope) for source, envelope in pairs))

    @cached_property
    def measurements(self) -> list[Measurement]:
        folded = max(float(np.mean(folds(nodes, spacing_of(self.nodes)))) for nodes in self.fields)
        found = [Measurement("folded", "Folded in the worst phase", "measured", 100 * folded, "%")]
        for moving in self.structures:
            figures = {"amplitude": ("Amplitude", moving.amplitude_mm)}
            for axis, value in zip(("left-right", "front-back", "head-foot"), moving.range_mm.tolist(), strict=True):
                figures[f"range_{axis.replace('-', '_')}"] = (f"Range, {axis}", value)
            note = moving.envelope.note
            found += [Measurement(n, w, "measured", v, "mm", note, None, moving.name) for n, (w, v) in figures.items()]
        return found

    def _source(self, structure: Structure, reach: Points) -> tuple[Structure, Image]:
        """The structure's partial volumes, on the part of the grid that it can reach."""
        structure.check_frame(self.grid)
        box = bounding_box(structure, self.grid) and grid_box(
            self.grid, self.grid.to_index(np.concatenate(structure.contours)), reach
        )
        filled = occupancy(structure, self.grid.cropped(box)) if box else np.zeros(1, np.float32)
        if not box or not (filled > 0.5).any():
            raise InputError(f"The structure “{structure.name}” lies outside the phases, or is smaller than a voxel.")
        return structure, Image(filled, self.grid.cropped(box), "SEG")

    def _follow(self, structure: Structure, image: Image, envelope: Voxels) -> Moving:
        indices = np.argwhere(image.voxels > 0)
        indices = indices[:: len(indices) // 100_000 + 1]
        points, shares = image.grid.to_patient(indices), image.voxels[tuple(indices.T)]
        landed = [map_points(to_dense(nodes, self.nodes), points) for nodes in self.fields]
        centres = np.array([np.average(each, axis=0, weights=shares) for each in landed])
        path = centres[self.reference] + np.array(
            [self._weights(p) @ (centres - centres[self.reference]) for p in PERCENTS]
        )
        swept = self.grid.to_index(image.grid.to_patient(np.argwhere(envelope > 0.5))).round()
        cut = (swept == 0).any() or (swept == np.subtract(self.grid.shape, 1)).any()
        note = "It reaches the edge of the scan, so its motion may be incomplete." if cut else ""

        def drawn(suffix: str, filled: Voxels, kind: str) -> Structure:
            outline = trace(f"{structure.name[:58]} {suffix}", filled, image.grid)
            return replace(outline, colour=structure.colour, interpreted_type=kind, note=note)

        middle = resample(image, image.grid, self._back(self._mean_weights)).voxels
        return Moving(
            structure.name, path, drawn("ITV", envelope, ""), drawn("MidP", middle, structure.interpreted_type)
        )

    def _weights(self, percent: float) -> Values:
        """Less those of the reference phase, which by definition has not moved."""
        known = self.phases.percents
        return phase_weights(known, percent) - phase_weights(known, known[self.reference])

    @property
    def _mean_weights(self) -> Values:
        return np.asarray(np.mean([self._weights(percent) for percent in PERCENTS], axis=0))

    def _mixed(self, weights: Values) -> Voxels:
        return np.asarray(np.tensordot(weights.astype(np.float32), self.fields, 1), np.float32)

    def _back(self, weights: Values) -> DisplacementField:
        return to_dense(np.asarray(inverse(self._mixed(weights), spacing_of(self.nodes))), self.nodes)
