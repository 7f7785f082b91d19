"""The per-frame program of the default encoder: Gauss-Newton on a few coefficients, from coarse to fine."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from isowarp.kernels.device import compiled
from isowarp.kernels.differences import gradient
from isowarp.kernels.filtering import resize, smooth
from isowarp.kernels.sampling import displaced_indices, inside, sample
from isowarp.registration.similarity import DataTerm, channels

BLURS_MM = (8.0, 3.5, 0.0)
STEPS = np.array([0, 0, 1, 1, 2, 2, 2], np.int32)
"""The blur of each step."""
_TERM = DataTerm("correlation", window=3.0, noise=0.03, broad_share=0.4)


class Template(NamedTuple):
    """What the patient looks like with the motion undone, at each blur."""

    features: Float[Array, "blur z y x"]
    weight: Float[Array, "blur z y x"]
    """One over the variance that is left there."""


class Match(NamedTuple):
    coefficients: Float[Array, " mode"]
    normal: Float[Array, "mode mode"]
    """The Gauss-Newton matrix, which says how the coefficients trade against each other."""
    agreement: Float[Array, ""]
    """The correlation with the template."""


def _describe(frame: Array, node_mm: Array, nodes: tuple[int, ...]) -> Array:
    """The frame's local contrast on the nodes, at each blur. `frame` is scaled to about 0 to 1."""
    values = resize(frame, nodes)
    detail = channels(_TERM, values, jnp.ones_like(values), node_mm, node_mm[1:].mean())[0]
    return jnp.stack([smooth(detail, blur_mm / node_mm) if blur_mm else detail for blur_mm in BLURS_MM])


@compiled
def describe_at_rest(frame: Array, field: Any, node_mm: Array) -> Array:
    return sample(_describe(frame, node_mm, field.shape[1:]), displaced_indices(field, node_mm))


@compiled
def match(frame: Array, guess: Array, modes: Array, prior: Array, template: Template, node_mm: Array) -> Match:
    """Find the mix of `modes`, each a field, that brings the frame onto the template. `prior` is a precision each."""
    nodes = modes.shape[2:]
    features = _describe(frame, node_mm, nodes)
    flat = modes.reshape(len(modes), 3, -1)

    def landing(coefficients: Array) -> list[Array]:
        field = jnp.tensordot(coefficients, modes, 1, precision="highest")
        return displaced_indices(lax.optimization_barrier(field), node_mm)

    def step(coefficients: Array, blur: Array) -> tuple[Array, Array]:
        indices, target = landing(coefficients), template.features[blur]
        seen = lax.optimization_barrier(sample(features[blur], indices))
        residual, weight = (seen - target).ravel(), (template.weight[blur] * inside(nodes, indices)).ravel()
        # Cauchy's weights, so that a vessel that enters the slice does not drag the rest along.
        root = jnp.sqrt(weight / (1 + weight * residual**2 / 4))
        slopes = [slope.ravel() * root for slope in lax.optimization_barrier(gradient((seen + target) / 2, node_mm))]
        jacobian = lax.optimization_barrier(sum(flat[:, axis] * slopes[axis] for axis in range(3)))
        normal = jnp.matmul(jacobian, jacobian.T, precision="highest") + jnp.diag(prior)
        force = jnp.matmul(jacobian, residual * root, precision="highest") + prior * coefficients
        return coefficients - jnp.linalg.solve(normal, force), normal

    coefficients, normals = lax.scan(step, guess, jnp.asarray(STEPS))
    indices = landing(coefficients)
    weight = template.weight[-1] * inside(nodes, indices)
    seen, target = sample(features[-1], indices), template.features[-1]
    spreads = (weight * seen**2).sum() * (weight * target**2).sum()
    agreement = (weight * seen * target).sum() / jnp.sqrt(spreads + 1e-12)
    return Match(coefficients, normals[-1], agreement)
