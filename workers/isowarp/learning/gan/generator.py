"""The generator: from coarse to fine, a U-Net looks at what still differs and predicts a momentum.

Each pass warps the moving image by the velocity so far, so that a small network can follow a large deformation.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from isowarp.kernels.device import compiled
from isowarp.kernels.differences import pool
from isowarp.kernels.filtering import resize, smooth
from isowarp.learning.gan.blocks import Floor, Mix, Stencil, activated, halved
from isowarp.learning.gan.design import Design
from isowarp.registration.diffeomorphisms import Metric, flow, scale_cosines
from isowarp.registration.equations import Equations, Field, cost, linearise, warp
from isowarp.registration.fields import limit
from isowarp.registration.pyramid import Level
from isowarp.registration.similarity import DataTerm

_WINDOWS_NODES = (0.7, 2.0)
"""The widths over which the local optical flow is solved."""
_HINTS = len(_WINDOWS_NODES) + 2
_SCALARS = 5


class Sight(NamedTuple):
    """What the images look like under a deformation."""

    equations: Equations
    scalars: Array
    """On the nodes: the weight, the data term's cost, both images and their product."""
    warped: Array
    weight: Array

    @property
    def mismatch(self) -> Array:
        """The data term."""
        return self.scalars[1].mean()


class Guess(NamedTuple):
    velocity: Field
    change: Field
    """What the last pass added to it."""
    field: Field


class Stage(NamedTuple):
    """One level, and LDDMM's energy on it as the engine's optimiser has it."""

    level: Level
    kernel_mm: float
    smoothness: float

    def metric(self, nodes: Sequence[int]) -> Metric:
        return Metric(self.level.node_spacing_mm(nodes), self.kernel_mm)

    def stiffness(self, nodes: Sequence[int]) -> Array:
        """The eigenvalues of L, times its weight."""
        return self.smoothness / self.kernel_mm**2 * self.metric(nodes).spectrum(nodes)


class UNet(NamedTuple):
    entry: Mix
    pass_biases: Array
    floors: list[Floor]
    rises: list[Mix]
    stencils: list[Stencil]
    head: Mix
    log_masses: Array
    """For each pass: the smaller, the more K smooths."""

    @classmethod
    def drawn(cls, design: Design, passes: int, generator: np.random.Generator) -> Self:
        widths, depth, dimensions = design.size.widths, design.size.depth, design.dimensions
        return cls(
            Mix.drawn(3 * _HINTS + _SCALARS + 3, widths[0], generator),
            jax.device_put(np.zeros((passes, widths[0], 1, 1, 1), np.float32)),
            [Floor.drawn(above, width, depth, dimensions, generator) for above, width in pairwise(widths)],
            [Mix.drawn(width, above, generator, gain=0.7) for above, width in pairwise(widths)],
            [Stencil.drawn(widths[0], dimensions, generator) for _ in range(depth)],
            Mix.drawn(widths[0], _HINTS + 3, generator, gain=0),  # so an untrained network moves nothing
            jax.device_put(np.zeros(passes, np.float32)),
        )

    def __call__(self, features: Array, number: Array | int) -> Array:
        skips = [activated(self.entry(features) + self.pass_biases[number])]
        for floor in self.floors:
            skips.append(floor(skips[-1]))
        values = skips.pop()
        for rise, skip in zip(self.rises[::-1], skips[::-1], strict=True):
            values = activated(skip + resize(rise(values), skip.shape[1:]))
        for stencil in self.stencils:
            values = stencil(values)
        return self.head(values)


Generator = list[UNet]
"""One network for each level, from coarse to fine."""


def untrained(design: Design, generator: np.random.Generator) -> Generator:
    return [UNet.drawn(design, design.passes_at(coarseness), generator) for coarseness in design.coarsenesses]


def stages_of(design: Design, levels: Sequence[Level]) -> Iterator[Stage]:
    for level, coarseness in zip(levels, design.coarsenesses, strict=True):
        yield Stage(level, design.kernel_mm * coarseness, float(design.settings.smoothness))


