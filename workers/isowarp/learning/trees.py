"""Any tree of arrays, such as a network with its optimiser, as named arrays and back."""

from collections.abc import Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from isowarp.errors import InputError

Tree = TypeVar("Tree")
Arrays = dict[str, NDArray[Any]]


def named_arrays(tree: object) -> Arrays:
    return {jax.tree_util.keystr(path): np.asarray(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


def filled(like: Tree, arrays: Mapping[str, NDArray[Any]]) -> Tree:
    """`like` with the stored values. Its own leaves need only a shape and a type."""

    def stored(path: Any, leaf: Any) -> jax.Array:
        found = arrays.get(jax.tree_util.keystr(path))
        if found is None or found.shape != leaf.shape or found.dtype != leaf.dtype or not np.isfinite(found).all():
            raise InputError(
                "The stored weights are damaged, or are not those of the network that the model describes."
            )
        return jnp.asarray(found)

    result: Tree = jax.tree.map_with_path(stored, like)
    return result
