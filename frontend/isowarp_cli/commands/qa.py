"""`isowarp qa`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from isowarp.errors import InputError
from isowarp.progress import between
from isowarp.settings.tolerances import PROFILES
from isowarp_cli.image_options import (
    FORMATS,
    NAMES,
    PAIRS,
    AllowGaps,
    DifferentPatients,
    FixedVolume,
    MovingVolume,
    RegSource,
    Role,
    check_used,
    under,
)
from isowarp_cli.progress import progress_bar

OTHER: dict[Role | None, Role] = {"fixed": "moving", "moving": "fixed"}
TRANSFORMS = "an ITK field, an ITK transform or a DICOM REG."


def command(
    fixed: Annotated[Path, typer.Argument(help=f"The image that stayed. {FORMATS}")],
    moving: Annotated[Path, typer.Argument(help="The image that was moved onto it.")],
    transform: Annotated[Path, typer.Option(help=f"From fixed to moving, by any system: {TRANSFORMS}")],
    out: Annotated[Path, typer.Option(help="The folder for error.nii.gz, error-bound.nii.gz and qa.json.")],
    mask: Annotated[Path | None, under("Verdict", "An image that is not zero in the fixed region to judge.")] = None,
    region: Annotated[str | None, under("Verdict", "A fixed structure to use as the mask.")] = None,
    tolerance_mm: Annotated[
        float | None, under("Verdict", "The largest mean error, in place of the profile's.")
    ] = None,
    profile: Annotated[
        str, under("Verdict", f"The tolerances: one of {', '.join(PROFILES)}, or a JSON file of limits.")
    ] = "standard",
    calibration: Annotated[Path | None, under("Verdict", "A calibration.json from `isowarp calibrate`.")] = None,
    fixed_structures: Annotated[Path | None, under("Evidence", "An RTSTRUCT, a SEG or a label map.")] = None,
    moving_structures: Annotated[Path | None, under("Evidence", "The same for the moving image.")] = None,
    check: Annotated[list[str] | None, under("Evidence", f"A structure whose outlines should meet: {NAMES}")] = None,
    structure: Annotated[
        list[str] | None, under("Evidence", "A fixed structure to report the error and the dose in. Repeatable.")
    ] = None,
    check_landmarks: Annotated[list[Path] | None, under("Evidence", f"Points that should meet. {PAIRS}")] = None,
    inverse: Annotated[Path | None, under("Evidence", f"A registration from moving to fixed: {TRANSFORMS}")] = None,
    dose: Annotated[Path | None, under("Dose", "An RTDOSE, or an image in Gy.")] = None,
    dose_on: Annotated[
        Role | None, under("Dose", "The image it belongs to: the moving one, unless its frame of reference says not.")
    ] = None,
    reg_source: RegSource = None,
    inverse_source: Annotated[Role | None, under("Input", "The same for the REG that is given as --inverse.")] = None,
    fixed_volume: FixedVolume = None,
    moving_volume: MovingVolume = None,
    allow_gaps: AllowGaps = False,
    different_patients: DifferentPatients = False,
) -> None:
    """Estimate a registration's error in mm at every voxel, and propose pass, review or fail. Each exits with 0."""
    import isowarp
    from isowarp.api.guidance import StructureFiles, landmarks_from
    from isowarp.api.quality import read_tolerances
    from isowarp.io import kinds
    from isowarp.io.calibrations import read_calibration
    from isowarp.io.saving import prepare_folder

    if mask and region:
        raise InputError("Give either --mask or --region, not both.")
    tolerances = read_tolerances(profile, tolerance_mm)
    calibrated = read_calibration(calibration) if calibration else None
    check_used(fixed_structures, "--fixed-structures", {"--region": region, "--structure": structure, "--check": check})
    check_used(moving_structures, "--moving-structures", {"--check": check})
    inputs = [fixed, moving, transform, mask, fixed_structures, moving_structures, inverse, dose]
    prepare_folder(out, kinds.QUALITY, [*inputs, *(check_landmarks or ())])
    with progress_bar() as show:
        show(0, "Reading the images")
        ours = isowarp.read(fixed, fixed_volume, allow_gaps=allow_gaps)
        theirs = isowarp.read(moving, moving_volume, allow_gaps=allow_gaps)
        drawn = StructureFiles(ours, theirs, fixed_structures, moving_structures)
        read_back = partial(
            isowarp.read_transform, fixed=theirs, moving=ours, source=OTHER.get(inverse_source), is_inverse=True
        )
        quality = isowarp.judge(
            ours,
            theirs,
            isowarp.read_transform(transform, ours, theirs, source=reg_source),
            isowarp.read(mask) if mask else drawn.fixed_mask(region) if region else None,
            tolerances=tolerances,
            calibration=calibrated,
            structures={
                **{name: (drawn.fixed_mask(name), None) for name in structure or ()},
                **drawn.pairs(check or ()),
            },
            landmarks=landmarks_from(check_landmarks or ()),
            inverse=read_back(inverse) if inverse else None,
            dose=isowarp.read_dose(dose) if dose else None,
            dose_on=dose_on,
            different_patients=different_patients,
            progress=between(show, 0.1, 0.85),
        )
        show(0.85, "Saving")
        named = [*([region] if region else ()), *(structure or ()), *(name.partition("=")[0] for name in check or ())]
        outlines = dict.fromkeys(map(drawn.fixed_structure, named if dose else ()))
        bands = [quality.band(outline) for outline in outlines]
        quality.save(out, bands, notes=drawn.notes)

    typer.echo(f"Proposed verdict: {quality.verdict}")
    for reason in quality.reasons:
        typer.echo(f"  {reason}")
    for number, place in enumerate(quality.worst_places[:5], start=1):
        typer.echo(
            f"Place {number}, at LPS {place.position_text}: {place.error_mm:.1f} mm "
            f"({place.least_mm:.1f} to {place.bound_mm:.1f}) in {place.volume_cc:.1f} cc"
        )
    for band in bands:
        mean_gy, low_gy, high_gy = band.nominal.mean_gy, band.low.mean_gy, band.high.mean_gy
        figures = "unknown" if low_gy is None else f"{mean_gy:.2f} Gy ({low_gy:.2f} to {high_gy:.2f})"
        typer.echo(f"Mean dose, {band.nominal.name}: {figures}")
    for note in drawn.notes:
        typer.echo(note)
    typer.echo(f"Written to {out}, unreviewed.")
