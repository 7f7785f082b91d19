"""`isowarp track`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from isowarp.errors import InputError
from isowarp.settings.motion import Tracking
from isowarp_cli.method_options import with_settings
from isowarp_cli.motion_options import FrameMs, Series, show_measurements
from isowarp_cli.progress import progress_bar

if TYPE_CHECKING:
    from isowarp.geometry.cine import Cine
    from isowarp.motion.regions import Drawn


@with_settings(Tracking)
def command(
    cine: Annotated[Path, typer.Argument(help="A DICOM cine (folder, zip or file), a 4D NIfTI, or a marker's CSV.")],
    out: Annotated[Path, typer.Option(help="The folder for forecast.nii.gz, labels.nii.gz and result.json.")],
    labels: Annotated[Path | None, typer.Option(help="A label map, RTSTRUCT or SEG on the reference frame.")] = None,
    reference_frame: Annotated[
        int | None,
        typer.Option(help="The frame that the labels are drawn on, from 0. By default the one they name, or 0."),
    ] = None,
    every: Annotated[int, typer.Option(min=1, help="Use only every Nth frame, and fill in the others.")] = 1,
    model: Annotated[Path | None, typer.Option(help="A folder from `isowarp train motion`. None is needed.")] = None,
    series: Series = None,
    frame_ms: FrameMs = None,
    *,
    settings: Tracking,
) -> None:
    """Follow the motion in a cine or a marker trace, and forecast it. The result is marked as unreviewed."""
    import isowarp
    from isowarp.api.tracking import drawn_frame
    from isowarp.io import kinds
    from isowarp.io.saving import prepare_folder
    from isowarp.io.traces import TRACE_SUFFIXES

    prepare_folder(out, kinds.TRACKING, [cine, labels])
    result: isowarp.Track | isowarp.TraceForecast
    with progress_bar() as show:
        show(0, "Reading")
        if cine.suffix.lower() in TRACE_SUFFIXES:
            if labels or model or reference_frame or every > 1 or series or frame_ms:
                raise InputError("A marker trace has no frames, so it takes no labels, model or choice of frames.")
            result = isowarp.forecast_trace(isowarp.read_trace(cine), settings=settings, progress=show)
        else:
            frames = isowarp.read_cine(cine, series, frame_ms=frame_ms)
            drawn = _drawn(labels, frames, reference_frame or 0) if labels else None
            reference_frame = drawn_frame(drawn, frames, reference_frame)
            result = isowarp.track(
                frames,
                drawn,
                reference_frame=reference_frame,
                given=[(index - reference_frame) % every == 0 for index in range(len(frames))],
                settings=settings,
                model=isowarp.load_motion_model(model) if model else None,
                progress=show,
            )
        show(1, "Saving")
        result.save(out)
    show_measurements(result.measurements, result.notes)
    typer.echo(f"Written to {out}, unreviewed.")


def _drawn(path: Path, cine: "Cine", reference_frame: int) -> "Drawn":
    """Of a label map with a volume for every frame, only the reference frame's is read."""
    from isowarp.geometry import Image
    from isowarp.io import itk, rt
    from isowarp.io.reading import is_research_file

    if not is_research_file(path):
        return rt.read_structures(path)
    volumes, grid, *_ = itk.read_frames(path)
    if len(volumes) not in (1, len(cine)):
        raise InputError(f"The label map has {len(volumes)} volumes; give one, or one for each of {len(cine)} frames.")
    return Image(volumes[reference_frame % len(volumes)], grid)
