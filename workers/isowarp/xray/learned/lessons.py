"""The steps of a training: first on simulated pairs alone, and then with the adaptations."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.random import Generator

from isowarp.geometry import Voxels
from isowarp.kernels.device import compiled
from isowarp.learning.pacing import at_rest, rate_share
from isowarp.settings.xray import XrayTraining
from isowarp.xray.learned.adaptation import (
    FEATURE_TERMS,
    STYLE_TERMS,
    Adapters,
    RealXrays,
    Unpaired,
    feature_terms,
    style_terms,
)
from isowarp.xray.learned.network import Network
from isowarp.xray.learned.objective import Pair, registration_terms
from isowarp.xray.learned.pairs import Pairs
from isowarp.xray.learned.sizes import SIZES
from isowarp.xray.model import Model

Tree = TypeVar("Tree")

WEIGHTS = {
    "pose": 1.0,
    "flow": 0.5,
    "correlation": 0.5,
    "feature adversary": 0.2,
    "feature critic": 1.0,
    "Barlow Twins": 0.05,
    "style adversary": 1.0,
    "style critic": 1.0,
    "style contrast": 0.5,
}
"""Each adversary and its critic see the other's weights as constants, so one sum serves them all."""

_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))
_ADVERSARIAL = optax.scale_by_adam(b1=0.5, b2=0.99)
_WARMING_STEPS = 50
_ADAPTING_RATES = np.array([0.25, 0.5], np.float32)
"""The shares of the learning rate at which a trained network goes on, and at which the adapters learn."""


class State(NamedTuple):
    network: Network
    adapters: Adapters | None
    moments: tuple[optax.OptState, optax.OptState]
    """Of the network, and of the adapters."""
    taken: Array


def loss_terms(
    network: Network, adapters: Adapters | None, pairs: Pair, real: Unpaired | None, features: bool, style: bool
) -> dict[str, Array]:
    """Every term of a batch. There are half as many real X-rays as pairs."""
    terms: dict[str, Array] = {}
    half = len(pairs.plain) // 2
    if adapters and real and style:
        terms, styled = style_terms(adapters, pairs.plain[half:], pairs.seen.valid[half:], real)
        pairs = pairs._replace(seen=pairs.seen._replace(xray=jnp.concatenate([pairs.seen.xray[:half], styled])))
    own = jax.vmap(registration_terms, (None, 0))(network, pairs)
    if adapters and real and features:
        later = jax.tree.map(lambda part: part[half:], pairs)
        terms |= feature_terms(network, adapters, later, real)
    return terms | {name: values.mean() for name, values in own.items()}


@compiled
def _step(
    state: State,
    pairs: Pair,
    real: Unpaired | None,
    rates: Voxels,
    weights: dict[str, float],
    *,
    features: bool = False,
    style: bool = False,
) -> tuple[State, dict[str, Array]]:
    def loss(network: Network, adapters: Adapters | None) -> tuple[Array, dict[str, Array]]:
        terms = loss_terms(network, adapters, pairs, real, features, style)
        return jnp.stack([weights[name] * value for name, value in terms.items()]).sum(), terms

    slopes, terms = jax.grad(loss, (0, 1), has_aux=True)(state.network, state.adapters)
    direction, moments = _OPTIMISER.update(slopes[0], state.moments[0])
    network, adapters, own = _moved(state.network, direction, rates[0]), state.adapters, state.moments[1]
    if adapters:
        direction, own = _ADVERSARIAL.update(slopes[1], own)
        adapters = _moved(adapters, direction, rates[1])
    return State(network, adapters, (moments, own), state.taken + 1), terms


def _moved(values: Tree, direction: Any, rate: Any) -> Tree:
    moved: Tree = jax.tree.map(lambda value, change: value - rate * change, values, direction)
    return moved


class Lessons:
    """Without X-rays there is no second phase."""

    def __init__(self, cts: Sequence[Model], xrays: Sequence[Voxels], settings: XrayTraining) -> None:
        self._settings, self._size = settings, SIZES[settings.size]
        self._pairs = Pairs(cts, self._size, settings.seed, settings.randomise)
        self._real = RealXrays(xrays, self._size, settings.bone) if xrays else None
        self.steps = settings.steps + (settings.adaptation_steps if xrays else 0)
        adapting = [*FEATURE_TERMS * settings.adapt_features, *STYLE_TERMS * settings.transfer_style]
        self._waiting = dict.fromkeys(adapting if xrays else (), 0.0)

    def first_state(self, base: Network | None = None) -> State:
        random = np.random.default_rng(self._settings.seed)
        network = base or Network(random, self._size)
        adapters = Adapters.untrained(random, self._size) if self._waiting else None
        moments = at_rest(_OPTIMISER, network), at_rest(_ADVERSARIAL, adapters)
        state: State = jax.device_put(State(network, adapters, moments, np.int32(0)))  # type: ignore[arg-type]
        return state

    def __call__(self, state: State, random: Generator) -> tuple[State, dict[str, Any]]:
        settings, taken, batch = self._settings, int(state.taken), self._size.batch
        pairs = _stacked([self._pairs.draw(taken * batch, random) for _ in range(batch)])
        if taken < settings.steps or not self._real:
            rates = np.full(1, settings.learning_rate * rate_share(taken, settings.steps, _WARMING_STEPS), np.float32)
            # Without the adapters, this is one compiled program whether or not they are to follow.
            alone, terms = _step(
                State(state.network, None, (state.moments[0], ()), state.taken), pairs, None, rates, WEIGHTS
            )
            moments = (alone.moments[0], state.moments[1])
            return State(alone.network, state.adapters, moments, alone.taken), terms | self._waiting
        rate = settings.learning_rate * float(
            rate_share(taken - settings.steps, settings.adaptation_steps, _WARMING_STEPS)
        )
        real = _stacked([self._real.draw(random) for _ in range(batch // 2)])
        switches = {"features": settings.adapt_features, "style": settings.transfer_style}
        return _step(state, pairs, real, rate * _ADAPTING_RATES, WEIGHTS, **switches)


def _stacked(items: Sequence[Tree]) -> Tree:
    batch: Tree = jax.tree.map(lambda *parts: np.stack(parts), *items)
    return batch
