"""`isowarp register`."""

from pathlib import Path
from typing import Annotated

import typer

from isowarp.errors import InputError
from isowarp.measurement import Measurement
from isowarp.progress import between
from isowarp.settings import METHODS, Deformable
from isowarp.settings.learned import Learned
from isowarp_cli.image_options import (
    FORMATS,
    NAMES,
    PAIRS,
    AllowGaps,
    DifferentPatients,
    FixedVolume,
    MovingVolume,
    check_used,
    under,
)
from isowarp_cli.method_options import chosen_method, with_method_options
from isowarp_cli.progress import progress_bar


@with_method_options
def command(
    fixed: Annotated[Path, typer.Argument(help=f"The image that stays. {FORMATS}")],
    moving: Annotated[Path, typer.Argument(help="The image that is moved onto it.")],
    out: Annotated[Path, typer.Option(help="The folder for field.nii.gz, warped.nii.gz and result.json.")],
    method: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(METHODS)}.", show_default=Deformable.name)
    ] = None,
    model: Annotated[Path | None, typer.Option(help="A folder from `isowarp train registration`.")] = None,
    refine: Annotated[bool, typer.Option(help="Refine the model's prediction with the optimiser.")] = True,
    mask: Annotated[
        Path | None, under("Guidance", "An image that is not zero in the fixed region that matters.")
    ] = None,
    region: Annotated[str | None, under("Guidance", "A fixed structure to use as the mask.")] = None,
    fixed_structures: Annotated[Path | None, under("Guidance", "An RTSTRUCT, a SEG or a label map.")] = None,
    moving_structures: Annotated[Path | None, under("Guidance", "The same for the moving image.")] = None,
    guide: Annotated[list[str] | None, under("Guidance", f"A structure whose outlines should meet: {NAMES}")] = None,
    landmarks: Annotated[list[Path] | None, under("Guidance", f"Points that should meet. {PAIRS}")] = None,
    check: Annotated[list[str] | None, under("Scoring", f"A structure to report Dice for: {NAMES}")] = None,
    check_landmarks: Annotated[list[Path] | None, under("Scoring", f"Points to report the error at. {PAIRS}")] = None,
    fixed_volume: FixedVolume = None,
    moving_volume: MovingVolume = None,
    allow_gaps: AllowGaps = False,
    different_patients: DifferentPatients = False,
    **settings: object,
) -> None:
    """Register MOVING to FIXED and measure the result, which is marked as unreviewed."""
    import isowarp
    from isowarp.api.guidance import StructureFiles, landmarks_from
    from isowarp.io import kinds
    from isowarp.io.saving import prepare_folder

    if model and (method not in (None, Learned.name) or any(value is not None for value in settings.values())):
        raise InputError("A model takes the place of a method and its settings; give only one of them.")
    if not (refine or model):
        raise InputError("Only a model's prediction can be left unrefined; add --model.")
    chosen = Learned(refine) if model else chosen_method(method or Deformable.name, settings)
    trained = isowarp.load_registration_model(model) if model else None
    if mask and region:
        raise InputError("Give either --mask or --region, not both.")
    if set(guide or ()) & set(check or ()) or set(landmarks or ()) & set(check_landmarks or ()):
        raise InputError("What guides a registration is no evidence for it, so it cannot also be checked.")
    check_used(fixed_structures, "--fixed-structures", {"--region": region, "--guide": guide, "--check": check})
    check_used(moving_structures, "--moving-structures", {"--guide": guide, "--check": check})
    prepare_folder(out, kinds.REGISTRATION, [fixed, moving, mask, fixed_structures, moving_structures])
    with progress_bar() as show:
        show(0, "Reading the images")
        ours = isowarp.read(fixed, fixed_volume, allow_gaps=allow_gaps)
        theirs = isowarp.read(moving, moving_volume, allow_gaps=allow_gaps)
        drawn = StructureFiles(ours, theirs, fixed_structures, moving_structures)
        inside = isowarp.read(mask) if mask else drawn.fixed_mask(region) if region else None
        checks, check_points = drawn.pairs(check or ()), landmarks_from(check_landmarks or ())
        result = isowarp.register(
            ours,
            theirs,
            inside,
            method=chosen,
            model=trained,
            structures=list(drawn.pairs(guide or ()).values()),
            landmarks=landmarks_from(landmarks or ()),
            different_patients=different_patients,
            progress=between(show, 0.1, 0.7),
        )
        show(0.7, "Measuring")
        measurements: tuple[Measurement, ...] = ()
        if result.status == "succeeded":
            measured = isowarp.assess(ours, theirs, result.field, inside, structures=checks, landmarks=check_points)
            measurements = measured.measurements
        show(0.85, "Saving")
        notes = result.save(out, measurements, notes=drawn.notes)
    for item in measurements:
        typer.echo(f"{item.label}: {item.note if item.value is None else f'{item.value:.4g} {item.unit}'}".strip())
    for note in notes:
        typer.echo(note)
    if result.status != "succeeded":
        raise InputError(f"The registration diverged, so the files in {out} must not be used: {result.reason}")
    typer.echo(f"Registered in {result.timings_s['total']:.1f} s on {result.device}. Written to {out}, unreviewed.")
