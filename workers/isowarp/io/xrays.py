"""Reading X-rays from whatever the user points at, each with its camera in the CT's patient space."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image as Picture

from isowarp.errors import InputError
from isowarp.geometry import Voxels
from isowarp.geometry.poses import about
from isowarp.geometry.projection import Camera, Radiograph
from isowarp.io.damage import refusing
from isowarp.io.dicom import NotDicomError, read_header
from isowarp.io.dicom.header import day_taken
from isowarp.io.dicom.projections import MOST_PIXELS, Projection, Room
from isowarp.io.dicom.stating import Values, parse_statements
from isowarp.io.placing import Placement
from isowarp.io.reading import files_at, is_research_file, read_image
from isowarp.settings.xray import MOST_TRAINING_XRAYS, MOST_VIEWS

PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".pgm", ".npy")
_SAME_TABLE_MM = 1.0
_TRAINING_SIDE = 512


def read_radiographs(
    paths: Sequence[Path], placement: Placement, cameras: Sequence[Camera] | None = None, stated: Sequence[str] = ()
) -> list[Radiograph]:
    """Files, folders or zips, in order. `cameras`, one for each X-ray, take the place of any geometry in the files."""
    with ExitStack() as stack:
        files = _files_of(paths, stack)
        if not 1 <= len(files) <= MOST_VIEWS:
            raise InputError(f"There are {len(files)} X-rays; give between 1 and {MOST_VIEWS}, all of one set-up.")
        if cameras is not None and len(cameras) != len(files):
            raise InputError(f"The number of cameras ({len(cameras)}) is not the number of X-rays ({len(files)}).")
        statements = parse_statements(stated, len(files))
        xrays, rooms, days = [], [], set()
        for index, file in enumerate(files):
            with _naming(index):
                camera = cameras[index] if cameras else None
                if _is_picture(file):
                    xrays.append(_read_picture(file, camera))
                    continue
                opened = Projection.open(file)
                xray, room = _read(opened, placement, camera or Values(opened.dataset, index + 1, statements))
            xrays.append(xray)
            rooms += [room] if room else []
            days.add(day_taken(opened.dataset))
    _check_one_setup(xrays, rooms, days)
    return xrays


def read_unplaced(paths: Sequence[Path]) -> list[Radiograph]:
    """X-rays to learn from, of any patients and days. Their cameras mean nothing, and large ones are binned."""
    nowhere = Camera(np.eye(3, 4))
    with ExitStack() as stack:
        files = _files_of(paths, stack)
        if len(files) > MOST_TRAINING_XRAYS:
            raise InputError(f"A training takes up to {MOST_TRAINING_XRAYS:,} X-rays.")
        xrays = []
        for index, file in enumerate(files):
            with _naming(index):
                if _is_picture(file):
                    xray = _read_picture(file, nowhere)
                else:
                    xray, _ = _read(Projection.open(file), Placement(), nowhere)
                binned = Picture.fromarray(xray.pixels).reduce(max(max(xray.pixels.shape) // _TRAINING_SIDE, 1))
                xrays.append(replace(xray, pixels=np.asarray(binned)))
    return xrays


def _files_of(paths: Sequence[Path], stack: ExitStack) -> list[Path]:
    return [file for path in paths for file in _xrays_among(stack.enter_context(files_at(path)), path)]


@contextmanager
def _naming(index: int) -> Iterator[None]:
    """By number, since a file's name may be the patient's."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"X-ray {index + 1}: {error}") from None


def _is_picture(path: Path) -> bool:
    return is_research_file(path) or (path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith("."))


def _xrays_among(files: list[Path], given: Path) -> list[Path]:
    """A file that was named is read whatever it is. In a folder, DICOM X-rays come before pictures."""
    if files == [given]:
        return files
    found = []
    for file in files:
        with suppress(NotDicomError):
            found += [file] if read_header(file).is_xray else []
    if not (found := found or list(filter(_is_picture, files))):
        raise InputError("A folder or zip that was given holds no X-ray.")
    return found


