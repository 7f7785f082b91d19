import numpy as np
from django.core.files.uploadedfile import SimpleUploadedFile

from isowarp.geometry import Grid
from isowarp.geometry.cine import Trace
from isowarp_platform.motion import services, streams
from isowarp_platform.patients.models import Volume
from tests.access.rules import ALL, ANYONE, MEMBERS, REQUESTERS, Rule, listing
from tests.support.platform_motion import stage_small_cine, trained_model

TRACE = b"time (s),x\n0,1\n0.1,2\n0.2,3\n0.3,2\n"
SEQUENCE = {"reference_id": "{phase_id}"}
API_RULES = {
    "POST /trackings": Rule(REQUESTERS, SEQUENCE),
    "GET /trackings": listing(),
    "GET /trackings/{tracking_id}": Rule(ALL),
    "POST /patients/{patient_id}/traces": Rule(
        REQUESTERS, send=lambda client, path: client.post(path, {"file": SimpleUploadedFile("trace.csv", TRACE)})
    ),
    "POST /breathing-models": Rule(REQUESTERS, SEQUENCE),
    "GET /breathing-models": listing(),
    "GET /breathing-models/{breathing_id}": Rule(ALL),
    "POST /streams": Rule(REQUESTERS, {"patient_id": "{patient_id}", "shape": [1, 16, 16], "spacing_mm": [5, 2, 2]}),
    "GET /streams/{stream_id}": Rule(ALL),
    "DELETE /streams/{stream_id}": Rule(REQUESTERS),
    "POST /streams/{stream_id}/frames": Rule(
        REQUESTERS, send=lambda client, path: client.post(f"{path}?time_s=1", b"", "application/octet-stream")
    ),
    "GET /streams/{stream_id}/frames/{frame}": Rule(ALL),
    "POST /models/motion": Rule(REQUESTERS, {"name": "Liver", "volume_ids": ["{phase_id}"]}),
    "POST /models/registration": Rule(REQUESTERS, {"name": "Pelvis", "volume_ids": ["{volume_id}", "{moving_id}"]}),
    "GET /models": listing(),
    "GET /models/{model_id}": Rule(ALL),
    "POST /models/{model_id}/decisions": Rule({"reviewer"}, {"verdict": "refused", "comment": "No."}),
}
PAGE_RULES = {
    "new_tracking": ("get", MEMBERS - {"auditor"}),
    "new_trace": ("get", MEMBERS - {"auditor"}),
    "new_breathing": ("get", MEMBERS - {"auditor"}),
    "tracking": ("get", MEMBERS),
    "breathing": ("get", MEMBERS),
    "cine_file": ("get", MEMBERS),
    "models": ("get", ANYONE),
    "new_model": ("get", ANYONE - {"auditor"}),
    "model": ("get", MEMBERS),
    "decide_model": ("post", {"reviewer"}),
}


def rows(site, known):
    phases: list[Volume] = stage_small_cine(site, slices=2)
    ours = {"user": site.uploader, "patient": phases[0].patient}
    stream = streams.open_stream(**ours, grid=Grid((1, 16, 16)))
    frame = streams.send_frame(user=site.uploader, stream=stream, time_s=0, data=b"", dtype="uint8", with_fields=False)
    known["result"].viewer_folder.mkdir(parents=True, exist_ok=True)
    (known["result"].viewer_folder / "plane-0-0.bin").touch()
    return {
        "phase": phases[0],
        "tracking": services.request_trace_forecast(**ours, trace=Trace(np.eye(4, 3), np.arange(4))),
        "breathing": services.request_breathing_model(user=site.uploader, reference=phases[0]),
        "stream": stream,
        "frame": frame.id,
        "model": trained_model(site, [phases]),
        "cine_file": "plane-0-0.bin",
    }
