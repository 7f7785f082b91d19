"""Data terms. Each turns an image into channels once per level; solvers then only compare channels."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from isowarp.kernels.device import compiled
from isowarp.kernels.differences import neighbour
from isowarp.kernels.filtering import Volume, namespace, smooth
from isowarp.registration.pyramid import Level, Pair
from isowarp.registration.scan import Scan, values_and_weight

Kind = Literal["correlation", "squared_difference", "mutual_information", "mind", "intensity"]

BROAD_WINDOW_MM = 40.0


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class DataTerm:
    kind: Kind = field(metadata={"static": True})
    """"intensity" passes the scaled values through, for methods that bring their own comparison."""
    window: float = 1.3
    """The sigma of the local statistics, in multiples of the level's scale."""
    noise: float = 0.01
    """Contrast below this share of the range of values is not amplified."""
    structure_weight: float = 4.0
    broad_share: float | None = None
    """For correlation: the share given to brightness over `BROAD_WINDOW_MM`, which tells tissues apart."""


def channels(term: DataTerm, values: Volume, weight: Volume, spacing_mm: Any, scale_mm: Any) -> Volume:
    """What the data term compares, scaled so that a full mismatch is about 1. Zero where nothing was scanned."""
    window_voxels = term.window * scale_mm / spacing_mm
    if term.kind == "mind":
        return _self_similarity(values, weight, window_voxels, term.noise)
    if term.kind in ("intensity", "mutual_information"):
        return values[None]
    if term.kind == "squared_difference":
        return 10 * values[None]
    # The squared difference of locally standardised images is 2 - 2 × their local correlation.
    detail = _standardised(values, weight, window_voxels, term.noise)
    if term.broad_share is not None:
        detail += term.broad_share * (_standardised(values, weight, BROAD_WINDOW_MM / spacing_mm, term.noise) - detail)
    return detail[None]


def _standardised(values: Volume, weight: Volume, window_voxels: Any, noise: float) -> Volume:
    share = smooth(weight, window_voxels) + 1e-6
    contrast = values - smooth(weight * values, window_voxels) / share
    variance = smooth(weight * contrast**2, window_voxels) / share
    return cast(Volume, weight * contrast / namespace(values).sqrt(variance + noise**2))


def _self_similarity(values: Volume, weight: Volume, window_voxels: Any, noise: float) -> Volume:
    """MIND (Heinrich et al. 2012): how like its six neighbours each patch is, whatever the contrast."""
    xp = namespace(values)
    steps = [(axis, step) for axis in range(3) if values.shape[axis] > 1 for step in (1, -1)]
    squares = [(neighbour(values, *s) - values) ** 2 * weight * neighbour(weight, *s) for s in steps]
    distances = smooth(xp.stack(squares), 0.6 * window_voxels)
    likeness = xp.exp(-distances / (distances.mean(0) + 0.1 * noise**2))
    likeness = (likeness - likeness.mean(0)) * weight
    # Thick slices and streaks give all patches a like pattern, which would match anywhere.
    usual = smooth(likeness, 3 * window_voxels) / (smooth(weight, 3 * window_voxels) + 1e-6)
    return cast(Volume, 2.5 * (likeness - usual * weight))


@compiled
def _described(term: DataTerm, signal: Any, scanned: Any, focus: Any, placement: Any) -> tuple[Array, ...]:
    """The channels, their weight without and with the focus, and the parts of `placement`, which travel as one."""
    to_other_index, spacing_mm, scale_mm = placement[:4], placement[4, :3], placement[4, 3]
    values, weight = values_and_weight(signal, scanned)
    described = channels(term, values, weight, spacing_mm, scale_mm)
    return described, weight, weight * focus, to_other_index, spacing_mm, scale_mm


@lru_cache
def on_device(term: DataTerm) -> DataTerm:
    """Spares each launch the transfer of the term's numbers."""
    return cast(DataTerm, jax.device_put(term))


def build_level(pair: Pair, term: DataTerm) -> Level:
    """The level that solvers work on. Guiding structures follow the image's own channels."""
    matrix = pair.index_matrix(pair.fixed_to_moving)

    def describe(scan: Scan) -> tuple[Array, ...]:
        arrays = scan.signal.resident, scan.scanned.resident, scan.focus.resident
        placement = np.array([*matrix, (*scan.grid.spacing, pair.scale_mm)], np.float32)
        described, *rest = _described(on_device(term), *arrays, placement)
        if scan.structures:
            outlines = smooth(scan.structures.values, term.window * pair.scale_mm / placement[4, :3])
            outlines *= term.structure_weight
            described = jnp.concatenate([described, outlines])
        return described, *rest

    fixed, _, fixed_weight, to_moving_index, spacing_mm, scale_mm = describe(pair.fixed)
    moving, moving_weight, *_ = describe(pair.moving)
    return Level(fixed, moving, fixed_weight, moving_weight, to_moving_index, spacing_mm, scale_mm, pair.anchors())
