"""What every network's optimiser starts from, and how its learning rate runs."""

from typing import Any

import jax
import numpy as np
import optax

from isowarp.kernels.filtering import namespace


def rate_share(taken: Any, steps: Any, warming_steps: int) -> Any:
    """Of the peak learning rate: it rises, holds, and falls over the second half. The steps may be traced."""
    xp = namespace(taken)
    return xp.minimum((taken + 1) / warming_steps, 1) * xp.minimum(2.02 - 2 * taken / steps, 1)


def at_rest(optimiser: optax.GradientTransformation, values: Any) -> Any:
    """An optimiser's first state, made by NumPy, since JAX would compile a program for each shape of zeros."""
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(optimiser.init, values))
