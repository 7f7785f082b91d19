"""Both networks' losses on one pair, and their gradients.

The generator's loss is LDDMM's energy after every pass, plus the adversarial term after the last. Its gradient reaches
the velocity as in the engine's optimiser: along the paths of a stationary flow, and unchanged for a geodesic, which is
right to first order in the deformation. That stores no trajectory and transposes no gather.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from isowarp.kernels.device import compiled
from isowarp.kernels.differences import gradient
from isowarp.learning.gan.design import Design
from isowarp.learning.gan.discriminator import Discriminator, adversarial_loss, cells, discriminator_loss
from isowarp.learning.gan.generator import (
    Generator,
    Guess,
    Sight,
    Stage,
    UNet,
    advance,
    carried,
    look,
    next_velocity,
    stages_of,
)
from isowarp.registration.diffeomorphisms import along_paths, scale_cosines
from isowarp.registration.equations import Field, warp
from isowarp.registration.pyramid import Level


class Networks(NamedTuple):
    generator: Generator
    discriminator: Discriminator | None


class Slopes(NamedTuple):
    passes: list[list[UNet]]
    """For each level, the gradient from each of its passes."""
    discriminator: Discriminator | None


def gradients(networks: Networks, design: Design, levels: Sequence[Level]) -> tuple[Slopes, dict[str, Array]]:
    """Also gives each term of the loss at the end of the finest level."""
    passes: list[list[UNet]] = []
    terms: dict[str, Array] = {}
    guess, critique = None, None
    for network, stage in zip(networks.generator, stages_of(design, levels), strict=True):
        guess, count = carried(guess, stage.level), len(network.log_masses)
        features = look(stage.level, guess)[1]
        passes.append([])
        for number in range(count):
            before, seen = guess, features
            guess = advance(network, stage, seen, before, number, stationary=design.stationary)
            sight, features = look(stage.level, guess)
            pull = sight.equations.slope
            if networks.discriminator and stage.level is levels[-1] and number == count - 1:
                weight = float(design.settings.adversarial)
                pull, critique, terms = contest(networks.discriminator, stage.level, sight, weight)
            slopes, energy = _learn(network, stage, seen, before, guess, number, pull, stationary=design.stationary)
            passes[-1].append(slopes)
    return Slopes(passes, critique), {"images": _mismatch(sight), "velocity": energy, **terms}


@compiled
def _mismatch(sight: Sight) -> Array:
    return sight.mismatch


@compiled
def contest(
    discriminator: Discriminator, level: Level, sight: Sight, weight: float
) -> tuple[tuple[Array, ...], Discriminator, dict[str, Array]]:
    """The pull of the images and of the adversarial term together, the discriminator's gradient, and both losses."""
    images = (warp(level, None)[0], sight.warped, level.fixed)
    source, warped, target = lax.optimization_barrier([cells(sight.weight * image[0]) for image in images])
    fooled, by_voxel = jax.value_and_grad(adversarial_loss, 1)(discriminator, warped, target)
    caught, critique = jax.value_and_grad(discriminator_loss)(discriminator, source, warped, target)
    slopes = lax.optimization_barrier([sight.weight * slope for slope in gradient(sight.warped[0], level.spacing_mm)])
    # The energy is a mean over the nodes, and its pull is given for each one.
    pull = [weight * warped[0].size * (by_voxel * cells(slope)).sum(0) for slope in slopes]
    both = tuple(ours + theirs for ours, theirs in zip(pull, sight.equations.slope, strict=True))
    return both, critique, {"adversarial": fooled, "discriminator": caught}


def velocity_gradient(stage: Stage, velocity: Field, pull: Field, *, stationary: bool) -> tuple[Field, Array]:
    """The loss's gradient for each node, from the images' pull there; and ½⟨Lv, v⟩ with its weight."""
    nodes = velocity.shape[1:]
    if stationary:
        pull = along_paths(pull, velocity, stage.metric(nodes).spacing_mm)
    momentum = scale_cosines(velocity, stage.stiffness(nodes))
    return pull + momentum, (momentum * velocity).sum(0).mean() / 2


@compiled
def _learn(
    network: UNet,
    stage: Stage,
    features: Array,
    before: Guess,
    after: Guess,
    number: int,
    pull: tuple[Array, ...],
    *,
    stationary: bool,
) -> tuple[UNet, Array]:
    """Each pass answers only for the energy that it leaves, so nothing is differentiated through the one before."""
    slope, energy = velocity_gradient(stage, after.velocity, jnp.stack(pull), stationary=stationary)
    backward = jax.vjp(lambda each: next_velocity(each, stage, features, before.velocity, number), network)[1]
    return backward(lax.optimization_barrier(slope / slope[0].size))[0], energy
