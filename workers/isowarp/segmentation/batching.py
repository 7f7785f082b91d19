"""Running one compiled program for several atlases: side by side on a GPU, and one at a time on a CPU."""

import inspect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from isowarp.kernels.device import compiled

R = TypeVar("R")


def run_batch(program: Callable[..., R], calls: Sequence[tuple[Any, ...]], size: int) -> list[R]:
    """The results, on the host, of a `compiled` program for each tuple of arguments. All have the same shapes.

    A short batch is filled with its last call, so that one program of `size` serves every batch.
    """
    if size == 1:
        return [jax.device_get(program(*arguments)) for arguments in calls]
    stacked = jax.device_get(_side_by_side(program)([*calls, *[calls[-1]] * (size - len(calls))]))
    return [jax.tree.map(lambda leaf, index=index: leaf[index], stacked) for index in range(len(calls))]


@cache
def _side_by_side(program: Callable[..., R]) -> Callable[[list[tuple[Any, ...]]], R]:
    @compiled
    def batched(calls: list[tuple[Any, ...]]) -> R:
        return jax.vmap(inspect.unwrap(program))(*jax.tree.map(lambda *leaves: jnp.stack(leaves), *calls))

    return batched
