"""Using a transform: mapping points, resampling images and labels, composing and inverting."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike, NDArray

from isowarp.geometry import DisplacementField, Grid, Image, LinearTransform, Matrix, Points, Transform, apply_matrix
from isowarp.kernels.device import compiled
from isowarp.kernels.sampling import FlatVolume, inside, sample_flat, transformed

CHUNK = 2**18
"""Points go through the compiled programs this many at a time, so programs and memory need not grow with them."""

INVERSE_TOLERANCE_MM = 0.01


def map_points(transform: Transform, points: ArrayLike) -> Points:
    """Fixed points of shape (..., 3) to moving points. NaN outside a field's grid, where it says nothing."""
    points = np.asarray(points, dtype=np.float64)
    return _mapping(transform)(points.reshape(-1, 3)).reshape(points.shape)


def _mapping(transform: Transform) -> Callable[[Points], Points]:
    if isinstance(transform, LinearTransform):
        return partial(apply_matrix, transform.fixed_to_moving)
    field, to_index = _DeviceField.of(transform), transform.grid.to_index
    return lambda points: (
        points + _in_chunks(len(points), lambda part: _look_up(field, _padded(to_index(points[part]))))
    )


def resample(image: Image, grid: Grid, transform: Transform | None = None, *, labels: bool = False) -> Image:
    """The image on a grid in fixed space, interpolated linearly or, for `labels`, from the nearest voxel.

    Where the image has nothing to give, `scanned` is False and the value is air (for labels, 0).
    """
    transform = transform or LinearTransform()
    to_index, displacement = image.grid.patient_to_index, None
    if isinstance(transform, LinearTransform):
        to_index = to_index @ transform.fixed_to_moving
    else:
        displacement = field_on(transform, grid).displacement_mm.reshape(-1, 3)
    volume = FlatVolume.of(image.voxels)
    scanned = None if image.scanned is None else FlatVolume.of(image.scanned)
    matrices = _single(to_index @ grid.index_to_patient), _single(to_index[:3, :3])

    def chunk(part: slice) -> Array:
        moved = None if displacement is None else _padded(displacement[part])
        return _resample(volume, scanned, part.start, jnp.asarray(grid.shape), *matrices, moved, nearest=labels)

    voxels = _in_chunks(grid.size, chunk).reshape(grid.shape)
    missing = np.isnan(voxels)
    voxels[missing] = 0 if labels else image.background
    return Image(voxels, grid, image.modality, ~missing if missing.any() else None)


def field_on(transform: Transform, grid: Grid) -> DisplacementField:
    """Any transform as a displacement field on a grid."""
    if isinstance(transform, LinearTransform):
        return DisplacementField(transform.displacements_mm(grid, map(np.arange, grid.shape)), grid)
    if transform.grid.matches(grid, tolerance_mm=1e-3):
        return transform
    return compose(LinearTransform(), transform, grid)


def compose(first: Transform, second: Transform, grid: Grid) -> DisplacementField:
    """The field on `grid` that maps a point by `first` and the result by `second`."""
    by_first, by_second = _mapping(first), _mapping(second)

    def chunk(part: slice) -> Points:
        points = _grid_points(grid, part)
        return by_second(by_first(points)) - points

    return DisplacementField(_in_chunks(grid.size, chunk).reshape(*grid.shape, 3), grid)


def invert(transform: Transform, grid: Grid) -> Transform:
    """The transform from moving to fixed; a field's inverse is given on `grid`, normally the moving image's.

    It is NaN where no point of the field's grid lands, or none was found to within 0.01 mm.
    """
    if isinstance(transform, LinearTransform):
        return LinearTransform(np.asarray(np.linalg.inv(transform.fixed_to_moving), dtype=np.float64))
    field, source = _DeviceField.of(transform), transform.grid
    to_index = source.patient_to_index
    guess = _single(np.linalg.inv(to_index @ _linear_fit(transform) @ source.index_to_patient))

    def chunk(part: slice) -> Points:
        points = _grid_points(grid, part)
        found = _preimage(
            field, _padded(source.to_index(points)), _single(to_index[:3, :3]), guess, _single(source.spacing)
        )
        return source.to_patient(np.asarray(found)[: len(points)]) - points

    return DisplacementField(_in_chunks(grid.size, chunk).reshape(*grid.shape, 3), grid)


class _DeviceField(NamedTuple):
    components: tuple[FlatVolume, ...]

    @classmethod
    def of(cls, field: DisplacementField) -> "_DeviceField":
        return cls(tuple(FlatVolume.of(field.displacement_mm[..., c]) for c in range(3)))

    def at(self, indices: list[Array]) -> list[Array]:
        return [sample_flat(*component, indices) for component in self.components]

    def covers(self, indices: list[Array]) -> Array:
        return inside(self.components[0].shape, indices)


