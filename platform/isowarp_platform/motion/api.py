from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Field, File, Query, Router, Schema, UploadedFile
from ninja.pagination import paginate
from pydantic import Base64Bytes

from isowarp.geometry.grid import AXIAL, Grid, Shape, Triple
from isowarp.io.traces import trace_from
from isowarp.settings import motion
from isowarp_platform.audit.services import record_view
from isowarp_platform.description import takes
from isowarp_platform.jobs.api import JobOut
from isowarp_platform.jobs.models import JobState
from isowarp_platform.learning.selectors import get_model
from isowarp_platform.motion import selectors, services, streams
from isowarp_platform.motion.models import Breathing, Stream, Tracking
from isowarp_platform.patients.selectors import get_patient, get_volume
from isowarp_platform.radiotherapy.selectors import get_structures
from isowarp_platform.rest import Request, StrictSchema
from isowarp_platform.results.api import ResultOut
from isowarp_platform.results.models import Standing

router = Router(tags=["motion"])


class NewBreathingModel(StrictSchema):
    reference_id: UUID = Field(description="The frame or phase that the structures are drawn on.")
    structure_ids: list[UUID] = Field([], max_length=motion.MOST_STRUCTURES)


class NewTracking(NewBreathingModel):
    settings: dict[str, Any] = {}
    model_id: UUID | None = None
    frame_ms: float | None = None


class BreathingOut(Schema):
    id: UUID
    created_at: datetime
    patient_id: UUID
    reference_id: UUID | None
    state: JobState | Standing
    job: JobOut
    result: ResultOut | None


class TrackingOut(BreathingOut):
    settings: dict[str, Any]
    model_id: UUID | None


class NewStream(StrictSchema):
    patient_id: UUID
    shape: Shape = Field(description="Slices, rows, columns.")
    spacing_mm: Triple
    origin_mm: Triple = (0, 0, 0)
    direction: tuple[Triple, Triple, Triple] = Field(AXIAL, description="The LPS unit vector along each axis.")
    labels: Base64Bytes = Field(b"", description="One byte for each voxel of the first frame, in base64.")
    settings: dict[str, Any] = {}
    model_id: UUID | None = None


class StreamOut(Schema):
    id: UUID
    patient_id: UUID
    settings: dict[str, Any]
    ready: bool
    closed: bool
    job: JobOut


class Sent(Schema):
    time_s: float
    dtype: Literal["float32", "uint8", "uint16", "int16"] = "float32"
    fields: bool = Field(False, description="Also return the displacement fields.")
    wait_s: Annotated[float, Field(ge=0, le=10)] = 2


class FrameAnswer(Schema):
    frame: int
    status: str = Field(description="waiting, starting, refused, or the status of a tracked frame.")
    detail: str = ""
    late: bool = False
    agreement: float | None = None
    now: dict[str, Any] | None = None
    forecast: dict[str, Any] | None = None


@router.post("/trackings", response={201: TrackingOut})
def request_tracking(request: Request, body: NewTracking) -> Tracking:
    """Follow and forecast the cine that the reference volume is a frame of."""
    return services.request_tracking(
        user=request.auth,
        reference=get_volume(request.auth, body.reference_id),
        structures=get_structures(request.auth, body.structure_ids),
        settings=motion.Tracking.from_record(body.settings),
        model=get_model(request.auth, body.model_id) if body.model_id else None,
        frame_ms=body.frame_ms,
    )


@router.post("/patients/{uuid:patient_id}/traces", response={201: TrackingOut})
def request_trace_forecast(
    request: Request,
    patient_id: UUID,
    file: File[UploadedFile],
    horizon_ms: float = motion.Tracking.horizon_ms,
    startup_s: float = motion.Tracking.startup_s,
) -> Tracking:
    """Forecast a marker trace, given as a CSV file."""
    patient, settings = get_patient(request.auth, patient_id), motion.Tracking(horizon_ms, startup_s)
    return services.request_trace_forecast(
        user=request.auth, patient=patient, trace=trace_from(file), settings=settings
    )


