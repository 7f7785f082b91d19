"""LDDMM: the data term plus ½⟨Lv, v⟩, over a stationary velocity or over the initial velocity of a geodesic."""

from typing import cast

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from isowarp.kernels.device import compiled
from isowarp.kernels.filtering import separable
from isowarp.kernels.layers import Layer
from isowarp.registration.conjugate import DAMPING, step_in_basis
from isowarp.registration.diffeomorphisms import Metric, along_paths, cosines, flow
from isowarp.registration.equations import Equations, Field, cost, equations_at, warp
from isowarp.registration.fields import limit
from isowarp.registration.problem import Problem
from isowarp.registration.pyramid import Level
from isowarp.registration.schedule import Stage, coarse_to_fine
from isowarp.registration.similarity import DataTerm
from isowarp.settings import StationaryLddmm
from isowarp.settings.named import Diffeomorphic

RUNAWAY = 1.1
"""A shot's step is right only to first order in the deformation, and a large one can lead uphill. Once the energy is
this many times its least, the optimiser goes back there, and on with shorter steps."""


def deform(problem: Problem, settings: Diffeomorphic, start: Layer | None = None) -> Layer:
    """`start` is a velocity to go on from."""
    return flowed(find_velocity(problem, settings, start), settings)


def flowed(velocity: Layer, settings: Diffeomorphic) -> Layer:
    metric = Metric(jnp.asarray(np.array(velocity.grid.spacing, np.float32)), float(settings.kernel_mm))
    field = _compiled_flow(jnp.asarray(velocity.values), metric, stationary=isinstance(settings, StationaryLddmm))
    return Layer(np.asarray(field), velocity.grid)


def find_velocity(problem: Problem, settings: Diffeomorphic, start: Layer | None = None) -> Layer:
    term, stationary = DataTerm(problem.kind), isinstance(settings, StationaryLddmm)

    def improve(stage: Stage, velocity: Field) -> Field:
        kernel_mm = settings.kernel_mm * stage.coarseness
        weight = settings.smoothness / kernel_mm**2
        return _match(stage.level, term, velocity, kernel_mm, weight, stage.steps, stationary=stationary)

    return coarse_to_fine(problem, settings, term, improve, start=start)


_compiled_flow = compiled(flow)


@compiled
def _match(
    level: Level, term: DataTerm, velocity: Field, kernel_mm: float, weight: float, steps: int, *, stationary: bool
) -> Field:
    """Gauss-Newton on the velocity's cosines. At rest, a geodesic's initial momentum balances the data term's pull."""
    nodes = velocity.shape[1:]
    metric = Metric(level.node_spacing_mm(nodes), kernel_mm)
    basis, stiffness = cosines(nodes), weight * metric.spectrum(nodes)

    def step_from(velocity: Field) -> tuple[Field, Array]:
        """The step, and the energy before it."""
        field = flow(velocity, metric, stationary=stationary)
        equations = equations_at(level, term, field)
        if stationary:  # a point feels this velocity all along its path, so its pull is spread along the path too
            spread = along_paths(jnp.stack([*equations.curvature, *equations.slope]), velocity, metric.spacing_mm)
            equations = Equations(tuple(spread[:6]), tuple(spread[6:]))
        diagonal = stiffness + jnp.stack(equations.curvature[:3]).mean()
        coefficients = separable(velocity, [matrix.T for matrix in basis])
        damping = DAMPING / level.scale_mm**2
        step = step_in_basis(equations, basis, coefficients, lambda c: stiffness * c, damping, diagonal, rounds=6)
        energy = cost(level, *warp(level, field)).mean() + (stiffness * coefficients**2).sum(0).mean() / 2
        return limit(separable(step, basis), level.scale_mm), energy

    def guarded(_: Array, state: tuple[Field, Field, Array, Array]) -> tuple[Field, Field, Array, Array]:
        velocity, best, least, gain = state
        step, energy = step_from(velocity)
        best, least = jnp.where(energy < least, velocity, best), jnp.fmin(energy, least)
        sound = energy <= RUNAWAY * least
        return jnp.where(sound, velocity + gain * step, best), best, least, jnp.where(sound, gain, gain / 2)

    # Landmarks and mutual information have a pull, but no cost to watch.
    if stationary or level.anchors is not None or term.kind == "mutual_information":
        return cast(Field, lax.fori_loop(0, steps, lambda _, v: v + step_from(v)[0], velocity))
    return cast(Field, lax.fori_loop(0, steps, guarded, (velocity, velocity, jnp.float32(np.inf), jnp.float32(1)))[0])
