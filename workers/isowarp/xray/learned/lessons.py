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
from isowarp.settings.xray import XrayTraining
from isowarp.xray.learned import adaptation, objective
from isowarp.xray.learned.adaptation import Adapters, RealXrays, Unpaired, feature_terms, style_terms
from isowarp.xray.learned.network import Network
from isowarp.xray.learned.objective import Pair, registration_terms
from isowarp.xray.learned.pairs import Pairs
from isowarp.xray.learned.sizes import SIZES
from isowarp.xray.model import Model

Tree = TypeVar("Tree")

_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))
_ADVERSARIAL = optax.scale_by_adam(b1=0.5, b2=0.99)
_WARMING_STEPS = 50
_ADAPTING_RATE = 0.25
"""The share of the learning rate at which a trained network goes on."""


class State(NamedTuple):
    network: Network
    moments: optax.OptState
    adapters: Adapters | None
    adapter_moments: optax.OptState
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
    own, seen = jax.vmap(registration_terms, (None, 0))(network, pairs)
    if adapters and real and features:
        later = jax.tree.map(lambda part: part[half:], pairs)
        terms |= feature_terms(network, adapters, later, seen.coarse[half:], real)
    return terms | {name: values.mean() for name, values in own.items()}


@compiled
def _step(
    state: State, pairs: Pair, real: Unpaired | None, rates: Voxels, *, features: bool, style: bool
) -> tuple[State, dict[str, Array]]:
    def loss(network: Network, adapters: Adapters | None) -> tuple[Array, dict[str, Array]]:
        terms, weights = (
            loss_terms(network, adapters, pairs, real, features, style),
            objective.WEIGHTS | adaptation.WEIGHTS,
        )
        return jnp.stack([weights[name] * value for name, value in terms.items()]).sum(), terms

    def stepped(values: Tree, direction: Any, rate: Any) -> Tree:
        moved: Tree = jax.tree.map(lambda value, change: value - rate * change, values, direction)
        return moved

    slopes, terms = jax.grad(loss, (0, 1), has_aux=True)(state.network, state.adapters)
    direction, moments = _OPTIMISER.update(slopes[0], state.moments)
    against, adapter_moments = _ADVERSARIAL.update(slopes[1], state.adapter_moments)
    network, adapters = stepped(state.network, direction, rates[0]), stepped(state.adapters, against, rates[1])
    return State(network, moments, adapters, adapter_moments, state.taken + 1), terms


class Lessons:
    """Without X-rays there is no second phase."""

    def __init__(self, cts: Sequence[Model], xrays: Sequence[Voxels], settings: XrayTraining) -> None:
        self._settings, self._size = settings, SIZES[settings.size]
        self._pairs = Pairs(cts, self._size, settings.seed, settings.randomise)
        self._real = RealXrays(xrays, self._size) if xrays else None
        self.steps = settings.steps + (settings.adaptation_steps if xrays else 0)
        adapting = {
            "feature": settings.adapt_features,
            "Barlow": settings.adapt_features,
            "style": settings.transfer_style,
        }
        self._idle = {name: 0.0 for name in adaptation.WEIGHTS if xrays and adapting[name.split()[0]]}

    def first_state(self, base: Network | None = None) -> State:
        random = np.random.default_rng(self._settings.seed)
        network = base or Network(random, self._size)
        adapters = Adapters.untrained(random, self._size) if self._idle else None

        def at_rest(optimiser: optax.GradientTransformation, values: Any) -> Any:
            return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), jax.eval_shape(optimiser.init, values))

        moments = at_rest(_OPTIMISER, network), at_rest(_ADVERSARIAL, adapters)
        state: State = jax.device_put(State(network, moments[0], adapters, moments[1], np.int32(0)))  # type: ignore[arg-type]
        return state

    def __call__(self, state: State, random: Generator) -> tuple[State, dict[str, Any]]:
        settings, taken, batch = self._settings, int(state.taken), self._size.batch
        pairs = _stacked([self._pairs.draw(taken * batch, random) for _ in range(batch)])
        if taken < settings.steps:
            rates = np.full(2, settings.learning_rate * _schedule(taken, settings.steps), np.float32)
        else:
            rate = settings.learning_rate * _schedule(taken - settings.steps, settings.adaptation_steps)
            rates = np.array([_ADAPTING_RATE * rate, rate / 2], np.float32)
        if taken < settings.steps or not (self._real and self._idle):
            # Without the adapters, this is one compiled program whether or not they are to follow.
            alone = state._replace(adapters=None, adapter_moments=self._no_moments)
            alone, terms = _step(alone, pairs, None, rates, features=False, style=False)
            return alone._replace(adapters=state.adapters, adapter_moments=state.adapter_moments), self._idle | terms
        real = _stacked([self._real.draw(random) for _ in range(batch // 2)])
        return _step(state, pairs, real, rates, features=settings.adapt_features, style=settings.transfer_style)

    _no_moments = optax.ScaleByAdamState(np.int32(0), None, None)  # type: ignore[arg-type]


def _schedule(taken: int, steps: int) -> float:
    """The share of the learning rate: it rises, holds, and falls over the second half."""
    return min((taken + 1) / _WARMING_STEPS, 1) * min(2.02 - 2 * taken / steps, 1)


def _stacked(items: Sequence[Tree]) -> Tree:
    batch: Tree = jax.tree.map(lambda *parts: np.stack(parts), *items)
    return batch
