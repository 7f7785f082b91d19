"""The live stream's task: one long job that answers each frame in the stream's table."""

import time
from base64 import b64encode
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, Voxels
from isowarp.geometry.cine import FEWEST_FRAMES, Cine
from isowarp.motion.tracker import Pose, Tracker, Update
from isowarp.settings.motion import MotionTraining, Tracking
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.learning.services import check_usable
from isowarp_platform.motion.models import Frame, Stream
from isowarp_platform.motion.streams import POLL_S
from isowarp_workers.tracking import usable_model

IDLE_S = 600.0
"""A stream that gets no frame for this long closes itself."""
KEPT_ANSWERS = 256
MOST_STARTUP_FRAMES = 1_000
_CHECK_S = 1.0


def follow_stream(attempt: Attempt) -> None:
    stream = Stream.objects.get(id=attempt.job.subject_id)
    this, grid = Stream.objects.filter(id=stream.id), Grid(**stream.grid)
    this.update(ready=False)
    frames = _arriving(attempt, stream)
    if tracker := _start(attempt, stream, grid, frames):
        this.update(ready=True)
        attempt.report(1, "Tracking")
        answered: deque[int] = deque()
        for frame in frames:
            try:
                answer = _described(tracker.add(_voxels(frame, grid), frame.time_s), frame.with_fields)
            except InputError as refusal:
                answer = {"status": "refused", "detail": str(refusal)}
            _answer(frame, answer)
            answered.append(frame.id)
            if len(answered) > KEPT_ANSWERS + 16:
                Frame.objects.filter(id__in=[answered.popleft() for _ in range(16)]).delete()
    attempt.succeed()


def _arriving(attempt: Attempt, stream: Stream) -> Iterator[Frame]:
    """Each frame that has no answer yet, until the stream is closed or falls silent."""
    waiting = stream.frames.filter(answered=False).order_by("id")
    heard, checked = time.monotonic(), -np.inf
    while True:
        if (now := time.monotonic()) - checked > _CHECK_S:
            state = Stream.objects.filter(id=stream.id).values_list("ready", "closed").first()
            checked, (ready, closed) = now, state or (False, True)
            attempt.report(float(ready), "Tracking" if ready else "Watching the first frames")
            if closed:
                return
            # A stream may run for hours, and a reviewer may refuse its model meanwhile.
            check_usable(stream.model, MotionTraining.name, stream.patient)
        if frame := waiting.first():
            yield frame
            heard = time.monotonic()
        elif now - heard > IDLE_S:
            return
        else:
            _wait(now - heard)


def _wait(silent_s: float) -> None:
    time.sleep(POLL_S if silent_s < 2 else 20 * POLL_S)


def _start(attempt: Attempt, stream: Stream, grid: Grid, frames: Iterator[Frame]) -> Tracker | None:
    """Gather the start-up, of which an earlier attempt may have left some or all, and learn the patient from it."""
    settings, model = Tracking.from_record(stream.settings), usable_model(stream)
    startup = {frame.time_s: frame for frame in stream.frames.filter(in_startup=True).order_by("id")}
    drawn = np.frombuffer(stream.labels, np.uint8).astype(np.float32)
    labels = Image(drawn.reshape(grid.shape), grid) if drawn.size else None

    def learn() -> Tracker:
        times_s = sorted(startup)
        cine = Cine(np.array([_voxels(startup[time_s], grid) for time_s in times_s]), grid, np.array(times_s))
        reference = times_s.index(next(iter(startup)))
        return Tracker(cine, labels, reference_frame=reference, settings=settings, model=model, progress=attempt.report)

    while not startup or (max(startup) - min(startup) < settings.startup_s and len(startup) < MOST_STARTUP_FRAMES):
        if (frame := next(frames, None)) is None:
            return None
        if not frame.voxels or frame.time_s in startup:
            _answer(frame, {"status": "starting"})
        else:
            startup[frame.time_s] = frame
            Frame.objects.filter(id=frame.id).update(in_startup=True, answered=True, answer={"status": "starting"})
            if len(startup) == FEWEST_FRAMES:
                # The worker would otherwise idle through the start-up, and compile only when the patient is waiting.
                with suppress(InputError):
                    learn()
    return learn()


def _voxels(frame: Frame, grid: Grid) -> Voxels | None:
    return np.frombuffer(frame.voxels, "<f4").reshape(grid.shape) if frame.voxels else None


def _answer(frame: Frame, answer: dict[str, Any]) -> None:
    Frame.objects.filter(id=frame.id).update(answered=True, answer=answer, voxels=b"")


def _described(update: Update, with_fields: bool) -> dict[str, Any]:
    def pose(one: Pose) -> dict[str, Any]:
        structures = [
            {
                "label": moved.label,
                "centre_mm": moved.centre_mm.round(3).tolist(),
                "half_band_mm": None if moved.half_band_mm is None else moved.half_band_mm.round(3).tolist(),
                "contours_mm": [loop.round(2).tolist() for loop in moved.contours],
            }
            for moved in one.structures
        ]
        field = one.reference_to_frame.displacement_mm
        return {
            "time_s": one.time_s,
            "signal_mm": one.signal_mm,
            "signal_half_band_mm": one.signal_half_band_mm,
            "structures": structures,
            "field": b64encode(field.astype("<f4").tobytes()).decode() if with_fields else None,
        }

    agreement = update.agreement if np.isfinite(update.agreement) else None
    poses = {"now": pose(update.now), "forecast": pose(update.forecast)}
    return {"status": update.status, "late": update.late, "agreement": agreement, **poses}
