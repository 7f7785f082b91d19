"""Comparing a field with another transform, voxel by voxel. Maps are NaN where either says nothing."""

import numpy as np
from numpy.typing import NDArray

from isowarp.geometry import DisplacementField, Transform, Voxels
from isowarp.registration.transforms import compose, field_on


def endpoint_error_map(field: DisplacementField, truth: Transform) -> Voxels:
    """The distance in mm between where the field and the true transform put each voxel."""
    return lengths(field.displacement_mm - field_on(truth, field.grid).displacement_mm)


def inverse_consistency_map(field: DisplacementField, moving_to_fixed: Transform) -> Voxels:
    """How far in mm each voxel ends from its start, carried there and back.

    The way back must be a registration of its own, with the images exchanged. A computed inverse gives zero.
    """
    return lengths(compose(field, moving_to_fixed, field.grid).displacement_mm)


def lengths(vectors: NDArray[np.float32]) -> Voxels:
    return np.asarray(np.sqrt(np.einsum("...c,...c->...", vectors, vectors)))
