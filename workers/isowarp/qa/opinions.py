"""Second opinions: four registrations of one pair, made so that they fail in different ways."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from isowarp.geometry import Grid, Image, Matrix, Transform
from isowarp.kernels.device import compiled, cores_for_jax, on_compilation
from isowarp.kernels.filtering import smooth
from isowarp.kernels.layers import Layer
from isowarp.kernels.sampling import displaced_indices, sample, transformed
from isowarp.progress import Progress, between
from isowarp.qa.consensus import Consensus, pool_opinions
from isowarp.qa.orientation import UNBEATABLE_STRENGTH, Placement, place
from isowarp.registration.alignment import CLEAR_STRENGTH, Start
from isowarp.registration.equations import Field
from isowarp.registration.flow import flow
from isowarp.registration.inputs import check_pair
from isowarp.registration.memory import check_memory
from isowarp.registration.methods.deformable import NOISE, deform
from isowarp.registration.problem import Problem
from isowarp.registration.pyramid import Pair
from isowarp.registration.regulariser import Stiffness
from isowarp.registration.report import Report
from isowarp.registration.similarity import DataTerm, build_level
from isowarp.settings import Deformable

SCATTERED_MM = 2.5
_STEPS = 4
_INVERSION_STEPS = 8


@dataclass(frozen=True, eq=False)
class Opinions:
    """What is known about a pair, whichever transform is then judged."""

    fixed: Grid
    moving: Grid
    consensus: Consensus
    fixed_to_moving: Matrix
    """The rigid stage that follows the consensus's field."""
    start: Start
    turned: bool
    """Whether the images matched only in another orientation or place than the engine finds."""

    @property
    def weak(self) -> bool:
        return self.start.strength < CLEAR_STRENGTH


@dataclass(frozen=True, eq=False)
class _Remembering(Problem):
    """Keeps its pyramid for the opinions that follow."""

    pairs: list[Pair] = field(default_factory=list)

    def pyramid(self, scales_mm: Sequence[float], *, tight: bool = False) -> list[Pair]:
        made = super().pyramid(scales_mm, tight=tight)
        self.pairs.extend(made)
        return made


def consult(
    fixed: Image,
    moving: Image,
    hint: Transform | None = None,
    *,
    different_patients: bool = False,
    progress: Progress | None = None,
) -> Opinions:
    """Register the whole body four ways, and pool the results.

    `hint` is used only where the images match weakly: its rigid part is then one more place to start from.

    Raises:
        InputError: for whatever `register` refuses.
    """
    check_pair(fixed, moving, different_patients=different_patients)
    check_memory(fixed.grid, moving.grid, channels=6)
    report = Report(progress)
    with cores_for_jax(), on_compilation(report.compiling):
        report.advance(0, "Aligning for second opinions")
        placed = place(fixed, moving, hint)
        consensus = _consensus(placed, report)
        # A body's outline alone can match clearly the wrong way round, but then the opinions scatter.
        if CLEAR_STRENGTH <= placed.start.strength < UNBEATABLE_STRENGTH and consensus.typical_doubt_mm > SCATTERED_MM:
            report.advance(0.9, "Trying other orientations")
            if not placed.turned and (again := place(fixed, moving, hint, enough=UNBEATABLE_STRENGTH)).turned:
                placed, consensus = again, _consensus(again, Report(between(report.advance, 0.95, 0.95)))
    matrix = placed.turned_to_moving @ placed.start.alignment.fixed_to_moving
    return Opinions(fixed.grid, moving.grid, consensus, matrix, placed.start, placed.turned)


def _consensus(placed: Placement, report: Report) -> Consensus:
    kind, matrix, agreement = (
        placed.start.kind,
        placed.start.alignment.fixed_to_moving,
        placed.start.alignment.agreement,
    )
    report.advance(0.15, "Second opinion 1 of 4: forwards")
    problem = _Remembering(placed.fixed, placed.moving, matrix, kind, None, Report(), agreement, kind)
    forwards = deform(problem, Deformable())
    nodes, coarse, finest = forwards.grid, problem.pairs[2], problem.pairs[-1]

    # Its own search, regulariser and edge of the scan all act on the other image's anatomy.
    report.advance(0.4, "Second opinion 2 of 4: backwards")
    moving_to_fixed = np.asarray(np.linalg.inv(matrix), np.float64)
    reverse = Problem(placed.moving, placed.fixed, moving_to_fixed, kind, None, Report(), agreement, kind)
    backwards = _inverse(deform(reverse, Deformable()), matrix, forwards)
    middle = Layer((forwards.values + np.asarray(backwards)) / 2, nodes)

    # The other two keep the large motion that was found, and look for the detail anew.
    report.advance(0.65, "Second opinion 3 of 4: another measure of likeness")
    other_term = DataTerm("mind" if kind == "correlation" else "mutual_information", noise=NOISE)
    coarse_nodes = coarse.node_grid()
    blurred = smooth(middle.on(coarse_nodes).values, 2 * coarse.scale_mm / np.array(coarse_nodes.spacing))
    stiff = Stiffness(0.3 if kind == "correlation" else 1.0, 0.12, 0.5)
    other = flow(
        build_level(coarse, other_term), other_term, jnp.asarray(blurred), stiff, 1.5 * coarse.scale_mm, _STEPS
    )

    report.advance(0.8, "Second opinion 4 of 4: a supple field")
    window_mm = 2 * coarse.scale_mm
    term = DataTerm(kind, 0.5 * window_mm / finest.scale_mm, NOISE, broad_share=0.0 if kind == "correlation" else None)
    level = build_level(finest, term)
    # Smooth steps with almost no pull on the whole field show what the default's stiffness held back.
    slack = Stiffness(0.03 if kind == "correlation" else 0.3, 10.0, 1.0)
    supple = flow(level, term, jnp.asarray(middle.values), slack, 1.5 * finest.scale_mm, _STEPS)

    fields = [forwards.values, backwards, Layer(np.asarray(other), coarse_nodes).on(nodes).values, supple]
    return pool_opinions([jnp.asarray(f) for f in fields], nodes, level, window_mm, kind)


def _inverse(backwards: Layer, fixed_to_moving: Matrix, near: Layer) -> Field:
    """A backward field as a forward one, on the nodes of a forward field that lies near it."""
    ours, theirs = near.grid, backwards.grid
    index_matrix = theirs.patient_to_index @ fixed_to_moving @ ours.index_to_patient
    their_axes_to_ours = np.array(ours.direction) @ fixed_to_moving[:3, :3].T @ np.transpose(theirs.direction)
    arrays = (backwards.values, near.values, index_matrix, their_axes_to_ours, ours.spacing)
    return _invert(*(jnp.asarray(np.asarray(array, np.float32)) for array in arrays))


@compiled
def _invert(backwards: Field, start: Field, index_matrix: Array, their_axes_to_ours: Array, spacing_mm: Array) -> Field:
    """Damped fixed-point steps. Where organs slide they do not settle, which then counts as disagreement."""

    def improve(_: Array, field: Field) -> Field:
        landed = transformed(index_matrix, displaced_indices(field, spacing_mm))
        back = lax.optimization_barrier(sample(backwards, lax.optimization_barrier(landed)))
        return field - 0.7 * (field + jnp.stack(transformed(their_axes_to_ours, back)))

    result: Field = lax.fori_loop(0, _INVERSION_STEPS, improve, start)
    return result
