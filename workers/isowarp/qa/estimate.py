"""The error of any transform, in mm at every voxel: its distance from the consensus, and the doubt about that."""

from dataclasses import dataclass, field, replace

import jax.numpy as jnp
import numpy as np

from isowarp.geometry import DisplacementField, Grid, Image, Mask, Transform, Voxels, apply_matrix
from isowarp.kernels.layers import Layer
from isowarp.measurement import Measurement
from isowarp.qa.consistency import lengths
from isowarp.qa.opinions import Opinions
from isowarp.qa.support import local_match
from isowarp.registration.fields import densify
from isowarp.registration.transforms import field_on
from isowarp.settings.criteria import CRITERIA, Criterion

NORMAL_90 = 1.2816
CHI_90 = 2.5003
"""The 90th percentiles of a standard normal value, and of the length of three."""
DOUBT_IN_MEAN = 0.8
"""Noise adds 0.85 of its variance to the squared mean length of a short vector, and 0.67 to that of a long one."""
CLEARLY_BETTER = (0.05, 0.35)
"""From this lead in the local match to that, the images take a transform's side against the consensus."""
_SLAB_VOXELS = 2**21

_LEAST = Criterion("least", "Estimated error, at least", "mm")
_BOUND = Criterion("bound", "Mean 90% bound", "mm")
_FAR_OFF = Criterion("far_off", "Surely beyond the local limit", "%")
_UNVERIFIED = Criterion("unverified", "Unverified, outside either scan", "%")


@dataclass(frozen=True, eq=False)
class Bound(Image):
    """A map that is infinite, and not `scanned`, where nothing can be said."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "scanned", np.isfinite(self.voxels))


@dataclass(frozen=True, eq=False)
class Estimate:
    """Maps in mm on the fixed grid."""

    error: Image
    """The expected error. It is finite everywhere, and a guess where the bound is infinite."""
    bound: Bound
    """The error is under this with a probability of 90%."""
    least: Image
    """The error is over this with a probability of 90% or more."""
    compared: Mask = field(repr=False)
    """Where the transform is defined and both scans show the anatomy, wherever the transform itself sends it."""

    @classmethod
    def unverified(cls, grid: Grid) -> "Estimate":
        nothing = Image(np.zeros(grid.shape, np.float32), grid)
        return cls(nothing, Bound(nothing.voxels + np.float32(np.inf), grid), nothing, np.zeros(grid.shape, bool))

    def within(self, lands: Mask) -> "Estimate":
        """Unverified too where `lands` is False, because the transform leaves the moving scan."""
        return replace(self, bound=Bound(np.where(lands, self.bound.voxels, np.float32(np.inf)), self.bound.grid))

    def summarise(self, region: Mask, structure: str = "", *, far_mm: float = np.inf) -> list[Measurement]:
        """The means of the three maps over a region, the error's first; then the far-off and unverified shares."""
        compared, bounds = region & self.compared, self.bound.voxels[region]
        verified, least = bounds[np.isfinite(bounds)], self.least.voxels[compared]
        means = (
            (CRITERIA["estimate"], self.error.voxels[compared]),
            (_LEAST, least),
            (_BOUND, verified),
            (_FAR_OFF, 100 * (least > far_mm)),
        )
        return [
            *(
                criterion.measured(values.mean(dtype=np.float64), structure)
                if values.size
                else criterion.failed("Nothing of it could be compared in both scans.", structure)
                for criterion, values in means
            ),
            _UNVERIFIED.measured(100 * (1 - verified.size / max(bounds.size, 1)), structure),
        ]


