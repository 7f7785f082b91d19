"""An atlas's affine and deformable stages, each as one compiled program from the finest level's arrays.

An atlas is a small problem, so going back to the host between levels would take longer than solving them. A whole stage
in one program also lets a GPU run a batch of atlases side by side.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from isowarp.geometry import Shape
from isowarp.kernels.device import compiled
from isowarp.kernels.filtering import resize, smooth
from isowarp.registration.equations import Field
from isowarp.registration.flow import flow
from isowarp.registration.pyramid import Level
from isowarp.registration.regulariser import Stiffness
from isowarp.registration.scan import values_and_weight
from isowarp.registration.similarity import DataTerm, channels
from isowarp.segmentation.affine import fit_affine

R = TypeVar("R")

NOISE = 0.02
AFFINE_TERM = DataTerm("correlation", 2.0, NOISE, broad_share=0.8)
"""Two people's fine detail does not correspond until their organs do, so mostly brightness is compared."""
AFFINE_STEPS = (10, 8)
FOCUS_MM = 5.0
DEFORMING_TERM = DataTerm("correlation", 1.5, NOISE, broad_share=0.4)
STIFFNESS = Stiffness(0.18, 0.12, 0.0)
STAGES = ((12, 1.5), (8, 1.5), (6, 1.0), (7, 0.7))
"""For each level: the steps, and how widely nodes share their equations, in multiples of its scale."""


class Arrays(NamedTuple):
    """Both scans on working grids of one shape."""

    fixed: Any
    """The signal, the scanned share and the focus."""
    moving: Any
    """The signal, the scanned share, and for the affine stage the share that the atlas's structures fill."""
    fixed_to_moving_index: Any
    spacings_mm: Any
    """Fixed, then moving."""


@compiled
def place(arrays: Arrays, *, shapes: tuple[Shape, ...]) -> tuple[Array, Array]:
    """The affine matrix between the arrays' indices, and the agreement there.

    Little counts but the atlas's structures and their rim, since the rest differs more between people.
    """
    near = smooth(arrays.moving[2], FOCUS_MM / arrays.spacings_mm[1])
    focus = 0.02 + 0.98 * jnp.minimum(5 * near / (near.max() + 1e-9), 1)
    strain = jnp.eye(3)
    for shape, steps in _merged(shapes, AFFINE_STEPS):
        level, to_finest = _level(arrays, shape, AFFINE_TERM)
        level = level._replace(moving_weight=level.moving_weight * resize(focus, shape))
        matrix, strain, agreement = fit_affine(level, AFFINE_TERM, strain, steps)
        arrays = arrays._replace(fixed_to_moving_index=_conjugated(matrix, to_finest))
    return arrays.fixed_to_moving_index, agreement


@compiled
def deform(arrays: Arrays, *, shapes: tuple[Shape, ...]) -> Field:
    """The field on nodes two voxels of the finest level apart, by the default method's steps."""
    field = jnp.zeros((3, 1, 1, 1))
    sharing = {shape: width for shape, (_, width) in zip(shapes, STAGES, strict=True)}
    for shape, steps in _merged(shapes, [steps for steps, _ in STAGES]):
        level, _ = _level(arrays, shape, DEFORMING_TERM)
        start = resize(field, [size // 2 for size in shape])
        field = inspect.unwrap(flow)(level, DEFORMING_TERM, start, STIFFNESS, sharing[shape] * level.scale_mm, steps)
    return field


def run_batch(program: Callable[..., R], batch: Sequence[Arrays], shapes: Sequence[Shape], size: int) -> list[R]:
    """Each atlas's result, on the host. A short batch is filled up, so that one program of `size` serves all."""
    if size == 1 or not batch:
        return [jax.device_get(program(arrays, shapes=tuple(shapes))) for arrays in batch]
    stacked = Arrays(*map(np.stack, zip(*batch, *[batch[-1]] * (size - len(batch)), strict=True)))
    results = jax.device_get(_side_by_side(stacked, program=program, shapes=tuple(shapes)))
    return [jax.tree.map(itemgetter(index), results) for index in range(len(batch))]


@compiled
def _side_by_side(stacked: Arrays, *, program: Callable[..., R], shapes: tuple[Shape, ...]) -> R:
    results: R = jax.vmap(partial(inspect.unwrap(program), shapes=shapes))(stacked)
    return results


def _merged(shapes: Sequence[Shape], steps: Sequence[int]) -> list[tuple[Shape, int]]:
    """Levels of one shape become one, which is then compiled once."""
    planned = list(zip(shapes, steps, strict=True))
    return [(shape, sum(count for other, count in planned if other == shape)) for shape in dict.fromkeys(shapes)]


def _level(arrays: Arrays, shape: Shape, term: DataTerm) -> tuple[Level, Any]:
    """The level of that shape, and the matrix from its indices to the arrays'."""
    ratios = np.divide(arrays.fixed.shape[1:], shape)
    to_finest = np.diag([*ratios, 1])
    to_finest[:3, 3] = (ratios - 1) / 2
    spacings_mm = arrays.spacings_mm * ratios.astype(np.float32)
    scale_mm = spacings_mm[0].sum() - spacings_mm[0].min() - spacings_mm[0].max()
    scans = resize(jnp.concatenate([arrays.fixed, arrays.moving[:2]]), shape, cubic=True)
    values, weights = values_and_weight(scans[0::3], scans[1::3])
    fixed, moving = jax.vmap(partial(channels, term, scale_mm=scale_mm))(values, weights, spacings_mm)
    matrix = _conjugated(arrays.fixed_to_moving_index, np.linalg.inv(to_finest))
    level = Level(fixed, moving, weights[0] * jnp.clip(scans[2], 0, 1), weights[1], matrix, spacings_mm[0], scale_mm)
    return lax.optimization_barrier(level), to_finest


def _conjugated(matrix: Array, change: Any) -> Array:
    with jax.default_matmul_precision("highest"):
        return jnp.asarray(change, jnp.float32) @ matrix @ jnp.asarray(np.linalg.inv(change), jnp.float32)
