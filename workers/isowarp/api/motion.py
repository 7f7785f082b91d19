"""Motion as the public sees it: tracking a cine, forecasting a trace and modelling a 4DCT, each able to save itself."""

import csv
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isowarp import __version__
from isowarp.api.structures import save_structures
from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.geometry.cine import Cine, Phases, Trace
from isowarp.geometry.structures import Structure, StructureSet
from isowarp.io import dicom, itk, rt
from isowarp.io.records import as_text, write_record
from isowarp.io.rt.objects import UNREVIEWED, check_same_patient
from isowarp.kernels.device import device_name
from isowarp.measurement import Measurement
from isowarp.motion.breathing import PERCENTS, Breath
from isowarp.motion.recording import FollowedCine, follow_cine
from isowarp.motion.regions import Drawn
from isowarp.motion.replay import Forecasts
from isowarp.motion.traces import FollowedTrace, follow_trace
from isowarp.motion.tracker import Model
from isowarp.progress import Progress, between, silent
from isowarp.settings.motion import Tracking


@dataclass(frozen=True, eq=False)
class Track(FollowedCine):
    @property
    def reading_names(self) -> list[str]:
        return ["signal", *(f"label {r.label} {axis}" for r in self.tracker.carrier.regions for axis in "LPS")]

    @property
    def notes(self) -> list[str]:
        lost = [str(index) for index, status in enumerate(self.statuses) if status == "unexplained"]
        listed = ", ".join(lost[:20]) + ", …" * (len(lost) > 20)
        return [f"These frames were not explained, so their motion is only an estimate: {listed}."] if lost else []

    def record(self) -> dict[str, Any]:
        carrier = self.tracker.carrier
        structures = zip(carrier.regions, carrier.centres_mm.tolist(), strict=True)
        return {
            "settings": self.settings.record(),
            "frames": len(self.cine),
            "reference_frame": self.reference_frame,
            "anchor_frame": self.anchor_frame,
            "startup_frames": len(self.tracker.startup),
            "period_s": self.tracker.forecaster.period_s,
            "least_agreement": self.tracker.least_agreement,
            "structures": [{"name": r.name, "label": r.label, "centre_mm": centre} for r, centre in structures],
            "flagged_frames": {str(k): status for k, status in enumerate(self.statuses) if status != "tracked"},
            "notes": self.notes,
            "timings_s": {"ready": round(self.tracker.ready_s, 3)},
        }

    def save(self, folder: str | Path) -> None:
        """Write `forecast.nii.gz`, `labels.nii.gz` if there are structures, `trajectories.csv` and `result.json`."""
        folder, step_s = _emptied(folder, "labels.nii.gz"), float(np.median(np.diff(self.cine.times_s)))
        itk.write_frames(self.forecast_frames, self.cine.grid, step_s, folder / "forecast.nii.gz")
        if self.tracker.carrier.regions:
            labels = self.labels.astype(np.min_scalar_type(self.labels.max()))
            itk.write_frames(labels, self.cine.grid, step_s, folder / "labels.nii.gz")
        _write_table(folder / "trajectories.csv", self.forecasts, self.reading_names, self.statuses)
        _write_result(folder, self.record(), self.measurements)


def track(
    cine: Cine,
    structures: Drawn | None = None,
    *,
    reference_frame: int | None = None,
    given: ArrayLike | None = None,
    settings: Tracking | None = None,
    model: Model | None = None,
    progress: Progress | None = None,
) -> Track:
    """Follow a recorded cine, and forecast each frame from those that are at least a horizon older.

    Args:
        structures: a label map or contours, drawn on the reference frame.
        reference_frame: counted from 0. By default the frame that DICOM structures name, or else the first.
        given: false for each frame that is to be withheld. Its motion is filled in from the frames around it.
        model: a trained model, in place of the default encoder.
    """
    reference = drawn_frame(structures, cine, reference_frame)
    followed = follow_cine(cine, structures, reference, given, settings or Tracking(), model, progress or silent)
    return Track(**vars(followed))


def drawn_frame(structures: Drawn | None, cine: Cine, stated: int | None) -> int:
    """The frame that the structures were drawn on. Any other would displace them in every frame."""
    if not isinstance(structures, StructureSet):
        return stated or 0
    check_same_patient(structures.provenance, cine.provenance, "The structures are another patient's.")
    slices = set(structures.image_uids)
    named = [index for index, uids in enumerate(cine.image_uids) if uids & slices]
    if stated is None and len(named) > 1:
        raise InputError("The structures name several frames; give the one that they are drawn on (--reference-frame).")
    if stated is not None and named and stated not in named:
        raise InputError(f"The structures were drawn on frame {named[0]} (from 0), not on {stated}.")
    return next(iter(named), 0) if stated is None else stated


@dataclass(frozen=True, eq=False)
class TraceForecast(FollowedTrace):
    @property
    def statuses(self) -> tuple[str, ...]:
        return tuple("surprising" if flag else "tracked" for flag in self.surprising)

    @property
    def notes(self) -> list[str]:
        return list(self.trace.notes)

    def record(self) -> dict[str, Any]:
        return {"settings": self.settings.record(), "period_s": self.period_s, "notes": self.notes}

    def save(self, folder: str | Path) -> None:
        """Write `trajectories.csv` and `result.json`."""
        folder = _emptied(folder)
        _write_table(folder / "trajectories.csv", self.forecasts, self.trace.names, self.statuses)
        _write_result(folder, self.record(), self.measurements)


