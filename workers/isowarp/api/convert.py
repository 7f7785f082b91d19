"""DICOM to NIfTI, with an account of every file."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from isowarp.api.file_names import FileNames
from isowarp.errors import InputError
from isowarp.geometry import Grid
from isowarp.geometry.rasterising import own_grid, pitch_for, to_mask, volume_cc
from isowarp.geometry.structures import Structure, StructureSet
from isowarp.io import dicom, itk, rt
from isowarp.io.doses import save_dose
from isowarp.io.kinds import Kind
from isowarp.io.reading import files_at, is_research_file
from isowarp.io.saving import saved_files, saving
from isowarp.progress import Progress, silent

_KIND = "conversion "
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
    notes: list[str] = field(default_factory=list)


def convert(path: str | Path, out: str | Path, progress: Progress | None = None) -> Conversion:
    """Write one NIfTI for each image volume, dose and structure found in a DICOM folder, zip or file.

    They go under `images/`, `doses/` and `structures/`. A structure lies on the grid of the image it was drawn on.
    Converting the same studies from the same path again replaces their earlier files. No others are ever replaced.
    """
    source, out, report = Path(path), Path(out), progress or silent
    report(0, "Reading the files")
    with files_at(source) as files:
        contents = dicom.scan_files(files)
        kind = _kind_of(source, contents)
        with saving(out, kind) as draft:
            done = _Converter(source, draft, contents).run(report)
    written = [replace(one, path=out / one.path.relative_to(draft)) for one in done.written]
    others = sum(len(names) for key, names in saved_files(out).items() if key.startswith(_KIND) and key != kind.name)
    notes = [f"The folder also holds {others} file{'s' * (others > 1)} converted from other inputs."] if others else []
    return Conversion(written, done.left_out, notes)


def _kind_of(source: Path, contents: dicom.Contents) -> Kind:
    """One path may be refilled for each patient. A hash, because it is often named after the patient."""
    parts: list[dicom.Volume | dicom.Header] = [*contents.volumes, *contents.objects]
    studies = sorted({(part.provenance.patient_id, part.provenance.study_uid) for part in parts})
    return Kind(_KIND + hashlib.sha256(ascii((str(source.resolve()), studies)).encode()).hexdigest()[:16])


class _Converter:
    def __init__(self, source: Path, out: Path, contents: dicom.Contents) -> None:
        self.source, self.out, self.contents, self.done = source, out, contents, Conversion()
        self.names = {kind: FileNames(out / kind) for kind in ("images", "doses", "structures")}
        self.image_names: dict[str, str] = {}
        self.seen: set[tuple[str, bytes]] = set()

    def run(self, progress: Progress) -> Conversion:
        for item in self.contents.set_aside:
            reason = "It is in a research format already." if is_research_file(item.path) else item.reason
            self._leave_out(item.path, reason, failed=item.damaged or _is_broken_dicom(item.path))
        parts: list[dicom.Volume | dicom.Header] = [*self.contents.volumes, *self.contents.objects]
        for index, part in enumerate(parts):
            progress(index / len(parts), f"Converting {index + 1} of {len(parts)}")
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
        return self.done

    def _image(self, volume: dicom.Volume) -> None:
        label = volume.label if volume.label.startswith(volume.modality) else f"{volume.modality} {volume.label}"
        image, notes = dicom.load_volume(volume), volume.notes
        # NIfTI cannot say that slices are made up, so the name does.
        path = self.names["images"].next(f"incomplete {label}" if volume.missing_slices else label)
        itk.write_image(image, path)
        if volume.missing_slices and image.scanned is not None:
            itk.write_array(image.scanned.view(np.uint8), image.grid, self.out / "scanned" / path.name)
            notes += (f"It is interpolated or padding, and not measured, where scanned/{path.name} is 0.",)
        self.image_names[volume.key] = path.name.removesuffix(".nii.gz")
        self._wrote(path, f"{volume.modality}, {_size(image.grid)}", notes)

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
                notes = [] if inside else ["It reaches beyond its image, and is cut there."]
                if not found.names_image(volume.provenance):
                    notes.append("Its file does not name this image, so it was placed by its position alone.")
                placed = on_image[volume.key].structures[index]
                self._mask(placed, volume.grid, self.image_names.get(volume.key), *notes)
            else:
                coarsest, finest = (pitch_for(structure, points) for points in _OWN_GRID_POINTS)
                grid = own_grid(structure, max(min(1.0, coarsest), finest))
                self._mask(structure, grid, None, "Its image is not here, so it has a grid of its own.")

    def _mask(self, structure: Structure, grid: Grid, image_name: str | None, *remarks: str) -> None:
        where = f" on {image_name}" if image_name else ""
        mask = to_mask(structure, grid)
        path = self.names["structures"].next(structure.name + where * (len(self.contents.volumes) > 1))
        itk.write_array(mask.view(np.uint8), grid, path)
        notes = (structure.note, *remarks, "" if mask.any() else "It covers no voxel's centre, so the mask is empty.")
        self._wrote(path, f"structure “{structure.name}”{where}, {volume_cc(structure):.4g} cc", filter(None, notes))

    def _is_copy(self, header: dicom.Header, content: Iterable[bytes]) -> bool:
        key = (header.sop_instance_uid, hashlib.sha256(b"".join(content)).digest())
        if copy := key in self.seen:
            self._leave_out(header.path, "It is a second copy of another file.")
        self.seen.add(key)
        return copy

    def _wrote(self, path: Path, what: str, notes: Iterable[str]) -> None:
        self.done.written.append(Written(path, what, tuple(notes)))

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
    """Of the images in its frame: the one that the file names, by slices or else by series.

    If it names none, the one that its contours fit best. If it names an absent one, as anonymised files do, only the
    patient's one image on whose slices they lie.
    """
    frame = structure.frame_of_reference
    candidates = [volume for volume in volumes if not frame or volume.grid.frame_of_reference == frame]
    anchors = np.array([slab.contours[0][0] for slab in structure.slabs])

    def on_slices(volume: dicom.Volume) -> int:
        levels = volume.grid.to_index(anchors)[:, 0]
        return int((volume.grid.contains(anchors) & (np.abs(levels - levels.round()) < 0.1)).sum())

    named = [volume for volume in candidates if found.names_image(volume.provenance)]
    if named or not frame:
        return max(named, key=lambda one: (found.names_slices_of(one.provenance), on_slices(one)), default=None)
    own = [one for one in candidates if not found.provenance or found.provenance.same_patient(one.provenance)]
    if not (found.series_uids or found.image_uids):
        return max(own, key=on_slices, default=None)
    fitting = [one for one in own if 0 < on_slices(one) == one.grid.contains(anchors).sum()]
    return fitting[0] if len(fitting) == 1 else None


def _size(grid: Grid) -> str:
    return "×".join(map(str, grid.shape[::-1]))
