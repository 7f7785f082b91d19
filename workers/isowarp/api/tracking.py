"""Tracking a cine and forecasting a trace, as the public sees them."""

import csv
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isowarp.api.records import write_result
from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.geometry.cine import Cine, Trace
from isowarp.geometry.structures import StructureSet
from isowarp.io import itk, kinds
from isowarp.io.records import as_text
from isowarp.io.rt.objects import check_same_patient
from isowarp.io.saving import saving
from isowarp.motion.recording import FollowedCine, follow_cine
from isowarp.motion.regions import Drawn
from isowarp.motion.replay import Forecasts
from isowarp.motion.traces import FollowedTrace, follow_trace
from isowarp.motion.tracker import Model
from isowarp.progress import Progress, silent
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
        step_s = float(np.median(np.diff(self.cine.times_s)))
        with saving(folder, kinds.TRACKING) as draft:
            itk.write_frames(self.forecast_frames, self.cine.grid, step_s, draft / "forecast.nii.gz")
            if self.tracker.carrier.regions:
                labels = self.labels.astype(np.min_scalar_type(self.labels.max()))
                itk.write_frames(labels, self.cine.grid, step_s, draft / "labels.nii.gz")
            _write_table_and_record(draft, self, self.reading_names)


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
        with saving(folder, kinds.TRACKING) as draft:
            _write_table_and_record(draft, self, self.trace.names)


def forecast_trace(
    trace: Trace, *, settings: Tracking | None = None, progress: Progress | None = None
) -> TraceForecast:
    """Forecast each of a marker's positions from those that are at least a horizon older."""
    return TraceForecast(**vars(follow_trace(trace, settings or Tracking(), progress or silent)))


def _write_table_and_record(folder: Path, result: Track | TraceForecast, names: Sequence[str]) -> None:
    _write_table(folder / "trajectories.csv", result.forecasts, names, result.statuses)
    measurements = [asdict(item) for item in result.measurements]
    write_result(folder, kinds.TRACKING, Format.MOTION.stamped(result.record()) | {"measurements": measurements})


def _write_table(path: Path, forecasts: Forecasts, names: Sequence[str], statuses: Sequence[str]) -> None:
    columns = {"": forecasts.actual, " forecast": forecasts.forecast, " half band": forecasts.half_band}
    table = np.stack(list(columns.values()), -1).reshape(len(statuses), -1)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["time (s)", "status", *(as_text(f"{name}{kind} (mm)") for name in names for kind in columns)])
        for time_s, status, row in zip(forecasts.times_s, statuses, table, strict=True):
            writer.writerow([f"{time_s:.4f}", status, *("" if np.isnan(value) else f"{value:.3f}" for value in row)])