def estimate(opinions: Opinions, transform: Transform) -> Estimate:
    grid, consensus = opinions.fixed, opinions.consensus
    tested = field_on(transform, grid)
    on_nodes = Layer(np.stack([consensus.doubt_mm, consensus.shown, _conceded(opinions, tested)]), consensus.nodes)
    # A point can be placed no better than to its voxel, in each of the two scans.
    voxels_mm2 = sum(
        mm**2 / 12 for g in (grid, opinions.moving) for mm, n in zip(g.spacing, g.shape, strict=True) if n > 1
    )
    error, bound, least = (np.empty(grid.shape, np.float32) for _ in range(3))
    compared = np.empty(grid.shape, bool)
    step = max(1, _SLAB_VOXELS * grid.shape[0] // grid.size)
    for slab in (slice(start, start + step) for start in range(0, grid.shape[0], step)):
        part = grid.cropped((slab, slice(None), slice(None)))
        apart = _agreed(opinions, part) - tested.displacement_mm[slab]
        distance_mm = lengths(apart)
        doubt_mm, shown, conceded = on_nodes.on(part).values
        defined = np.isfinite(distance_mm)
        distance_mm[~defined] = 0
        compared[slab] = defined & (shown > 0.5) & _within(consensus.nodes, part)
        axis_mm = np.sqrt((doubt_mm**2 + voxels_mm2) / 3)
        bound[slab] = upper_quantile_mm(distance_mm, axis_mm)
        distance_mm *= 1 - conceded
        error[slab] = np.sqrt(distance_mm**2 + DOUBT_IN_MEAN * doubt_mm**2)
        least[slab] = np.maximum(distance_mm - NORMAL_90 * axis_mm, 0)
    bound[~compared] = np.inf
    if opinions.start.doubt():  # opinions that start from a chance match can agree, and still prove nothing
        bound[:], least[:] = np.inf, 0
    return Estimate(Image(error, grid), Bound(bound, grid), Image(least, grid), compared)


def upper_quantile_mm(distance_mm: Voxels, axis_mm: Voxels) -> Voxels:
    """The 90th percentile of the length of a vector plus normal noise along each axis, to within 2%."""
    return np.asarray(np.sqrt(distance_mm**2 + ((CHI_90 - NORMAL_90) * axis_mm) ** 2) + NORMAL_90 * axis_mm)


def _agreed(opinions: Opinions, slab: Grid) -> Voxels:
    """The consensus as a dense displacement on some slices, from the nodes around them only."""
    nodes = opinions.consensus.nodes
    first, last = np.clip(nodes.to_index(slab.corners[[0, -1]])[:, 0], 0, nodes.shape[0] - 1).astype(int)
    near = (slice(first, last + 2), slice(None), slice(None))
    field = opinions.consensus.field[:, near[0]]
    return densify(field, nodes.cropped(near), opinions.fixed_to_moving, slab).displacement_mm


def _within(box: Grid, grid: Grid) -> Mask:
    """The voxels of a grid that lie inside a parallel one."""
    start, steps = box.to_index(grid.origin), np.divide(grid.spacing, box.spacing)
    z, y, x = (
        np.abs(start[a] + steps[a] * np.arange(grid.shape[a]) + 0.5 - box.shape[a] / 2) <= box.shape[a] / 2
        for a in range(3)
    )
    return np.asarray(z[:, None, None] & y[:, None] & x)


def _conceded(opinions: Opinions, tested: DisplacementField) -> Voxels:
    """At each node, from 0 to 1: how clearly the images match better under the transform than under the consensus.

    Another system may be right where all the opinions failed. That is no proof, so it never narrows the bound.
    """
    consensus, grid = opinions.consensus, tested.grid
    nodes = consensus.nodes
    start, steps = grid.to_index(nodes.origin), np.divide(nodes.spacing, grid.spacing)
    nearest = [np.rint(start[a] + steps[a] * np.arange(nodes.shape[a])).clip(0, grid.shape[a] - 1) for a in range(3)]
    lattice = np.ix_(*(line.astype(int) for line in nearest))
    # The transform as the solvers hold one: before the rigid stage, with components along the grid's axes.
    back, axes = np.linalg.inv(opinions.fixed_to_moving), np.array(nodes.direction)
    vectors = np.nan_to_num(tested.displacement_mm[lattice]) @ (axes @ back[:3, :3]).T.astype(np.float32)
    vectors += axes @ (apply_matrix(back, grid.origin) - grid.origin)
    per_index = axes @ ((back - np.eye(4)) @ grid.index_to_patient)[:3, :3]
    for axis, indices in enumerate(lattice):
        vectors += (indices[..., None] * per_index[:, axis]).astype(np.float32)
    match, _ = local_match(consensus.level, jnp.asarray(np.moveaxis(vectors, -1, 0)), consensus.window_mm)
    lead = np.asarray(match) - np.maximum(consensus.match, 0)
    return np.asarray(np.clip((lead - CLEARLY_BETTER[0]) / (CLEARLY_BETTER[1] - CLEARLY_BETTER[0]), 0, 1), np.float32)
