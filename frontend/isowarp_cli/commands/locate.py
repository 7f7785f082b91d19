"""`isowarp locate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from isowarp.errors import InputError
from isowarp.progress import between
from isowarp.settings.xray import Locating
from isowarp_cli.image_options import under
from isowarp_cli.method_options import with_settings
from isowarp_cli.progress import progress_bar

if TYPE_CHECKING:
    from isowarp.api.location import Location
    from isowarp.geometry import Image
    from isowarp.geometry.projection import Radiograph

CAMERAS = "A JSON list of 3×4 matrices from LPS mm to pixel (column, row), one for each X-ray."
STATE = "A value that the files lack, such as PatientSupportAngle=0, or 2:PatientOrientation=A,F for X-ray 2."
XRAYS = "RT Image, XA or DX files or folders; with --cameras also PNG, TIFF, NumPy or NIfTI files."


@with_settings(Locating)
def command(
    ct: Annotated[Path, typer.Argument(help="A DICOM folder, zip or file, or a NIfTI, NRRD or MetaImage file.")],
    xrays: Annotated[list[Path], typer.Argument(help=XRAYS)],
    out: Annotated[Path, typer.Option(help="The folder for pose.json and the pictures.")],
    cameras: Annotated[Path | None, under("Geometry", CAMERAS)] = None,
    plan: Annotated[Path | None, under("Geometry", "An RTPLAN, for its isocentre and patient position.")] = None,
    isocentre: Annotated[tuple[float, float, float] | None, under("Geometry", "L, P and S in the CT, in mm.")] = None,
    patient_position: Annotated[str, under("Geometry", "Such as HFS or FFP.")] = "",
    state: Annotated[list[str] | None, under("Geometry", STATE)] = None,
    start: Annotated[Path | None, under("Guidance", "An earlier pose.json, or a 4×4 matrix, to search around.")] = None,
    mask: Annotated[Path | None, under("Guidance", "An image that is not zero around the bone to match.")] = None,
    structures: Annotated[Path | None, under("Guidance", "An RTSTRUCT or a SEG, to outline in the pictures.")] = None,
    region: Annotated[str | None, under("Guidance", "One of those structures, to use as the mask.")] = None,
    model: Annotated[Path | None, under("Guidance", "A folder from `isowarp train xray`, to match contours.")] = None,
    volume: Annotated[str | None, under("Input", "The CT's number, series UID or label, if there are several.")] = None,
    allow_gaps: Annotated[bool, under("Input", "Accept a CT with missing slices.", "--allow-gaps")] = False,
    different_patients: Annotated[
        bool, under("Input", "Allow X-rays under another patient's name, as for a phantom.", "--different-patients")
    ] = False,
    *,
    settings: Locating,
) -> None:
    """Find where the patient is from X-rays and the CT. It exits 0 for any verdict; the result is unreviewed."""
    import isowarp
    from isowarp.io import kinds
    from isowarp.io.cameras import read_pose
    from isowarp.io.saving import prepare_folder

    if region and (mask or not structures):
        raise InputError("--region needs --structures, and takes the place of --mask.")
    first = read_pose(start) if start else None
    trained = isowarp.load_xray_model(model) if model else None
    # `start` is left out: going on from the folder's own pose is meant to replace it.
    prepare_folder(out, kinds.LOCATION, [ct, *xrays, cameras, plan, mask, structures])
    with progress_bar() as show:
        show(0, "Reading the images")
        image = isowarp.read(ct, volume, allow_gaps=allow_gaps)
        geometry = {"cameras": cameras, "plan": plan, "isocentre_mm": isocentre, "patient_position": patient_position}
        views = _read_xrays(xrays, image, ct, {**geometry, "stated": state or ()})
        drawn = isowarp.read_structures(structures, image) if structures else None
        doubts = drawn.check_drawn_on(image.provenance, "the CT") if drawn else ()
        inside = isowarp.to_image(drawn.find(region), image.grid) if drawn is not None and region else None
        found = isowarp.locate(
            image,
            views,
            isowarp.read(mask) if mask else inside,
            settings=settings,
            model=trained,
            start=first,
            different_patients=different_patients,
            progress=between(show, 0.1, 0.8),
        )
        show(0.85, "Drawing the fusion")
        notes = found.save(out, list(drawn or ()), notes=doubts)
    for line in (*_table(found), *notes, f"Verdict: {found.verdict}. {' '.join(found.reasons)}".strip()):
        typer.echo(line)
    typer.echo(f"Located in {found.timings_s['total']:.1f} s on {found.device}. Written to {out}, unreviewed.")


def _read_xrays(paths: list[Path], image: "Image", ct: Path, geometry: dict[str, Any]) -> list["Radiograph"]:
    """A lone plan among the CT's files stands in for an isocentre that nothing else gives."""
    from isowarp.api.xray_reading import plans_beside, read_xrays
    from isowarp.io.placing import NoIsocentreError

    try:
        return read_xrays(paths, image, **geometry)
    except NoIsocentreError:
        if len(plans := plans_beside(ct)) != 1:
            raise
    typer.echo(f"The isocentre is that of the plan “{plans[0].label}”, which lies with the CT.")
    geometry = {**geometry, "plan": plans[0]}
    return read_xrays(paths, image, **geometry)


def _table(found: "Location") -> list[str]:
    if found.verdict == "fail":
        return []
    heading = "Couch correction (IEC 61217)" if found.couch else "The patient's offset from the CT"
    rows = [
        f"  {axis.name.replace('_', ' '):16}{axis.value:+8.2f} ± {axis.uncertainty:.2f} {axis.unit}"
        + "  weak" * axis.weak
        for axis in found.couch or found.offset
    ]
    return [f"{heading}, with 95% intervals:", *rows]
