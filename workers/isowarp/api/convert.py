"""DICOM to NIfTI, with an account of every file."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from isowarp.api.file_names import FileNames
from isowarp.errors import InputError
from isowarp.geometry import Grid
from isowarp.geometry.rasterising import own_grid, pitch_for, to_mask, volume_cc
from isowarp.geometry.structures import Structure, StructureSet
from isowarp.io import dicom, itk, rt
from isowarp.io.doses import save_dose
from isowarp.io.reading import files_at, is_research_file

_DRAWN = ("structures", "segmentation")
_OWN_GRID_POINTS = (100_000, 20_000_000)


@dataclass(frozen=True)
class Written:
    path: Path
    what: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class LeftOut:
    """A file, or a structure within one, that gave no output."""

    name: str
    reason: str
    failed: bool = False
    """True when it should have given some."""


@dataclass(frozen=True)
class Conversion:
    written: list[Written] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


def convert(path: str | Path, out: str | Path, progress: Callable[[Written], None] | None = None) -> Conversion:
    """Write one NIfTI for each image volume, dose and structure found in a DICOM folder, zip or file.

    They go under `images/`, `doses/` and `structures/`. A structure lies on the grid of the image it was drawn on.
    """
    with files_at(Path(path)) as files:
        converter = _Converter(Path(path), Path(out), dicom.scan_files(files), progress)
        converter.run()
    return converter.done


class _Converter:
    def __init__(
        self, source: Path, out: Path, contents: dicom.Contents, progress: Callable[[Written], None] | None
    ) -> None:
        self.source, self.contents, self.progress, self.done = source, contents, progress, Conversion()
        self.names = {kind: FileNames(out / kind) for kind in ("images", "doses", "structures")}
        self.image_names: dict[str, str] = {}
        self.seen: set[tuple[str, bytes]] = set()

    def run(self) -> None:
        for item in self.contents.set_aside:
            reason = "It is in a research format already." if is_research_file(item.path) else item.reason
            self._leave_out(item.path, reason, failed=item.damaged or _is_broken_dicom(item.path))
        parts: list[dicom.Volume | dicom.Header] = [*self.contents.volumes, *self.contents.objects]
        for part in parts:
            header = part.headers[0] if isinstance(part, dicom.Volume) else part
            try:
                if isinstance(part, dicom.Volume):
                    self._image(part)
                elif header.kind == "dose":
                    self._dose(header)
                elif header.kind in _DRAWN:
                    self._structures(header)
                else:
                    self._leave_out(header.path, f"It is a {header.kind}, which has no NIfTI form.")
            except InputError as error:
                self._leave_out(header.path, str(error), failed=not isinstance(error, rt.NoDoseGridError))

    def _image(self, volume: dicom.Volume) -> None:
        label = volume.label if volume.label.startswith(volume.modality) else f"{volume.modality} {volume.label}"
        image, path = dicom.load_volume(volume), self.names["images"].next(label)
        itk.write_image(image, path)
        self.image_names[volume.key] = path.name.removesuffix(".nii.gz")
        self._wrote(path, f"{volume.modality}, {_size(image.grid)}", volume.notes)

    def _dose(self, header: dicom.Header) -> None:
        dose = rt.read_dose(header.path)
        if self._is_copy(header, [dose.image.voxels.tobytes(), repr(dose.grid).encode()]):
            return
        beams = sorted(beam for part in dose.parts for beam in part.beams)
        words = [header.provenance.series_description or "dose", dose.summation.lower(), *map(str, beams)]
        path = self.names["doses"].next(" ".join(words if dose.units == "GY" else [*words, "relative"]))
        notes = save_dose(dose, path, path.parent / "known" / path.name)
        unit = "Gy" if dose.units == "GY" else "(relative units)"
        self._wrote(path, f"dose, {_size(dose.grid)}, up to {dose.image.voxels.max():.4g} {unit}", dose.notes + notes)

    def _structures(self, header: dicom.Header) -> None:
        found = rt.read_structures(header.path)
        if self._is_copy(header, (contour.tobytes() for structure in found for contour in structure.contours)):
            return
        if not len(found):
            self._leave_out(header.path, "The file holds no structures.")
        on_image: dict[str, StructureSet] = {}
        for index, structure in enumerate(found):
            if not structure.has_volume:
                kind = "holds only points or lines" if len(structure.points_mm) or structure.lines else "is empty"
                self._leave_out(header.path, f"The structure {kind}. {structure.note}".strip(), part=structure.name)
            elif volume := _drawn_on(structure, found, self.contents.volumes):
                if volume.key not in on_image:
                    on_image[volume.key] = rt.read_structures(header.path, volume)
                inside = volume.grid.contains(np.concatenate(structure.contours)).all()
                note = "" if inside else "It reaches beyond its image, and is cut there."
                self._mask(on_image[volume.key].structures[index], volume.grid, self.image_names.get(volume.key), note)
            else:
                coarsest, finest = (pitch_for(structure, points) for points in _OWN_GRID_POINTS)
                grid = own_grid(structure, max(min(1.0, coarsest), finest))
                self._mask(structure, grid, None, "Its image is not here, so it has a grid of its own.")

    def _mask(self, structure: Structure, grid: Grid, image_name: str | None, note: str) -> None:
        where = f" on {image_name}" if image_name else ""
        mask = to_mask(structure, grid)
        path = self.names["structures"].next(structure.name + where * (len(self.contents.volumes) > 1))
        itk.write_array(mask.view(np.uint8), grid, path)
        notes = (structure.note, note, "" if mask.any() else "It covers no voxel's centre, so the mask is empty.")
        self._wrote(path, f"structure “{structure.name}”{where}, {volume_cc(structure):.4g} cc", filter(None, notes))

    def _is_copy(self, header: dicom.Header, content: Iterable[bytes]) -> bool:
        key = (header.sop_instance_uid, hashlib.sha256(b"".join(content)).digest())
        if copy := key in self.seen:
            self._leave_out(header.path, "It is a second copy of another file.")
        self.seen.add(key)
        return copy

    def _wrote(self, path: Path, what: str, notes: Iterable[str]) -> None:
        self.done.written.append(Written(path, what, tuple(notes)))
        if self.progress:
            self.progress(self.done.written[-1])

    def _leave_out(self, file: Path, reason: str, *, part: str | None = None, failed: bool = False) -> None:
        name = str(file.relative_to(self.source)) if self.source.is_dir() else file.name
        self.done.left_out.append(LeftOut(name if part is None else f"“{part}” in {name}", reason, failed))


def _is_broken_dicom(path: Path) -> bool:
    try:
        dicom.open_dataset(path, pixels=False)
    except InputError as error:
        return not isinstance(error, dicom.NotDicomError)
    return False


def _drawn_on(structure: Structure, found: StructureSet, volumes: tuple[dicom.Volume, ...]) -> dicom.Volume | None:
    """Of the images in its frame: the series that the file names, then the one whose slices its contours lie on."""
    frame = structure.frame_of_reference
    candidates = [volume for volume in volumes if volume.grid.frame_of_reference == frame]
    if not frame:
        candidates = [volume for volume in volumes if volume.provenance.series_uid in found.series_uids]
    anchors = np.array([slab.contours[0][0] for slab in structure.slabs])

    def fit(volume: dicom.Volume) -> tuple[bool, int]:
        levels = volume.grid.to_index(anchors)[:, 0]
        on_slices = volume.grid.contains(anchors) & (np.abs(levels - levels.round()) < 0.1)
        return volume.provenance.series_uid in found.series_uids, int(on_slices.sum())

    return max(candidates, key=fit, default=None)


def _size(grid: Grid) -> str:
    return "×".join(map(str, grid.shape[::-1]))
