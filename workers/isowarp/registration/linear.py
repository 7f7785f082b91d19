"""Rigid and affine registration: Gauss-Newton on the same equations that drive the deformable methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from isowarp.geometry import Grid, Landmarks, Matrix, Points, Shape, apply_matrix
from isowarp.kernels.device import compiled
from isowarp.kernels.differences import gradient, pool
from isowarp.kernels.filtering import separable
from isowarp.registration.equations import SYMMETRIC, agreement, linearise, robust_weight, warp
from isowarp.registration.pyramid import Level, Pair, build_pyramid
from isowarp.registration.scan import Scan
from isowarp.registration.similarity import DataTerm, build_level, on_device

MARGIN_MM = 16.0
MOST_STEPS = 30
LEAST_GAIN, MOST_GAIN = 0.3, 8.0


@dataclass(frozen=True)
class Alignment:
    fixed_to_moving: Matrix
    agreement: float
    """The correlation of the data term's channels where the images overlap."""
    overlap: float
    """The share of the fixed anatomy that lies in the moving scan."""

    @property
    def merit(self) -> float:
        """For choosing among candidates: a match counts for more the more anatomy it covers."""
        return float(self.agreement * self.overlap**0.5)


def linear_levels(
    fixed: Scan, moving: Scan, start: Matrix, term: DataTerm, sides: Sequence[int]
) -> list[tuple[Pair, Level]]:
    """Levels of side³ voxels, whatever the anatomy's proportions, so that all patients share these programs."""
    axes = np.array(fixed.grid.shape) > 1
    span_mm = np.ptp(fixed.grid.to_index(fixed.focus_corners()), axis=0) * fixed.grid.spacing
    span_mm = np.minimum(span_mm, moving.grid.extent_mm)
    sizes = [side if axes.all() else 2 * side for side in sides]
    finest_mm = float(np.min(np.array(fixed.grid.spacing)[axes]))
    scales = [max(float(np.exp(np.log(span_mm[axes]).mean())) / size, finest_mm) for size in sizes]
    shapes: list[Shape] = [(size if axes[0] else 1, size if axes[1] else 1, size if axes[2] else 1) for size in sizes]
    pairs = build_pyramid(fixed, moving, start, scales, margin_mm=MARGIN_MM, shapes=shapes)
    return [(pair, build_level(pair, term)) for pair in pairs]


def refine(
    pair: Pair,
    level: Level,
    term: DataTerm,
    start: Matrix,
    *,
    affine: bool,
    landmarks: Landmarks | None = None,
    settled_voxels: float = 0.01,
) -> Alignment:
    """Improve a linear transform on one level until its steps are shorter than `settled_voxels`."""
    basis, to_local = _basis(pair.grid, affine=affine), _to_local(pair.grid)
    corners = apply_matrix(to_local, pair.grid.corners)
    reach = basis.T @ np.kron(np.eye(3), np.diag([*(pair.grid.extent_mm**2 / 12), 1])) @ basis
    from_local, matrix, term = np.linalg.inv(to_local), start, on_device(term)
    taken = before = np.zeros(basis.shape[1])
    for _ in range(MOST_STEPS):
        sums = np.asarray(_moments(level._replace(fixed_to_moving_index=pair.index_matrix(matrix)), term))
        (score, overlap), (curvature, slope) = sums[:2], _assemble(sums[2:].astype(np.float64).reshape(9, 3, 3, 3))
        if landmarks is not None:
            curvature, slope = _add_landmarks(curvature, slope, landmarks, matrix, to_local)
        reduced = basis.T @ curvature @ basis
        # Damping keeps directions that the images say nothing about, such as along a cylinder, where they are.
        damping = 1e-3 * np.trace(curvature[3::4, 3::4]) + 1e-9
        wanted = -np.linalg.solve(reduced + damping * reach, basis.T @ slope)
        # Plain steps fall short in noise and overshoot on sharp edges. The last shows by how much (Barzilai-Borwein).
        moved, closed = float(taken @ reach @ taken), float(taken @ reach @ (before - wanted))
        gain = max(moved / max(closed, moved / MOST_GAIN), LEAST_GAIN) if moved else 1.5
        step = np.zeros((4, 4))
        step[:3] = gain * (basis @ wanted).reshape(3, 4)
        moved_voxels = np.linalg.norm(apply_matrix(step, corners), axis=1).max() / pair.scale_mm
        excess = max(moved_voxels / 2, 1)
        matrix = matrix @ from_local @ _cayley(step / excess) @ to_local
        taken, before = gain * wanted / excess, wanted
        if moved_voxels < settled_voxels:
            break
    return Alignment(matrix, float(score), float(overlap))


