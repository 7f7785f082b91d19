"""Carrying a registered atlas's image and structures onto a part of the target's grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray
from scipy import ndimage

from isowarp.geometry import Box, Grid, Matrix, Voxels
from isowarp.kernels.device import compiled
from isowarp.kernels.sampling import FlatVolume, sample_flat, transformed
from isowarp.registration.fields import densify
from isowarp.segmentation.atlas import Atlas
from isowarp.segmentation.boxes import grown, moved_to, shape_of
from isowarp.segmentation.shelf import Shelf, Shelved
from isowarp.segmentation.store import Match

CHUNK = 2**15
FULL = 255


@dataclass(frozen=True, eq=False)
class Proposal:
    """One registered atlas's opinion, kept on a shelf."""

    name: str
    image: Shelved
    structures: frozenset[str]
    """Those that the atlas has. On any other it abstains."""
    shares: Mapping[str, tuple[Box, Shelved]]
    """For those that land in the grid: where, and how many 255ths of each voxel they fill."""

    def occupancy(self, structure: str, box: Box) -> Voxels:
        """The share of each voxel that a structure fills."""
        if structure not in self.shares:
            return np.zeros(shape_of(box), np.float32)
        own, shares = self.shares[structure]
        return np.asarray(moved_to(shares.read(), own, box) * np.float32(1 / FULL))


def propose(name: str, atlas: Atlas, match: Match, grid: Grid, shelf: Shelf) -> Proposal:
    """`grid` is parallel to the prepared target's."""
    field = densify(match.nodes.values, match.nodes.grid, match.fixed_to_moving, grid)
    moved_mm = np.pad(field.displacement_mm.reshape(-1, 3), [(0, -grid.size % CHUNK), (0, 0)])
    shape, scan = jnp.asarray(np.array(grid.shape, np.int32)), atlas.scan.detail

    def carried(volume: NDArray[Any], to_index: Matrix, *, labels: bool) -> NDArray[Any]:
        flat = FlatVolume.of(volume)
        of_grid, of_mm = (
            jnp.asarray(m.astype(np.float32)) for m in (to_index @ grid.index_to_patient, to_index[:3, :3])
        )
        parts = [
            _carry(flat, start, shape, of_grid, of_mm, moved_mm[start : start + CHUNK], labels=labels)
            for start in range(0, grid.size, CHUNK)
        ]
        return np.concatenate(parts, axis=-1)[:, : grid.size].reshape(-1, *grid.shape)

    image = carried(scan.values_and_weight()[0], scan.grid.patient_to_index, labels=False)[0].astype(np.float32)
    shares = {}
    for labels in atlas.maps:
        ranked = carried(labels, atlas.grid.patient_to_index, labels=True)
        for index, tight in enumerate(ndimage.find_objects(ranked[0])):
            if tight:
                box = grown(tight, 1, grid.shape)
                part = ranked[(slice(None), *box)]
                filled = (part[2:] * (part[:2] == index + 1)).sum(0, dtype=np.uint8)
                shares[atlas.structures[index]] = (box, shelf.put(filled))
    return Proposal(name, shelf.put(image), frozenset(atlas.structures), shares)


@compiled
def _carry(
    volume: FlatVolume,
    start: int,
    shape: Array,
    grid_to_index: Array,
    mm_to_index: Array,
    moved_mm: Array | Voxels,
    *,
    labels: bool,
) -> Array:
    row, x = jnp.divmod(start + jnp.arange(CHUNK), shape[2])
    still = transformed(grid_to_index, [i.astype(jnp.float32) for i in (*jnp.divmod(row, shape[1]), x)])
    indices = lax.optimization_barrier(
        [i + d for i, d in zip(still, transformed(mm_to_index, jnp.transpose(moved_mm)), strict=True)]
    )
    return _two_largest(volume, indices) if labels else sample_flat(*volume, indices)[None]


def _two_largest(volume: FlatVolume, indices: list[Array]) -> Array:
    """The two labels with the most weight among the eight voxels around each point, and then their weights."""
    cells = [jnp.floor(index) for index in indices]
    labels, weights = [], []
    for corner in product((0, 1), repeat=3):
        at = [cell + step for cell, step in zip(cells, corner, strict=True)]
        z, y, x = (1 - jnp.abs(index - place) for index, place in zip(indices, at, strict=True))
        labels.append(sample_flat(*volume, at, nearest=True).astype(jnp.int32))
        weights.append(z * y * x)
    labels, weights = lax.optimization_barrier((labels, weights))
    # With its share in the high bits, a plain maximum finds a label and its share at once.
    ranks = lax.optimization_barrier(
        [
            jnp.round(FULL * sum(w * (other == label) for other, w in zip(labels, weights, strict=True))).astype(int)
            << 16
            | label
            for label in labels
        ]
    )
    first = jnp.stack(ranks).max(0)
    second = jnp.stack([jnp.where(rank == first, 0, rank) for rank in ranks]).max(0)
    return jnp.stack([first & 0xFFFF, second & 0xFFFF, first >> 16, jnp.minimum(second >> 16, FULL - (first >> 16))])