@compiled
def _look_up(field: _DeviceField, indices: Array) -> Array:
    where = list(indices.T)
    return jnp.where(field.covers(where)[:, None], jnp.stack(field.at(where), -1), jnp.nan)


@compiled
def _resample(
    volume: FlatVolume,
    scanned: FlatVolume | None,
    start: int,
    shape: Array,
    grid_to_index: Array,
    mm_to_index: Array,
    displacement_mm: Array | None,
    *,
    nearest: bool,
) -> Array:
    row, x = jnp.divmod(start + jnp.arange(CHUNK), shape[2])
    indices = transformed(grid_to_index, [i.astype(jnp.float32) for i in (*jnp.divmod(row, shape[1]), x)])
    if displacement_mm is not None:
        indices = [i + d for i, d in zip(indices, transformed(mm_to_index, list(displacement_mm.T)), strict=True)]
    indices = lax.optimization_barrier(indices)
    known = inside(volume.shape, indices)
    if scanned is not None:
        known &= sample_flat(*scanned, indices, nearest=True)
    return jnp.where(known, sample_flat(*volume, indices, nearest=nearest), jnp.nan)


@compiled
def _preimage(field: _DeviceField, targets: Array, mm_to_index: Array, guess: Array, spacing_mm: Array) -> Array:
    """Newton's method on x + u(x) = target, in the field's indices; a step that does not help is halved."""
    goal = targets.T

    def miss(x: Array) -> Array:
        return x + jnp.stack(transformed(mm_to_index, field.at(list(x)))) - goal

    def size_mm(r: Array) -> Array:
        return jnp.sqrt(((r * spacing_mm[:, None]) ** 2).sum(0))

    def improve(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        x, r, length, count = state
        columns = jax.vmap(lambda e: jax.jvp(miss, (x,), (jnp.broadcast_to(e[:, None], x.shape),))[1])(jnp.eye(3))
        rows = [jnp.cross(columns[a - 2], columns[a - 1], axis=0) for a in range(3)]
        step = jnp.stack([(row * r).sum(0) for row in rows]) / (rows[0] * columns[0]).sum(0)
        tried = lax.optimization_barrier(x - length * jnp.nan_to_num(step, posinf=0, neginf=0))
        new = lax.optimization_barrier(miss(tried))
        better = size_mm(new) < size_mm(r)
        # On a cell's face the slope belongs to one side only; a fresh full step then gets past it.
        better |= length < 1 / 32
        return jnp.where(better, tried, x), jnp.where(better, new, r), jnp.where(better, 1, length / 2), count + 1

    def unsettled(state: tuple[Array, Array, Array, Array]) -> Array:
        return (size_mm(state[1]) > INVERSE_TOLERANCE_MM / 4).any() & (state[3] < 40)

    x = jnp.stack(transformed(guess, list(goal)))
    x, r, _, _ = lax.while_loop(unsettled, improve, (x, miss(x), jnp.ones(CHUNK), jnp.int32(0)))
    return jnp.where(field.covers(list(x)) & (size_mm(r) <= INVERSE_TOLERANCE_MM), x, jnp.nan).T


def _linear_fit(field: DisplacementField) -> Matrix:
    """The linear transform nearest to a field, from a lattice of its voxels."""
    lattice = tuple(slice(None, None, max(1, size // 8)) for size in field.grid.shape)
    vectors = field.displacement_mm[lattice].reshape(-1, 3)
    indices = np.stack(
        np.meshgrid(*(np.arange(n)[s] for n, s in zip(field.grid.shape, lattice, strict=True)), indexing="ij"), -1
    )
    known = np.isfinite(vectors).all(1)
    offsets = field.grid.to_patient(indices.reshape(-1, 3))[known] - field.grid.centre
    fit = np.linalg.lstsq(np.c_[offsets, np.ones(len(offsets))], vectors[known], rcond=1e-6)[0].T
    matrix = np.eye(4)
    matrix[:3] += np.c_[fit[:, :3], fit[:, 3] - fit[:, :3] @ field.grid.centre]
    return matrix


def _grid_points(grid: Grid, part: slice) -> Points:
    return grid.to_patient(np.stack(np.unravel_index(np.arange(part.start, part.stop), grid.shape), -1))


def _single(values: ArrayLike) -> Array:
    return jnp.asarray(np.asarray(values, dtype=np.float32))


def _padded(rows: NDArray[np.floating]) -> Array:
    return _single(rows if len(rows) == CHUNK else np.pad(rows, [(0, CHUNK - len(rows)), (0, 0)], mode="edge"))


def _in_chunks(count: int, compute: Callable[[slice], ArrayLike]) -> NDArray[np.float32]:
    result = np.empty((0, 3), np.float32)
    for start in range(0, count, CHUNK):
        part = slice(start, min(start + CHUNK, count))
        values = np.asarray(compute(part))[: part.stop - start]
        if start == 0:
            result = np.empty((count, *values.shape[1:]), np.float32)
        result[part] = values
    return result
