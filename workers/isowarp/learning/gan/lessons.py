"""Training both networks on random pairs of unlabelled scans."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from scipy.linalg import expm

from isowarp.geometry import Matrix, apply_matrix
from isowarp.kernels.device import compiled
from isowarp.learning.gan.cohort import Cohort
from isowarp.learning.gan.design import Design
from isowarp.learning.gan.discriminator import Discriminator
from isowarp.learning.gan.generator import untrained
from isowarp.learning.gan.losses import Networks, Slopes, gradients
from isowarp.learning.gan.views import View, between_centres, levels_of
from isowarp.learning.pacing import at_rest, rate_share
from isowarp.registration.pyramid import Level

DISCRIMINATOR_PACE = 0.02
"""Its learning rate as a share of the generator's. At ten times this it wins outright within 100 steps."""
OWN_SHARE = 0.1
"""How often a scan is paired with itself, since two scans of one patient are far more alike than two patients."""
STRAIN, SHIFT = 0.04, 0.05
"""The spread of the random affine between a pair: of each entry of its matrix, and as a share of the extent."""
CENTRES_REACH = 0.2
"""Half of the pairs start from their centres, if those lie within this share of the extent from their alignment."""
_OPTIMISER = optax.chain(optax.clip_by_global_norm(0.1), optax.scale_by_adam(b2=0.99, eps=1e-10))


class State(NamedTuple):
    networks: Networks
    moments: list[optax.OptState]
    """For the generator and, if there is one, the discriminator."""
    taken: Array


def first_state(design: Design) -> State:
    generator = np.random.default_rng(design.settings.seed)
    ours = untrained(design, generator)
    networks = Networks(ours, Discriminator.drawn(design, generator) if design.settings.adversarial else None)
    sizes = [sum(leaf.size for leaf in jax.tree.leaves(each)) for each in networks if each]
    moments = [at_rest(_OPTIMISER, np.zeros(size, np.float32)) for size in sizes]
    return State(networks, *jax.device_put((moments, np.int32(0))))


class Lessons:
    """Draws pairs, and takes a step on each batch."""

    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort

    def __call__(self, state: State, generator: np.random.Generator) -> tuple[State, Mapping[str, Any]]:
        design = self._cohort.design
        batch = [gradients(state.networks, design, self.pair(generator)) for _ in range(design.size.pairs)]
        terms = {name: np.mean([each[name] for _, each in batch]) for name in batch[0][1]}
        rate, steps = design.size.pace * design.settings.learning_rate, design.settings.steps
        return _updated(state, [slopes for slopes, _ in batch], rate, steps), terms

    def pair(self, generator: np.random.Generator) -> list[Level]:
        cohort = self._cohort
        first, second = generator.choice(len(cohort.views), 2, replace=False).tolist()
        second = first if generator.random() < OWN_SHARE else second
        fixed, moving = cohort.views[first], cohort.views[second]
        matrix = cohort.between(first, second)
        apart_mm = np.linalg.norm(apply_matrix(matrix, fixed.grid.centre) - moving.grid.centre)
        if generator.random() < 0.5 and apart_mm < CENTRES_REACH * fixed.grid.extent_mm.max():
            matrix = between_centres(fixed, moving)
        return levels_of(cohort.design, fixed, moving, matrix @ _jostle(fixed, generator))


def _jostle(view: View, generator: np.random.Generator) -> Matrix:
    """A small random affine about the view's centre, within its plane if it has one."""
    axes = np.array(view.grid.direction)[np.array(view.grid.shape) > 1]
    extent_mm, count = view.grid.extent_mm[np.array(view.grid.shape) > 1], len(axes)
    matrix = np.eye(4)
    matrix[:3, :3] = expm(axes.T @ generator.normal(0, STRAIN, (count, count)) @ axes)
    matrix[:3, 3] = view.grid.centre - matrix[:3, :3] @ view.grid.centre + generator.normal(0, SHIFT * extent_mm) @ axes
    return matrix


@compiled
def _updated(state: State, batch: list[Slopes], peak: float, steps: int) -> State:
    """Each network is updated as one vector, which compiles in a fraction of the time that its leaves would take."""
    rate = peak * rate_share(state.taken, steps, warming_steps=20)
    by_level = zip(*(slopes.passes for slopes in batch), strict=True)
    ours = jnp.concatenate([sum(ravel_pytree(one)[0] for passes in level for one in passes) for level in by_level])
    theirs = sum(ravel_pytree(slopes.discriminator)[0] for slopes in batch)

    def stepped(network: Any, slope: Any, moments: optax.OptState, pace: float) -> tuple[Any, optax.OptState]:
        values, rebuilt = ravel_pytree(network)
        direction, moments = _OPTIMISER.update(slope / len(batch), moments)
        return rebuilt(values - pace * rate * direction), moments

    generator, first = stepped(state.networks.generator, ours, state.moments[0], 1)
    if state.networks.discriminator is None:
        return State(Networks(generator, None), [first], state.taken + 1)
    discriminator, second = stepped(state.networks.discriminator, theirs, state.moments[1], DISCRIMINATOR_PACE)
    return State(Networks(generator, discriminator), [first, second], state.taken + 1)