def forecast_trace(
    trace: Trace, *, settings: Tracking | None = None, progress: Progress | None = None
) -> TraceForecast:
    """Forecast each of a marker's positions from those that are at least a horizon older."""
    return TraceForecast(**vars(follow_trace(trace, settings or Tracking(), progress or silent)))


@dataclass(frozen=True, eq=False)
class BreathingModel(Breath):
    @property
    def outlines(self) -> StructureSet:
        """Each structure's envelope and mid-position."""
        return StructureSet(tuple(s for each in self.structures for s in (each.envelope, each.mid_position)), "Motion")

    def record(self) -> dict[str, Any]:
        return {
            "phases_percent": self.phases.percents,
            "reference_percent": self.phases.percents[self.reference],
            "trajectory_percent": PERCENTS.tolist(),
            "structures": [{"name": s.name, "centres_mm": s.centres_mm.round(3).tolist()} for s in self.structures],
        }

    def save(self, folder: str | Path) -> None:
        """Write `mid-position.nii.gz`, a field for each phase, the envelopes' masks and `result.json`.

        For DICOM phases also the mid-position image as a series, with the structures on it and on the reference phase.
        """
        folder = _emptied(folder, "structures.dcm", "structures", "fields", "mid-position")
        image = self.phases.images[self.reference]
        itk.write_image(self.mid_position, folder / "mid-position.nii.gz")
        for percent in self.phases.percents:
            itk.write_field(self.field_at(percent), folder / "fields" / f"phase-{percent:g}.nii.gz")
        if self.structures:
            save_structures(self.outlines, image, folder)
        if image.provenance and image.modality in ("CT", "CBCT", "MR"):
            self.save_mid_position(folder / "mid-position")
        _write_result(folder, self.record(), self.measurements)

    def save_mid_position(self, folder: Path) -> None:
        """A DICOM series in the phases' study and frame of reference, and `structures.dcm` on its slices."""
        source = self.phases.images[self.reference].provenance
        paths = dicom.write_series(self.mid_position, folder, source, description=UNREVIEWED.marked("Mid-position"))
        if self.structures:
            series = dicom.scan_files(paths).volumes[0]
            rt.write_structures(self.outlines, series, folder / "structures.dcm", description="Mid-position")


def model_breathing(
    phases: Phases,
    structures: Iterable[Structure] = (),
    *,
    reference_percent: float | None = None,
    progress: Progress | None = None,
) -> BreathingModel:
    """Model one breath from its phases.

    The structures were drawn on the reference phase. It must be given, unless they are a set that names it.
    """
    drawn = list(structures)
    if drawn:
        whole = structures if isinstance(structures, StructureSet) else StructureSet(tuple(drawn), "")
        reference_percent = drawn_phase(whole, phases, reference_percent)
    reference = 0 if reference_percent is None else phases.index_of(reference_percent)
    for structure in drawn:
        structure.check_frame(phases.images[reference].grid)
    breath = Breath.register(phases, reference, between(progress, 0, 0.7))
    return BreathingModel(**vars(breath.carrying(drawn, between(progress, 0.7, 1))))


def drawn_phase(structures: StructureSet, phases: Phases, stated: float | None) -> float:
    """The phase that the structures were drawn on. A guess would put the whole envelope in the wrong place."""
    source, slices = phases.images[0].provenance, set(structures.image_uids)
    check_same_patient(structures.provenance, source, "The structures are another patient's.")
    named = [
        percent
        for percent, image in zip(phases.percents, phases.images, strict=True)
        if image.provenance and any(item.sop_instance_uid in slices for item in image.provenance.slices)
    ]
    if stated is None and len(named) != 1:
        raise InputError("The structures do not say which phase they were drawn on; give it (--reference-phase).")
    if stated is not None and named and stated not in named:
        raise InputError(f"The structures were drawn on phase {named[0]:g}%, not on {stated:g}%.")
    return named[0] if stated is None else stated


def _emptied(folder: str | Path, *optional: str) -> Path:
    """An earlier run's record and optional files go first, so that none can be taken for part of this result."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    earlier = folder / "result.json"
    for path in [earlier, *(folder / name for name in optional)] if earlier.exists() else []:
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
    return folder


def _write_table(path: Path, forecasts: Forecasts, names: Sequence[str], statuses: Sequence[str]) -> None:
    kinds = {"": forecasts.actual, " forecast": forecasts.forecast, " half band": forecasts.half_band}
    table = np.stack(list(kinds.values()), -1).reshape(len(statuses), -1)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["time (s)", "status", *(as_text(f"{name}{kind} (mm)") for name in names for kind in kinds)])
        for time_s, status, row in zip(forecasts.times_s, statuses, table, strict=True):
            writer.writerow([f"{time_s:.4f}", status, *("" if np.isnan(value) else f"{value:.3f}" for value in row)])


def _write_result(folder: Path, record: dict[str, Any], measurements: Sequence[Measurement]) -> None:
    common = {"review": "unreviewed", "device": device_name(), "version": __version__}
    whole = Format.MOTION.stamped(record) | common | {"measurements": [asdict(item) for item in measurements]}
    write_record(folder / "result.json", whole)
