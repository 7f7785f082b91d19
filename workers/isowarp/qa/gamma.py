"""The gamma index (Low et al. 1998), for doses and for maps of error."""

from dataclasses import dataclass

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Image, Mask, Voxels, apply_matrix, frames_differ
from isowarp.geometry.dose import Dose
from isowarp.kernels.device import cores_for_jax
from isowarp.qa.gamma_search import Search
from isowarp.registration.inputs import mask_on

SLAB = 2**18
LARGEST_GAMMA = 5.0


@dataclass(frozen=True, eq=False)
class Gamma:
    index: Image
    """On the reference's grid. `scanned` is False, and the value 0, where nothing was compared."""
    pass_percent: float
    """The share of the compared voxels whose index is at most 1."""
    mean: float
    uncovered_percent: float
    """The share of the wanted voxels that were left out, because the evaluated image has no value there."""


def gamma(
    reference: Image | Dose,
    evaluated: Image | Dose,
    mask: Image | None = None,
    *,
    percent: float = 3.0,
    distance_mm: float = 2.0,
    local: bool = False,
    cutoff_percent: float = 10.0,
    normalisation: float | None = None,
    most: float = 2.0,
    steps: int | None = 10,
) -> Gamma:
    """For each voxel of `reference`, the least distance to `evaluated` in space and value, in units of the tolerances.

    `evaluated` is interpolated linearly, and may lie on any grid. An index can come out too large, never too small.

    Args:
        mask: not zero where the reference is to be compared.
        percent: the tolerance in value, of `normalisation` or, if `local`, of the reference's own value there.
        distance_mm: the distance to agreement.
        cutoff_percent: reference values under this share of `normalisation` are left out.
        normalisation: by default the reference's largest value.
        most: the search ends at this index, which larger ones are given as.
        steps: places count only at multiples of `distance_mm / steps`, as is customary, so that pass rates can be
            compared with other programs'. None counts every place, which is exact and passes a little more.
    """
    ours, theirs = _images(reference, evaluated)
    if not (0 < percent < np.inf and 0 < distance_mm < np.inf and 0 <= cutoff_percent <= 100):
        raise InputError("Gamma's tolerances must be above zero, and its cutoff between 0 and 100 percent.")
    if not 1 < most <= LARGEST_GAMMA:
        raise InputError(f"The largest gamma to search for must be above 1, and at most {LARGEST_GAMMA:g}.")
    if steps is not None and steps < 1:
        raise InputError("Gamma needs at least one step to the distance to agreement.")
    wanted = np.ones(ours.grid.shape, bool) if ours.scanned is None else ours.scanned.copy()
    scale = float(ours.voxels.max(where=wanted, initial=0)) if normalisation is None else normalisation
    if not 0 < scale < np.inf:
        raise InputError("Gamma needs a reference, or a normalisation, above zero.")
    wanted &= ours.voxels >= scale * cutoff_percent / 100
    if local:
        wanted &= ours.voxels > 0
    if mask:
        wanted &= mask_on(mask, ours.grid, "mask")
    tolerances = np.broadcast_to(np.float32(percent / 100) * (ours.voxels if local else scale), ours.grid.shape)
    with cores_for_jax():
        index = _indices(ours, theirs, wanted, tolerances, Search.over(theirs, distance_mm, most, steps))
    compared = np.isfinite(index)
    if not compared.any():
        raise InputError("The two have no voxel above the cutoff in common, so gamma has nothing to compare.")
    found = index[compared]
    index[~compared] = 0
    return Gamma(
        Image(index, ours.grid, scanned=compared),
        100 * float(np.mean(found <= 1)),
        float(found.mean(dtype=np.float64)),
        100 * (1 - found.size / int(np.count_nonzero(wanted))),
    )


def _images(reference: Image | Dose, evaluated: Image | Dose) -> tuple[Image, Image]:
    doses = [one for one in (reference, evaluated) if isinstance(one, Dose)]
    if len({(dose.units, dose.dose_type) for dose in doses}) > 1:
        raise InputError("The two doses differ in their units or their type, so they cannot be compared.")
    ours, theirs = (one.image if isinstance(one, Dose) else one for one in (reference, evaluated))
    if frames_differ(ours.grid.frame_of_reference, theirs.grid.frame_of_reference):
        raise InputError("The two lie in different frames of reference; carry one over with a registration first.")
    return ours, theirs


def _indices(ours: Image, theirs: Image, wanted: Mask, tolerances: Voxels, search: Search) -> Voxels:
    """NaN where a voxel is not wanted, or the evaluated image has no value at its place."""
    grid = theirs.grid
    to_theirs = grid.patient_to_index @ ours.grid.index_to_patient
    index = np.full(ours.grid.shape, np.nan, np.float32)
    chosen = np.flatnonzero(wanted)
    for start in range(0, len(chosen), SLAB):
        voxels = np.array(np.unravel_index(chosen[start : start + SLAB], ours.grid.shape))
        places = apply_matrix(to_theirs, voxels.T)
        known = ((places >= -0.5) & (places < np.array(grid.shape) - 0.5)).all(1)
        if theirs.scanned is not None:
            known[known] = theirs.scanned[tuple(np.floor(places[known] + 0.5).astype(int).T)]
        where = tuple(voxels[:, known])
        points = np.vstack([places[known].T, ours.voxels[where], tolerances[where]], dtype=np.float32)
        index[where] = search.least(points)
        if theirs.scanned is not None:
            index[where] = np.minimum(index[where], _at_nearest_voxel(theirs, points, search))
    return index


def _at_nearest_voxel(image: Image, points: Voxels, search: Search) -> Voxels:
    """Beside unknown voxels the search may find no whole cell to interpolate in, but this voxel still counts."""
    nearest = np.clip(np.floor(points[:3] + 0.5).T, 0, np.array(image.grid.shape) - 1).astype(int)
    distances = np.linalg.norm((points[:3].T - nearest) / np.asarray(search.voxels_per_unit), axis=1)
    return np.asarray(np.hypot(distances, (image.voxels[tuple(nearest.T)] - points[3]) / points[4]), np.float32)
