"""Summing a volume along rays: one interpolation and one loop, run by XLA on a CPU and by Pallas on a GPU."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas
from jax.experimental.pallas import triton

Read = Callable[[Array], Array]

SAMPLES_AT_ONCE = 4
"""A GPU thread has this many in flight, so a ray's number of samples is a multiple of it."""
GPU_TILE = (32, 4)
"""The rows and columns of rays that one block of GPU threads takes."""


def interpolate(read: Read, shape: Sequence[Array], at: Sequence[Array]) -> tuple[Array, list[Array]]:
    """The trilinear value and its three slopes, at indices that lie within the volume's border."""
    cells = [position.astype(jnp.int32) for position in at]
    u, v, w = (position - cell.astype(jnp.float32) for position, cell in zip(at, cells, strict=True))
    first = (cells[0] * shape[1] + cells[1]) * shape[2] + cells[2]
    values, rises = [], []
    for step in (0, shape[2], shape[1] * shape[2], (shape[1] + 1) * shape[2]):
        word = read(first + step)
        low, high = (
            lax.bitcast_convert_type(half.astype(jnp.uint16), jnp.float16).astype(jnp.float32)
            for half in (word, word >> 16)
        )
        rises.append(high - low)
        values.append(low + w * rises[-1])

    def blend(corners: list[Array]) -> tuple[Array, Array, Array]:
        near_rise, far_rise = corners[1] - corners[0], corners[3] - corners[2]
        near, far = corners[0] + v * near_rise, corners[2] + v * far_rise
        return near + u * (far - near), far - near, near_rise + u * (far_rise - near_rise)

    value, *slopes = blend(values)
    return value, [*slopes, blend(rises)[0]]


def reader(words: Array) -> Read:
    return lambda index: words.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _march(
    read: Read, shape: Sequence[Array], rays: Sequence[Array], count: Array, slopes: bool, at_once: int
) -> list[Array]:
    """Σ f over each ray's samples k; with `slopes` also Σ ∇f and Σ k ∇f, its derivatives by the start and the step."""

    def advance(round_: Array, sums: list[Array]) -> list[Array]:
        for offset in range(at_once):
            k = (round_ * at_once + offset).astype(jnp.float32)
            value, rises = interpolate(read, shape, [rays[axis] + k * rays[axis + 3] for axis in range(3)])
            terms = [value, *rises, *(k * rise for rise in rises)] if slopes else [value]
            sums = [total + term for total, term in zip(sums, terms, strict=True)]
        return sums

    zeros = [jnp.zeros_like(rays[0])] * (7 if slopes else 1)
    return list(lax.fori_loop(0, lax.div(count, jnp.int32(at_once)), advance, zeros))


def march_plainly(words: Array, shape: Array, rays: Array, count: Array, slopes: bool) -> Array:
    """`rays` has shape (6, frames, columns, rows): each ray's first sample and its step, in indices."""

    def frame(own: Array) -> Array:
        return jnp.stack(_march(reader(words), list(shape), list(own), count, slopes, 1))

    return jnp.moveaxis(lax.map(frame, jnp.moveaxis(rays, 1, 0)), 0, 1)


def march_in_tiles(
    words: Array, shape: Array, rays: Array, count: Array, slopes: bool, *, interpret: bool = False
) -> Array:
    """The same, with each ray's sums held in the registers of one GPU thread."""
    (_, frames, columns, rows), (tall, wide) = rays.shape, GPU_TILE
    padded = jnp.pad(rays, [(0, 0), (0, 0), (0, -columns % wide), (0, -rows % tall)])
    # One tile of every frame runs at the same time, so that similar frames find their voxels in the cache.
    tiles = padded.reshape(6, frames, -1, wide, padded.shape[3] // tall, tall).transpose(0, 2, 4, 1, 3, 5)
    flat = tiles.reshape(6, -1)

    def kernel(words_ref: Any, sizes_ref: Any, rays_ref: Any, sums_ref: Any) -> None:
        own = pallas.ds(pallas.program_id(0) * tall * wide, tall * wide)
        parts = [rays_ref[index, own] for index in range(6)]
        any_hits = jnp.max(jnp.abs(parts[3]) + jnp.abs(parts[4]) + jnp.abs(parts[5])) > 0
        sizes = [sizes_ref[axis] for axis in range(3)]
        samples = jnp.where(any_hits, sizes_ref[3], 0)
        sums = _march(lambda index: words_ref[index], sizes, parts, samples, slopes, SAMPLES_AT_ONCE)
        for index, total in enumerate(sums):
            sums_ref[index, own] = total

    sums: Array = pallas.pallas_call(
        kernel,
        out_shape=jax.ShapeDtypeStruct((7 if slopes else 1, flat.shape[1]), jnp.float32),
        grid=(flat.shape[1] // (tall * wide),),
        compiler_params=triton.CompilerParams(num_warps=tall * wide // 32, num_stages=1),
        interpret=interpret,
    )(words, jnp.append(shape, count), flat)
    untiled = sums.reshape(-1, *tiles.shape[1:]).transpose(0, 3, 1, 4, 2, 5).reshape(-1, *padded.shape[1:])
    return untiled[..., :columns, :rows]


def _march_here(words: Array, shape: Array, rays: Array, count: Array, slopes: bool) -> Array:
    march = march_in_tiles if jax.default_backend() == "gpu" else march_plainly
    # The barrier keeps the rays' set-up out of the loop.
    return march(words, shape, lax.optimization_barrier(rays), count, slopes)


@jax.custom_jvp
def ray_sums(words: Array, shape: Array, rays: Array, count: Array) -> Array:
    """The sum of `count` samples along each ray. One march gives its derivative in any number of directions."""
    return _march_here(words, shape, rays, count, slopes=False)[0]


@ray_sums.defjvp
def _ray_sums_and_change(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    words, shape, rays, count = primals
    sums = _march_here(words, shape, rays, count, slopes=True)
    return sums[0], sum((sums[1 + index] * tangents[2][index] for index in range(6)), jnp.zeros(()))
