"""Training the networks and their state-space prior together, on the evidence lower bound."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float

from isowarp.geometry import Voxels
from isowarp.geometry.cine import Cine, Seconds
from isowarp.kernels.device import compiled
from isowarp.kernels.filtering import resize
from isowarp.learning.pacing import at_rest, rate_share
from isowarp.motion.dynamics import Window, log_likelihood
from isowarp.motion.encoder import Brightness, principal_axes
from isowarp.motion.forecaster import usual_period_s
from isowarp.motion.network import SIZES, Network, Size, flowed, untrained
from isowarp.motion.nodes import warp
from isowarp.settings.motion import MotionTraining

PIXEL_SIGMA = 0.035
_OPTIMISER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


class Clips(NamedTuple):
    references: Float[Array, "*clip 1 row column"]
    frames: Float[Array, "*clip time 1 row column"]
    steps: Float[Array, "*clip time"]
    """In radians of the cine's own cycle, so that hearts and lungs can share a prior."""
    noise: Float[Array, "*clip time latent"]


class State(NamedTuple):
    network: Network
    moments: optax.OptState
    taken: Array


def prepared(frames: Voxels, brightness: Brightness, size: Size) -> Voxels:
    """Frames as the network sees them. Each slice is a sequence of its own."""
    return np.clip(resize(brightness.scaled(frames), (frames.shape[-3], size.pixels, size.pixels)), 0, 1.5)


def loss_terms(network: Network, clip: Clips) -> dict[str, Array]:
    """The negative bound, for each pixel, up to a constant.

    The paper writes the prior's part with the smoother, as log p(x, z) − log p(z | x). That is log p(x), which one pass
    of the filter gives exactly.
    """
    skips = network.skips(clip.references)
    mean, root = jax.vmap(network.encode, (None, 0))(clip.references, clip.frames)
    latents = mean + jnp.einsum("tij,tj->ti", root, clip.noise)
    moved = jax.vmap(lambda x: warp(clip.references, flowed(network.velocity(x, skips)), jnp.ones(3)))(latents)
    window = Window(clip.steps, latents, jnp.ones(len(latents), bool), jnp.zeros(len(latents)))
    return {
        "images": jnp.mean((moved - clip.frames) ** 2) / (2 * PIXEL_SIGMA**2),
        "prior": -log_likelihood(network.dynamics, network.dynamics.at_large(), window) / clip.frames.size,
        "entropy": -jnp.log(jnp.diagonal(root, axis1=1, axis2=2)).sum() / clip.frames.size,
    }


@compiled
def _step(state: State, clips: Clips, peak: float, steps: int) -> tuple[State, dict[str, Array]]:
    def loss(network: Network) -> tuple[Array, dict[str, Array]]:
        terms = jax.tree.map(jnp.mean, jax.vmap(loss_terms, (None, 0))(network, clips))
        return terms["images"] + terms["prior"] + terms["entropy"], terms

    slopes, terms = jax.grad(loss, has_aux=True)(state.network)
    direction, moments = _OPTIMISER.update(slopes, state.moments)
    rate = peak * rate_share(state.taken, steps, warming_steps=30)
    network = jax.tree.map(lambda value, change: value - rate * change, state.network, direction)
    return State(network, moments, state.taken + 1), terms


def first_state(settings: MotionTraining) -> State:
    network = untrained(SIZES[settings.size], settings.seed)
    return State(network, at_rest(_OPTIMISER, network), jnp.asarray(np.int32(0)))


class Lessons:
    """Draws batches of clips, flipped, turned and shifted, and takes a step on each."""

    def __init__(self, cines: Sequence[Cine], settings: MotionTraining) -> None:
        self._settings, self._size = settings, SIZES[settings.size]
        self._sequences: list[tuple[Voxels, Seconds]] = []
        for cine in cines:
            frames = prepared(cine.frames, Brightness.of(cine.frames[0]), self._size)
            rows = frames.reshape(len(cine), -1)[:600]
            period_s = usual_period_s(cine.times_s[:600], principal_axes(rows - rows.mean(0), 1)[0][:, 0])
            self._sequences += [(each, 2 * np.pi * cine.times_s / period_s) for each in frames.swapaxes(0, 1)]

    def __call__(self, state: State, generator: np.random.Generator) -> tuple[State, Mapping[str, Any]]:
        columns = zip(*(self.clip(generator) for _ in range(self._size.clips)), strict=True)
        clips = Clips._make(np.array(column, np.float32) for column in columns)
        return _step(state, clips, self._settings.learning_rate, self._settings.steps)

    def clip(self, generator: np.random.Generator) -> tuple[Any, ...]:
        frames, radians = self._sequences[generator.integers(len(self._sequences))]
        count, pixels = self._size.frames, self._size.pixels
        span = min(len(frames), 3 * count)
        chosen = generator.integers(len(frames) - span + 1) + np.sort(generator.choice(span, count, span < count))
        images = np.rot90(frames[[generator.integers(len(frames)), *chosen]], int(generator.integers(4)), (1, 2))
        images = images[:, :: generator.choice([1, -1])] * generator.uniform(0.8, 1.2)
        top, left = generator.integers(pixels // 4 + 1, size=2)
        images = np.pad(images, [(0, 0), *[(pixels // 8,) * 2] * 2], "reflect")[:, top:, left:][:, :pixels, :pixels]
        steps = np.diff(radians[chosen], prepend=radians[chosen[0]])
        return images[:1], images[1:, None], steps, generator.normal(size=(count, self._size.latents))