def predict(generator: Generator, design: Design, levels: Sequence[Level]) -> Guess:
    guess = None
    for network, stage in zip(generator, stages_of(design, levels), strict=True):
        guess = carried(guess, stage.level)
        for number in range(len(network.log_masses)):
            features = look(stage.level, guess)[1]
            guess = advance(network, stage, features, guess, number, stationary=design.stationary)
    assert guess is not None  # noqa: S101
    return guess


def carried(guess: Guess | None, level: Level) -> Guess:
    """The guess of the level before, on this one's nodes."""
    nodes = halved(level.fixed_weight.shape)
    return _resized(guess, nodes=nodes) if guess else Guess(*[jax.device_put(np.zeros((3, *nodes), np.float32))] * 3)


@compiled
def _resized(guess: Guess, *, nodes: tuple[int, ...]) -> Guess:
    return Guess(*resize(jnp.stack(guess), nodes, cubic=True))


@compiled
def look(level: Level, guess: Guess) -> tuple[Sight, Array]:
    """What the guess leaves unmatched, and the network's input: first `_HINTS` fields in voxels, then scalars."""
    nodes, scale_mm = guess.field.shape[1:], level.scale_mm
    warped, weight = warp(level, guess.field)
    equations = lax.optimization_barrier(linearise(level, DataTerm("correlation"), warped, weight, nodes))
    ours, theirs = level.fixed[0], warped[0]
    weighted = (weight, cost(level, warped, weight), weight * ours, weight * theirs, weight * ours * theirs)
    scalars = jnp.stack([pool(each, nodes) for each in weighted])
    in_voxels = jnp.stack([*(each * scale_mm**2 for each in equations[0]), *(each * scale_mm for each in equations[1])])
    hints = [_local_flow(smooth(in_voxels, [width] * 3)) for width in _WINDOWS_NODES]
    hints += [guess.change / scale_mm, (smooth(guess.velocity, [1.5] * 3) - guess.velocity) / scale_mm]
    features = jnp.concatenate([*hints, jnp.sqrt(in_voxels[:3]), scalars / jnp.sqrt(1 + scalars**2 / 4)])
    return Sight(equations, scalars, warped, weight), features


def _local_flow(equations: Array) -> Field:
    """Lucas and Kanade's step, from the six curvatures and three slopes at each node."""
    equations = lax.optimization_barrier(equations)
    damping = 0.003 + 0.05 * (equations[0] + equations[1] + equations[2])
    a, b, c = (equations[k] + damping for k in range(3))
    d, e, f, *slope = equations[3:]
    adjugate = [
        (b * c - f * f, e * f - d * c, d * f - b * e),
        (e * f - d * c, a * c - e * e, d * e - a * f),
        (d * f - b * e, d * e - a * f, a * b - d * d),
    ]
    determinant = a * adjugate[0][0] + d * adjugate[0][1] + e * adjugate[0][2]
    step = jnp.stack([row[0] * slope[0] + row[1] * slope[1] + row[2] * slope[2] for row in adjugate])
    return limit(lax.optimization_barrier(-step / determinant), 2.0)


def next_velocity(network: UNet, stage: Stage, features: Array, velocity: Field, number: Array | int) -> Field:
    """The network weighs the hints and adds a vector of its own. That is a momentum, which K makes smooth."""
    nodes, scale_mm = velocity.shape[1:], stage.level.scale_mm
    said = lax.optimization_barrier(network(features, number))
    push = 0.3 * said[_HINTS:] + sum(said[k] * features[3 * k : 3 * k + 3] for k in range(_HINTS))
    in_plane = np.greater(nodes, 1).astype(np.float32)[:, None, None, None]
    momentum = velocity + scale_mm * in_plane * limit(push, 4.0)
    mass = 0.1 * jnp.exp(3 * network.log_masses[number]) / scale_mm**2
    return scale_cosines(momentum, mass / (mass + stage.stiffness(nodes)))


@compiled
def advance(network: UNet, stage: Stage, features: Array, guess: Guess, number: int, *, stationary: bool) -> Guess:
    velocity = lax.optimization_barrier(next_velocity(network, stage, features, guess.velocity, number))
    field = flow(velocity, stage.metric(velocity.shape[1:]), stationary=stationary)
    return Guess(velocity, velocity - guess.velocity, field)
