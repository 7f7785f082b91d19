"""Pooling second opinions into one field, and a doubt about that field."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from isowarp.geometry import Grid, Voxels
from isowarp.kernels.device import compiled
from isowarp.kernels.filtering import smooth
from isowarp.qa.support import blind_mm2, local_match
from isowarp.registration.equations import Field
from isowarp.registration.pyramid import Level
from isowarp.registration.similarity import Kind

MATCH_STEP = 0.15
"""An opinion under which the images match worse by this much has 1/e of the say."""
TRUSTED_MATCH = {"correlation": (0.3, 0.7), "mind": (0.15, 0.5)}
"""From what fitting noise reaches, to what leaves no doubt."""

SPREAD_WEIGHT = 1.7
BENDING_WEIGHT = 1.0
BLIND_WEIGHT = 0.6
"""Rounded from fits to a 4DCT's landmarks and to simulated motion; see docs/qa.md."""


@dataclass(frozen=True, eq=False)
class Consensus:
    """Arrays on a grid of nodes that spans the anatomy which both scans show."""

    nodes: Grid
    field: Voxels
    doubt_mm: Voxels
    """The root mean square distance that is expected between `field` and the truth."""
    match: Voxels
    """The local match of the images under `field`."""
    shown: Voxels
    """The share of each node that lies in the body and in both scans."""
    level: Level
    window_mm: float

    @property
    def typical_doubt_mm(self) -> float:
        doubts_mm = self.doubt_mm[self.shown > 0.5]
        return float(np.median(doubts_mm)) if doubts_mm.size else np.inf


def pool_opinions(fields: Sequence[Field], nodes: Grid, level: Level, window_mm: float, kind: Kind) -> Consensus:
    """Each opinion counts locally by how well the images match under it.

    The doubt has three parts. The opinions' spread holds the errors that they make differently, inverse inconsistency
    among them. Two are errors that they share: all smooth a field too much where it bends, and all guess where the
    images hold nothing that matches.
    """
    matches = [local_match(level, field, window_mm)[0] for field in fields]
    window = (window_mm / np.array(nodes.spacing)).astype(np.float32)
    field, spread_mm2, bending_mm2 = _pooled(list(fields), matches, window)
    match, shown = local_match(level, field, window_mm)
    trust = np.interp(match, TRUSTED_MATCH[kind], (0, 1)).astype(np.float32) ** 2
    blind = blind_mm2(level, jnp.asarray(trust), window_mm)
    shares = ((SPREAD_WEIGHT, spread_mm2), (BENDING_WEIGHT, bending_mm2), (BLIND_WEIGHT, blind))
    doubt_mm = np.sqrt(sum(weight * np.asarray(part) for weight, part in shares), dtype=np.float32)
    return Consensus(nodes, np.asarray(field), doubt_mm, np.asarray(match), np.asarray(shown), level, window_mm)


@compiled
def _pooled(fields: list[Field], matches: list[Array], window: Array) -> tuple[Field, Array, Array]:
    says = [jnp.exp(match / MATCH_STEP) for match in matches]
    total = sum(says)
    mean = jnp.asarray(sum(say * field for say, field in zip(says, fields, strict=True)) / total)

    def squared(field: Field) -> Array:
        return field[0] ** 2 + field[1] ** 2 + field[2] ** 2

    spread = sum(say * squared(field - mean) for say, field in zip(says, fields, strict=True)) / total
    # Four opinions say little about a variance, so each node also asks its neighbours.
    near = smooth(jnp.stack([spread, squared(mean - smooth(mean, window))]), window)
    return mean, (spread + near[0]) / 2, near[1]
