"""The web server's side of a live stream. Frames and answers pass through a table, so the worker may be anywhere."""

import math
import time
from dataclasses import asdict
from typing import Any

import numpy as np
from django.db import transaction

from isowarp.errors import InputError
from isowarp.geometry import Grid
from isowarp.settings.motion import MotionTraining, Tracking
from isowarp_platform.accounts.access import Action, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.entity import StaleError
from isowarp_platform.jobs.models import ACTIVE, Job, JobKind
from isowarp_platform.jobs.services import request_job
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.services import check_usable
from isowarp_platform.motion.models import Frame, Stream
from isowarp_platform.patients.models import Patient

MOST_VOXELS = 512 * 512
MOST_WAITING = 2_000
"""Frames without an answer. A worker that is starting up is a few hundred behind."""
MOST_OPEN = 16
POLL_S = 0.001


@transaction.atomic
def open_stream(
    *,
    user: User | None,
    patient: Patient,
    grid: Grid,
    labels: bytes = b"",
    settings: Tracking | None = None,
    model: ModelVersion | None = None,
) -> Stream:
    """`labels` has one byte for each voxel of the first frame that will be sent."""
    require(user, Action.REGISTER, patient.department_id)
    if grid.size > MOST_VOXELS or sorted(grid.shape)[1] < 16:
        raise InputError(f"A live frame must be at least 16 by 16, and may have up to {MOST_VOXELS:,} voxels.")
    if labels and (len(labels) != grid.size or not any(labels)):
        raise InputError(f"The labels need one byte for each of the {grid.size:,} voxels, and not all of them 0.")
    check_usable(model, MotionTraining.name, patient)
    streams = Job.objects.filter(kind=JobKind.STREAM, department_id=patient.department_id)
    if streams.filter(state__in=ACTIVE).count() >= MOST_OPEN:
        raise InputError(f"The department has {MOST_OPEN} streams open; close one first.")
    record = (settings or Tracking()).record()
    stream = Stream(patient=patient, grid=asdict(grid), labels=labels, model=model, settings=record)
    stream.job = request_job(user, JobKind.STREAM, EventKind.STREAM_OPENED, stream, patient)
    stream.save()
    return stream


def send_frame(*, user: User, stream: Stream, time_s: float, data: bytes, dtype: str, with_fields: bool) -> Frame:
    """`data` is the frame's little-endian values in the order of its array, or empty for a frame that was dropped."""
    require(user, Action.REGISTER, stream.job.department_id)
    if stream.closed or not stream.job.is_active:
        raise StaleError(f"The stream has ended. {stream.job.message if stream.job.can_retry else ''}".strip())
    kind = np.dtype(dtype).newbyteorder("<")
    if data and len(data) != (wanted := math.prod(stream.grid["shape"]) * kind.itemsize):
        raise InputError(f"A frame of {dtype} values must have {wanted:,} bytes, and this has {len(data):,}.")
    voxels = np.frombuffer(data, kind).astype("<f4")
    if not (np.isfinite(voxels).all() and abs(time_s) < 1e11):
        raise InputError("A frame's time and voxels must be finite numbers.")
    if stream.frames.filter(answered=False).count() >= MOST_WAITING:
        raise StaleError(f"{MOST_WAITING:,} frames are waiting for the stream's worker; check that one is running.")
    return stream.frames.create(time_s=time_s, voxels=voxels.tobytes(), with_fields=with_fields)


def answer_to(frame_id: int, wait_s: float) -> dict[str, Any] | None:
    """None if the worker has not answered within the time."""
    deadline, pause_s = time.monotonic() + wait_s, POLL_S
    answers = Frame.objects.filter(id=frame_id, answered=True).values_list("answer", flat=True)
    while (answer := answers.first()) is None and time.monotonic() < deadline:
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.1, 0.05)
    return answer


def close_stream(*, user: User, stream: Stream) -> None:
    """Its job ends once the worker has noticed."""
    require(user, Action.REGISTER, stream.job.department_id)
    Stream.objects.filter(id=stream.id).update(closed=True)


def drop_frames(*, job: Job, **_: Any) -> None:
    """Live frames are a patient's images that no upload brought, so none outlasts its stream."""
    if job.kind == JobKind.STREAM:
        Frame.objects.filter(stream_id=job.subject_id).delete()
        Stream.objects.filter(id=job.subject_id).update(closed=True, ready=False, labels=b"")
