"""Cubic B-splines on a lattice of control points: their values, their refinement and their bending energy."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from jax import Array
from numpy.typing import NDArray

from isowarp.geometry import Grid, Voxels
from isowarp.kernels.filtering import AxisMatrix, separable
from isowarp.kernels.transfers import MENU

AxisMatrices = list[NDArray[np.float32]]

_HALVING = np.array([1, 4, 6, 4, 1]) / 8
"""A cubic B-spline is this sum of five that are half as wide."""


@dataclass(frozen=True)
class Lattice:
    """Control points that cover a grid, with one at its centre. An axis one voxel long has a single one."""

    domain: Grid
    spacing_mm: float

    @property
    def shape(self) -> tuple[int, ...]:
        """From the menu, so that patients of similar size share a compiled program."""
        needed = 2 * np.ceil(self.domain.extent_mm / 2 / self.spacing_mm).astype(int) + 3
        return tuple(
            1 if size == 1 else int(min(MENU[count <= MENU], default=count))
            for size, count in zip(self.domain.shape, needed, strict=True)
        )

    def basis(self, grid: Grid) -> AxisMatrices:
        """From coefficients to values on a parallel grid. Beyond the domain, the values at its faces continue."""
        start_mm = (grid.origin - self.domain.centre) @ np.transpose(grid.direction)
        half_mm = self.domain.extent_mm / 2
        positions_mm = [start_mm[a] + grid.spacing[a] * np.arange(grid.shape[a]) for a in range(3)]
        return [self._design(a, np.clip(positions_mm[a], -half_mm[a], half_mm[a])) for a in range(3)]

    def products(self, nodes: Grid) -> list[AxisMatrices]:
        """For each axis and derivative 0, 1 and 2, the integrals of products of basis functions, per node."""
        products = []
        for axis, count in enumerate(self.shape):
            # Four Gauss points in each span integrate these polynomials exactly.
            offsets, weights = np.polynomial.legendre.leggauss(4)
            spans = np.arange(1, max(count - 2, 2)) - count // 2
            positions_mm = (spans[:, None] + (offsets + 1) / 2).ravel() * self.spacing_mm
            shares = np.tile(weights / 2, len(spans)) * (self.spacing_mm / nodes.spacing[axis] if count > 1 else 1)
            designs = [self._design(axis, positions_mm, order) for order in range(3)]
            products.append([((design.T * shares) @ design).astype(np.float32) for design in designs])
        return products

    def refined(self, coarse: Voxels) -> Voxels:
        """The coefficients here of a spline whose control points lie twice as far apart."""
        matrices = []
        for count, old in zip(self.shape, coarse.shape[1:], strict=True):
            matrix = np.zeros((count, old), np.float32)
            for shift, weight in enumerate(_HALVING, -2):
                doubled = np.arange(count) - count // 2 + shift
                rows = np.flatnonzero(doubled % 2 == 0)
                matrix[rows, np.clip(doubled[rows] // 2 + old // 2, 0, old - 1)] += weight
            matrices.append(matrix)
        return separable(coarse, matrices)

    def _design(self, axis: int, from_centre_mm: NDArray[np.float64], derivative: int = 0) -> NDArray[np.float32]:
        count = self.shape[axis]
        if count == 1:
            return np.full((len(from_centre_mm), 1), derivative == 0, np.float32)
        knots_mm = (np.arange(-2, count + 2) - count // 2) * float(self.spacing_mm)
        from scipy.interpolate import BSpline  # slow to import, and no other method needs it

        return np.asarray(BSpline(knots_mm, np.eye(count), 3)(from_centre_mm, derivative), np.float32)


def bending(coefficients: Array, products: Sequence[Sequence[AxisMatrix]]) -> Array:
    """The matrix R of the bending energy c·R·c = ∫ Σ (∂²u / ∂xᵢ∂xⱼ)², times the coefficients."""
    axes = [axis for axis in range(3) if coefficients.shape[axis - 3] > 1]
    terms = [
        (1 if i == j else 2) * separable(coefficients, [products[a][(a == i) + (a == j)] for a in range(3)])
        for i, j in combinations_with_replacement(axes, 2)
    ]
    return sum(terms[1:], terms[0])
