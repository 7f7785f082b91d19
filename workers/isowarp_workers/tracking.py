"""The tracking task, for a cine or a marker trace."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import isowarp
from isowarp.api.motion_models import MotionModel, load_motion_model
from isowarp.api.tracking import TraceForecast, Track
from isowarp.geometry.structures import Structure
from isowarp.io.sequences import load_cine
from isowarp.progress import between
from isowarp.settings import motion
from isowarp_platform import storage
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.learning.services import check_usable, checked_folder
from isowarp_platform.motion import player
from isowarp_platform.motion.models import Breathing, Stream, Tracking
from isowarp_platform.motion.sequences import in_time
from isowarp_platform.radiotherapy.loading import load_structures, set_hashes
from isowarp_platform.results.models import ResultStatus
from isowarp_platform.results.services import publish_result
from isowarp_platform.viewing.manifests import write_json
from isowarp_workers.motion_verdicts import propose_for_tracking
from isowarp_workers.outputs import device_name


def track_cine(attempt: Attempt) -> None:
    request = Tracking.objects.get(id=attempt.job.subject_id)
    settings, folder = motion.Tracking.from_record(request.settings), attempt.scratch / "result"
    attempt.report(0.01, "Loading")
    progress = between(attempt.report, 0.05, 0.85)

    result: Track | TraceForecast
    if request.trace:
        hashes = {"trace": storage.json_sha256(request.trace.values)}
        result = isowarp.forecast_trace(isowarp.Trace(**request.trace.values), settings=settings, progress=progress)
        groups = [{"name": "Marker", "axes": list(result.trace.names), "first": 0}]
    else:
        frames, (drawn, hashes) = in_time(request.frames.all()), drawn_structures(request)
        hashes |= {f"frame_{k}": volume.sha256 for k, volume in enumerate(frames.volumes)}
        result = isowarp.track(
            load_cine(frames.intact(), request.frame_ms),
            drawn or None,
            reference_frame=next(k for k, volume in enumerate(frames.volumes) if volume.id == request.reference_id),
            settings=settings,
            model=usable_model(request),
            progress=progress,
        )
        regions = enumerate(result.tracker.carrier.regions)
        groups = [{"name": "Breathing signal", "axes": ["Signal"], "first": 0}]
        groups += [{"name": r.name, "axes": ["Left", "Posterior", "Superior"], "first": 1 + 3 * k} for k, r in regions]
    attempt.report(0.85, "Saving the result")
    if isinstance(result, Track):
        _save_with_player(result, folder)
    else:
        result.save(folder)
    (folder / "result.json").unlink()  # the result's row is its record, and knows of its review
    _write_series(result, groups, folder / "viewer")
    proposed = propose_for_tracking(request, result.measurements, is_cine=not request.trace)
    publish_result(
        attempt=attempt,
        folder=folder,
        status=ResultStatus.SUCCEEDED,
        input_hashes=hashes | ({"model": request.model.sha256} if request.model else {}),
        settings=settings.record() | ({"frame_ms": request.frame_ms} if request.frame_ms else {}),
        device=device_name(),
        measurements=proposed.measurements,
        details=result.record() | {"notes": result.notes},
        proposal=proposed.proposal,
        versions=proposed.versions | ({"model": request.model.label} if request.model else {}),
    )


def usable_model(request: Tracking | Stream) -> MotionModel | None:
    check_usable(request.model, motion.MotionTraining.name, request.patient)
    return load_motion_model(checked_folder(request.model)) if request.model else None


def drawn_structures(request: Tracking | Breathing) -> tuple[list[Structure], dict[str, str]]:
    """Under the names that the page shows, with the hashes of their files."""
    drawn = load_structures(request.structures.all())
    hashes = set_hashes(drawn)
    hashes["structures"] = storage.json_sha256([row.sha256 for row in drawn])
    return [replace(structure, name=row.label) for row, structure in drawn.items()], hashes


def _save_with_player(result: Track, folder: Path) -> None:
    frames = zip(result.cine.frames, result.estimated_frames(), result.forecast_frames, strict=True)
    # Both threads need the backward fields, so they are computed before the second starts.
    moments = zip(frames, map(result.tracker.carrier.shares, result.backward_nodes), strict=True)
    with ThreadPoolExecutor(1) as pool:
        saved = pool.submit(result.save, folder)
        _write_player(result, moments, folder)
    saved.result()


def _write_player(result: Track, moments: Iterable[player.Shown], folder: Path) -> None:
    cine, carrier = result.cine, result.tracker.carrier
    low, high = np.percentile(cine.frames[result.anchor_frame], (0.5, 99.5)).tolist()
    player.write_player(
        folder / "viewer",
        cine.grid,
        moments,
        (low, high),
        carrier.centres_mm[0] if carrier.regions else cine.grid.centre,
        {
            "times_s": cine.times_s.round(4).tolist(),
            "statuses": result.statuses,
            "reference_frame": result.reference_frame,
            "forecast": np.isfinite(result.forecasts.forecast[:, 0]).tolist(),
            "structures": [{"name": region.name, "colour": region.colour} for region in carrier.regions],
        },
    )
    worst = int(np.nanargmin(result.agreements))
    player.write_picture(folder / "viewer", worst, folder / "picture-worst-frame.png")


def _write_series(result: Track | TraceForecast, groups: Sequence[Any], folder: Path) -> None:
    def columns(values: Any) -> list[list[float | None]]:
        return [[None if np.isnan(value) else round(value, 3) for value in column] for column in values.T.tolist()]

    kinds = ("actual", "forecast", "half_band", "frozen", "held")
    folder.mkdir(parents=True, exist_ok=True)
    write_json(
        folder / player.SERIES,
        {"times_s": result.forecasts.times_s.round(4).tolist(), "statuses": result.statuses, "groups": groups}
        | {kind: columns(getattr(result.forecasts, kind)) for kind in kinds},
    )