@compiled
def _moments(level: Level, term: DataTerm) -> Array:
    """The agreement, the overlap, and the equations summed against zⁱ yʲ xᵏ up to second order, in one transfer.

    Those sums are all that a linear transform needs.
    """
    warped, weight = warp(level, None)
    nodes = [max(size // 2, 1) for size in weight.shape]
    lines = [(jnp.arange(n) - (n - 1) / 2) * mm for n, mm in zip(nodes, level.node_spacing_mm(nodes), strict=True)]
    powers = [jnp.stack([line**0, line, line**2]) for line in lines]
    equations = linearise(level, term, warped, weight, nodes)
    slope = equations.slope
    if term.kind in ("correlation", "mind"):
        # Squared differences also fall when stretching merely flattens one image, which over a whole volume adds up
        # to a false scale. The slope of the plain product has no such bias.
        ours, theirs = gradient(level.fixed, level.spacing_mm), gradient(warped, level.spacing_mm)
        robust = lax.optimization_barrier(robust_weight(weight, list(warped - level.fixed)))
        products = [
            robust * reduce(jnp.add, warped * f - level.fixed * w) / 2 for f, w in zip(ours, theirs, strict=True)
        ]
        slope = tuple(pool(p, equations.slope[0].shape) for p in lax.optimization_barrier(products))
    moments = separable(jnp.stack([*equations.curvature, *slope]), powers)
    overlap = weight.sum() / (level.fixed_weight.sum() + 1e-6)
    return jnp.hstack([agreement(level, warped, weight), overlap, moments.ravel()])


def _assemble(moments: Matrix) -> tuple[Matrix, Points]:
    """The 12×12 system for the entries of a 3×4 matrix that turns (z, y, x, 1) into a step."""
    exponents = np.eye(4, 3, dtype=int)
    sums = exponents[:, None] + exponents
    curvature = np.empty((3, 4, 3, 4))
    for entry, (a, b) in enumerate(SYMMETRIC):
        curvature[a, :, b] = curvature[b, :, a] = moments[entry, sums[..., 0], sums[..., 1], sums[..., 2]]
    return curvature.reshape(12, 12), moments[6:, exponents[:, 0], exponents[:, 1], exponents[:, 2]].ravel()


def _add_landmarks(
    curvature: Matrix, slope: Points, landmarks: Landmarks, matrix: Matrix, to_local: Matrix
) -> tuple[Matrix, Points]:
    """Together the pairs weigh ten times as much as the images: a person places them where the images mislead."""
    points = apply_matrix(to_local, landmarks.fixed_mm)
    misses = points - apply_matrix(to_local @ np.linalg.inv(matrix), landmarks.moving_mm)
    rows = np.c_[points, np.ones(len(points))]
    weight = (10 * np.trace(curvature[3::4, 3::4]) / 3 + 1e-6) / len(points)
    return curvature + weight * np.kron(np.eye(3), rows.T @ rows), slope + weight * (misses.T @ rows).ravel()


def _cayley(step: Matrix) -> Matrix:
    """The transform of a small step. A skew-symmetric step gives an exact rotation."""
    return np.asarray(np.linalg.solve(np.eye(4) - step / 2, np.eye(4) + step / 2), dtype=np.float64)


def _to_local(grid: Grid) -> Matrix:
    """From patient space to mm along the grid's axes, measured from its centre."""
    matrix = np.eye(4)
    matrix[:3, :3] = grid.direction
    matrix[:3, 3] = -matrix[:3, :3] @ grid.centre
    return matrix


def _basis(grid: Grid, *, affine: bool) -> Matrix:
    """Columns that span the allowed steps. A one-slice image stays in its plane."""
    axes = [axis for axis in range(3) if grid.shape[axis] > 1]
    unit = np.eye(12).reshape(3, 4, 12)
    columns = [unit[a, 3] for a in axes]
    if affine:
        columns += [unit[a, b] for a, b in product(axes, axes)]
    else:
        columns += [unit[a, b] - unit[b, a] for a, b in product(axes, axes) if a < b]
    return np.transpose(columns)