def _read_picture(path: Path, camera: Camera | None) -> Radiograph:
    if camera is None:
        raise InputError("It is not DICOM, so it has no geometry; give its camera matrix.")
    return Radiograph(_picture(path), camera)


def _read(opened: Projection, placement: Placement, given: Camera | Values) -> tuple[Radiograph, Room | None]:
    if isinstance(given, Camera):
        return Radiograph(opened.pixels(), given, opened.header.view, opened.provenance, notes=opened.notes), None
    geometry = opened.geometry(given)
    notes = opened.notes + geometry.notes
    xray = Radiograph(
        opened.pixels(),
        geometry.camera,
        opened.header.view,
        opened.provenance,
        notes=notes,
        doubts=geometry.doubts,
        camera_frame=placement.camera_frame(opened.provenance),
    )
    if room := geometry.room:
        setup, notes = placement.setup(room, opened.provenance)
        placed = xray.camera.after(setup.patient_to_room)
        return replace(
            xray, camera=placed, setup=setup, own_isocentre_mm=room.isocentre_mm, notes=xray.notes + notes
        ), room
    centre, notes = np.array(placement.planned_isocentre() or ()), ()
    if not len(centre):
        if placement.ct is None:
            raise InputError("It does not say where the patient lay; give the CT or the isocentre.")
        centre, notes = (
            placement.ct.grid.centre,
            ("No isocentre was given, so the pose is relative to the CT's middle.",),
        )
    return replace(xray, camera=xray.camera.after(about(centre, np.eye(3), -centre)), notes=xray.notes + notes), None


def _picture(path: Path) -> Voxels:
    """Rows and columns as they are stored, whatever spacing or direction the file states."""
    if is_research_file(path):
        return np.squeeze(read_image(path).voxels)
    with refusing("It is damaged, or is not the kind of picture that its name says."):
        if path.suffix.lower() == ".npy":
            stored = np.squeeze(np.load(path, mmap_mode="r", allow_pickle=False))
            _check_size(stored.size, 1)
            return np.asarray(stored, np.float32)
        with Picture.open(path) as picture:
            _check_size(picture.width * picture.height, getattr(picture, "n_frames", 1))
            is_grey = len(picture.getbands()) == 1 and picture.mode != "P"
            return np.asarray(picture if is_grey else picture.convert("L"), np.float32)


def _check_size(pixels: int, frames: int) -> None:
    if pixels > MOST_PIXELS:
        raise InputError(f"It has more than the limit of {MOST_PIXELS:,} pixels.")
    if frames > 1:
        raise InputError(f"It holds {frames} pictures; give each in a file of its own.")


def _check_one_setup(xrays: Sequence[Radiograph], rooms: Sequence[Room], days: set[str]) -> None:
    """One pose explains several X-rays only if the patient was not moved between them."""
    if rooms and len(rooms) < len(xrays):
        raise InputError("RT Images and other X-rays do not share a room, so they cannot be used together.")
    if len(days - {""}) > 1:
        raise InputError("The X-rays were taken on different days; give only those of one set-up.")
    for readings in zip(*(room.table_mm for room in rooms), strict=True):
        stated = [value for value in readings if value is not None]
        if stated and (moved_mm := max(stated) - min(stated)) > _SAME_TABLE_MM:
            raise InputError(f"The couch moved by {moved_mm:.1f} mm between the X-rays; give only those of one set-up.")
    setups = [xray.setup for xray in xrays if xray.setup]
    if setups and np.ptp([setup.isocentre_mm for setup in setups], axis=0).max() > _SAME_TABLE_MM:
        raise InputError("The X-rays were taken at different isocentres; give only those of one set-up.")
    if len({setup.patient_position for setup in setups}) > 1:
        raise InputError("The X-rays give different patient positions; give only those of one set-up.")
