"""`isowarp segment`."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from isowarp.errors import InputError
from isowarp.home import data_folder
from isowarp.progress import between
from isowarp.settings.segmentation import FUSION_LABELS, MultiAtlas
from isowarp_cli.image_options import (
    FORMATS,
    VOLUME,
    AllowGaps,
)
from isowarp_cli.method_options import with_settings
from isowarp_cli.progress import progress_bar

if TYPE_CHECKING:
    from isowarp.segmentation.result import Finding
    from isowarp.settings.validation import Validation

KEPT_DAYS = 7


@with_settings(MultiAtlas)
def command(
    image: Annotated[Path, typer.Argument(help=f"The image to segment. {FORMATS}")],
    atlases: Annotated[Path, typer.Option(help="A folder with images/ and labels/, whose files pair up by name.")],
    out: Annotated[Path, typer.Option(help="The folder for labels.nii.gz, uncertainty.nii.gz and result.json.")],
    only: Annotated[list[str] | None, typer.Option(help="A structure to segment; by default all. Repeatable.")] = None,
    rename: Annotated[list[str] | None, typer.Option(help="OLD=NEW. Several can become one. Repeatable.")] = None,
    validate: Annotated[
        bool, typer.Option("--validate", help="First segment each atlas from the others, to back the expected quality.")
    ] = False,
    cache: Annotated[
        Path | None, typer.Option(help=f"Keeps the registrations; by default the data folder, for {KEPT_DAYS} days.")
    ] = None,
    volume: Annotated[str | None, typer.Option(help=f"The image's volume. {VOLUME}")] = None,
    allow_gaps: AllowGaps = False,
    *,
    settings: MultiAtlas,
) -> None:
    """Contour IMAGE from a library of contoured scans. The result is marked as unreviewed."""
    from isowarp.api.segmentation import read_atlases, segment, validate_atlases
    from isowarp.io import kinds, read_image
    from isowarp.io.saving import prepare_folder

    renamed = _pairs(rename or [])
    prepare_folder(out, kinds.SEGMENTATION, [image])
    with progress_bar() as show:
        show(0, "Reading the image")
        target = read_image(image, volume, allow_gaps=allow_gaps)
        kept = cache or _default_cache()
        library = read_atlases(atlases, rename=renamed, only=only or (), cache=kept, progress=between(show, 0, 0.1))
        validation = (
            validate_atlases(library, settings=settings, progress=between(show, 0.1, 0.9)) if validate else None
        )
        start = 0.9 if validate else 0.1
        result = segment(target, library, settings=settings, validation=validation, progress=between(show, start, 0.98))
        show(0.98, "Saving")
        notes = result.save(out, validation=validation)
    if validation:
        _print_validation(validation)
    for finding in result.structures:
        typer.echo(f"{finding.name}: {_in_words(finding)} {finding.note}".strip())
    for name, reason in result.left_out.items():
        typer.echo(f"Atlas {name} was left out. {reason}")
    for note in notes:
        typer.echo(note)
    if result.verdict == "fail":
        typer.echo(f"Warning: the result is probably wrong, or empty. {' '.join(result.reasons)}", err=True)
    seconds = result.timings_s["total"]
    typer.echo(
        f"Fused {len(result.atlases)} atlases in {seconds:.1f} s on {result.device}. Written to {out}, unreviewed."
    )


def _pairs(renamings: list[str]) -> dict[str, str]:
    pairs = [[name.strip() for name in renaming.split("=")] for renaming in renamings]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise InputError("Give each --rename as OLD=NEW.")
    return {pair[0]: pair[1] for pair in pairs}


def _default_cache() -> Path:
    """Registrations describe patients' anatomy, so they are not left lying about for long."""
    folder = data_folder() / "atlas-cache"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    for path in folder.glob("*"):
        with suppress(FileNotFoundError):  # another run was quicker
            if path.stat().st_mtime < time.time() - KEPT_DAYS * 86400:
                path.unlink()
    return folder


def _in_words(finding: "Finding") -> str:
    if finding.absent:
        return "absent."
    words = f"{finding.volume_cc:.4g} cc, uncertainty {finding.uncertainty_mm:.1f} mm"
    if not (expected := finding.expected):
        return f"{words}."
    return f"{words}, expected Dice {expected.dice:.2f} ({expected.basis})."


def _print_validation(validation: "Validation") -> None:
    for tried in validation.settings.with_each_fusion():
        if score := validation.mean_score(tried.variant):
            distance = "" if score.mean_mm is None else f", mean surface distance {score.mean_mm:.2f} mm"
            typer.echo(f"Validation, {FUSION_LABELS[tried.fusion]}: Dice {score.dice:.3f}{distance}")