@router.get("/trackings", response=list[TrackingOut])
@paginate
def list_trackings(request: Request, patient_id: UUID | None = None) -> QuerySet[Tracking]:
    return selectors.list_trackings(request.auth, patient_id)


@router.get("/trackings/{uuid:tracking_id}", response=TrackingOut)
def get_tracking(request: Request, tracking_id: UUID) -> Tracking:
    found = selectors.get_tracking(request.auth, tracking_id)
    record_view(user=request.auth, patient=found.patient, subject=found)
    return found


@router.post("/breathing-models", response={201: BreathingOut})
def request_breathing_model(request: Request, body: NewBreathingModel) -> Breathing:
    """Trajectories, envelopes and the mid-position image of the 4DCT that the reference volume is a phase of."""
    reference, structures = (
        get_volume(request.auth, body.reference_id),
        get_structures(request.auth, body.structure_ids),
    )
    return services.request_breathing_model(user=request.auth, reference=reference, structures=structures)


@router.get("/breathing-models", response=list[BreathingOut])
@paginate
def list_breathing_models(request: Request, patient_id: UUID | None = None) -> QuerySet[Breathing]:
    return selectors.list_breathing_models(request.auth, patient_id)


@router.get("/breathing-models/{uuid:breathing_id}", response=BreathingOut)
def get_breathing_model(request: Request, breathing_id: UUID) -> Breathing:
    found = selectors.get_breathing_model(request.auth, breathing_id)
    record_view(user=request.auth, patient=found.patient, subject=found)
    return found


@router.post("/streams", response={201: StreamOut})
def open_stream(request: Request, body: NewStream) -> Stream:
    """Start a live tracking. Its answers are unreviewed, and it stores no result."""
    return streams.open_stream(
        user=request.auth,
        patient=get_patient(request.auth, body.patient_id),
        grid=Grid(body.shape, body.spacing_mm, body.origin_mm, body.direction),
        labels=body.labels,
        settings=motion.Tracking.from_record(body.settings),
        model=get_model(request.auth, body.model_id) if body.model_id else None,
    )


@router.get("/streams/{uuid:stream_id}", response=StreamOut)
def get_stream(request: Request, stream_id: UUID) -> Stream:
    return selectors.get_stream(request.auth, stream_id)


@router.delete("/streams/{uuid:stream_id}", response={204: None})
def close_stream(request: Request, stream_id: UUID) -> None:
    streams.close_stream(user=request.auth, stream=selectors.get_stream(request.auth, stream_id))


@router.post(
    "/streams/{uuid:stream_id}/frames",
    response=FrameAnswer,
    throttle=[],
    openapi_extra=takes("application/octet-stream", required=False),
)
def send_frame(request: Request, stream_id: UUID, sent: Query[Sent]) -> dict[str, Any]:
    """The body is the frame's raw little-endian values, or empty for a dropped frame.

    Once the stream is ready, the reply waits for the worker's answer.
    """
    stream = selectors.get_stream(request.auth, stream_id)
    frame = streams.send_frame(
        user=request.auth,
        stream=stream,
        time_s=sent.time_s,
        data=request.body,
        dtype=sent.dtype,
        with_fields=sent.fields,
    )
    answer = streams.answer_to(frame.id, sent.wait_s) if stream.ready else {"status": "starting"}
    return {"frame": frame.id, **(answer or {"status": "waiting"})}


@router.get("/streams/{uuid:stream_id}/frames/{int:frame}", response=FrameAnswer)
def get_answer(request: Request, stream_id: UUID, frame: int) -> dict[str, Any]:
    """For a frame that was not answered in time. Only recent answers are kept."""
    stream = selectors.get_stream(request.auth, stream_id)
    found = get_object_or_404(stream.frames.defer("voxels"), id=frame)
    record_view(user=request.auth, patient=stream.patient, subject=stream)
    return {"frame": frame, **(found.answer or {"status": "waiting"})}
