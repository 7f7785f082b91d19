"""LDDMM: the data term plus ½⟨Lv, v⟩, over a stationary velocity or over the initial velocity of a geodesic."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from isowarp.kernels.device import compiled
from isowarp.kernels.filtering import separable
from isowarp.kernels.layers import Layer
from isowarp.registration.conjugate import DAMPING, step_in_basis
from isowarp.registration.diffeomorphisms import Metric, along_paths, cosines, flow
from isowarp.registration.equations import Equations, Field, equations_at
from isowarp.registration.fields import limit
from isowarp.registration.problem import Problem
from isowarp.registration.pyramid import Level
from isowarp.registration.schedule import Stage, coarse_to_fine
from isowarp.registration.similarity import DataTerm
from isowarp.settings import StationaryLddmm
from isowarp.settings.named import Diffeomorphic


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

    def advance(_: Array, velocity: Field) -> Field:
        equations = equations_at(level, term, flow(velocity, metric, stationary=stationary))
        if stationary:  # a point feels this velocity all along its path, so its pull is spread along the path too
            spread = along_paths(jnp.stack([*equations.curvature, *equations.slope]), velocity, metric.spacing_mm)
            equations = Equations(tuple(spread[:6]), tuple(spread[6:]))
        diagonal = stiffness + jnp.stack(equations.curvature[:3]).mean()
        coefficients = separable(velocity, [matrix.T for matrix in basis])
        damping = DAMPING / level.scale_mm**2
        step = step_in_basis(equations, basis, coefficients, lambda c: stiffness * c, damping, diagonal, rounds=6)
        return velocity + limit(separable(step, basis), level.scale_mm)

    result: Field = lax.fori_loop(0, steps, advance, velocity)
    return result
