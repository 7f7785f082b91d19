import numpy as np

from isowarp.io.dicom import read_header
from isowarp_platform import storage
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.patients.models import Series
from isowarp_platform.results.services import publish_result
from isowarp_platform.xrays.models import XRay
from isowarp_platform.xrays.services import request_location
from tests.access.rules import ALL, MEMBERS, REQUESTERS, Rule, listing
from tests.support.xrays import write_rt_image

API_RULES = {
    "GET /patients/{patient_id}/xrays": Rule(ALL),
    "GET /locations": listing(),
    "POST /locations": Rule(REQUESTERS, {"ct_id": "{volume_id}", "xray_ids": ["{xray_id}"]}),
    "POST /models/xray": Rule(REQUESTERS, {"name": "Spine", "volume_ids": ["{volume_id}"], "xray_ids": ["{xray_id}"]}),
    "GET /locations/{location_id}": Rule(ALL),
    "POST /locations/{location_id}/reruns": Rule(REQUESTERS),
}
PAGE_RULES = {
    "new_location": ("get", MEMBERS - {"auditor"}),
    "location": ("get", MEMBERS),
    "location_layer": ("get", MEMBERS),
    "relocate": ("post", MEMBERS - {"auditor"}),
}


def rows(site, known):
    """The X-ray is filed by hand, since staging it would run the walk's queued jobs too."""
    ct = known["volume"]
    path = write_rt_image(storage.folder("xray.dcm"), FrameOfReferenceUID=ct.frame_of_reference)
    sha256 = storage.file_sha256(path)
    storage.archive_originals(site.department.id, {sha256: path})
    series = Series.objects.create(study=ct.series.study, uid="1.2.9", modality="RTIMAGE", is_image=True)
    xray = XRay.objects.create(series=series, sha256=sha256, size=1, header=read_header(path).to_record())
    location = request_location(user=None, ct=ct, xrays=[xray])
    attempt = claim(location.job_id)
    folder, unmoved = attempt.scratch / "result", np.eye(4).tolist()
    (folder / "viewer").mkdir(parents=True)
    (folder / "viewer" / "fusion.json").write_text("{}")
    pose = {"matrix": unmoved, "start": unmoved, "pivot_mm": [0, 0, 0], "verdict": "fail"}
    details = pose | {"reasons": [], "offset": [], "couch": None}
    empty = {"input_hashes": {}, "settings": {}, "measurements": []}
    publish_result(attempt=attempt, folder=folder, status="succeeded", device="cpu", details=details, **empty)
    return {"xray": xray, "location": location, "layer": "fusion.json"}
