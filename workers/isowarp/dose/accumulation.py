"""Warping doses, and adding them up."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isowarp.dose.contributions import Contribution, check_contributions, sessions
from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Transform, Voxels, frames_differ
from isowarp.geometry.dose import Dose
from isowarp.registration.transforms import resample


def warp_dose(dose: Dose, grid: Grid, fixed_to_moving: Transform | None = None) -> Dose:
    """Look the dose up, linearly, where each voxel of `grid` lies in the dose's own image.

    A voxel is unknown if it lands outside the dose grid or beside an unknown voxel, or if the transform is undefined.
    """
    dose.check_absolute()
    if fixed_to_moving is None and frames_differ(grid.frame_of_reference, dose.grid.frame_of_reference):
        raise InputError("The dose lies in another frame of reference, so it needs a registration.")
    warped = resample(replace(dose.image, scanned=None), grid, fixed_to_moving)
    known = np.ones(grid.shape, dtype=bool) if warped.scanned is None else warped.scanned
    if not dose.known.all():
        known = known & (
            resample(Image((~dose.known).astype(np.float32), dose.grid), grid, fixed_to_moving).voxels < 1e-4
        )
    return replace(dose, image=Image(warped.voxels * known, grid, "RTDOSE", known, dose.image.provenance))


def accumulate(
    contributions: Sequence[Contribution], grid: Grid, *, alpha_beta_gy: float | Voxels | None = None
) -> Dose:
    """Add doses on `grid`. The sum is unknown wherever any of them is.

    With `alpha_beta_gy`, one value or one for each voxel, the result is the equivalent dose in 2 Gy fractions. Each
    fraction's dose d is warped, then converted on its own: EQD2 = Σ d (d + alpha/beta) / (2 Gy + alpha/beta).
    """
    check_contributions(contributions, eqd2=alpha_beta_gy is not None)
    if alpha_beta_gy is not None and not (np.isfinite(alpha_beta_gy).all() and np.min(alpha_beta_gy) > 0):
        raise InputError("Alpha/beta must be a number of Gy above 0.")
    total, known = np.zeros(grid.shape, dtype=np.float32), np.ones(grid.shape, dtype=bool)

    def on_grid(index: int) -> Voxels:
        warped = warp_dose(contributions[index].dose, grid, contributions[index].fixed_to_moving)
        if not warped.known.any():
            raise InputError(f"Dose {index + 1} lies wholly outside the image that the doses are added on.")
        np.logical_and(known, warped.known, out=known)
        return warped.image.voxels

    if alpha_beta_gy is None:
        for index, item in enumerate(contributions):
            total += item.weight * on_grid(index)
    else:
        for members, count in sessions(contributions).items():
            fraction_gy = sum(on_grid(index) / (contributions[index].fractions or 1) for index in members)
            total += count * fraction_gy * (fraction_gy + alpha_beta_gy) / (2 + alpha_beta_gy)
    if not known.any():
        raise InputError("The doses have no voxel in common, so their sum is unknown everywhere.")
    return _described(Image(total * known, grid, "RTDOSE", known), contributions, alpha_beta_gy)


def _described(image: Image, contributions: Sequence[Contribution], alpha_beta_gy: float | Voxels | None) -> Dose:
    doses = [item.dose for item in contributions]
    types = {dose.dose_type for dose in doses}
    notes = [note for dose in doses for note in dose.notes]
    if len(types) > 1:
        notes.append("It adds physical dose to biologically weighted dose.")
    if any(part.beams for dose in doses for part in dose.parts):
        notes.append("It is made from doses of single beams, and holds only the beams that were given.")
    if counted := sorted({number for item in contributions for number in item.delivered or ()}):
        notes.append(f"Delivered fractions counted: {', '.join(map(str, counted))}.")
    if alpha_beta_gy is not None:
        notes.append(
            f"EQD2 with alpha/beta of {', '.join(f'{value:g}' for value in np.unique(alpha_beta_gy)[:12])} Gy."
        )
    as_stored = not any(item.delivered for item in contributions)
    summations = {dose.summation for dose in doses}
    return Dose(
        image,
        dose_type="EQD2" if alpha_beta_gy is not None else types.pop() if len(types) == 1 else "EFFECTIVE",
        summation=summations.pop() if as_stored and len(summations) == 1 else "PLAN",
        parts=tuple(dict.fromkeys(part for dose in doses for part in dose.parts)),
        uids=tuple(dict.fromkeys(uid for dose in doses for uid in dose.uids)),
        notes=tuple(dict.fromkeys(notes)),
    )
