from tests.access.rules import ALL, ANYONE, MEMBERS, REQUESTERS, UPLOADERS, Rule, listing
from tests.support.platform_data import PATIENT_ID

API_RULES = {
    "GET /patients": listing(),
    "POST /patients/search": listing(ALL, {"search": PATIENT_ID}),
    "GET /patients/{patient_id}": Rule(ALL),
    "GET /patients/{patient_id}/studies": Rule(ALL),
    "GET /volumes/{volume_id}": Rule(ALL),
    "GET /uploads": listing(),
    "POST /uploads": Rule(UPLOADERS, {"department_id": "{department_id}"}),
    "GET /uploads/{upload_id}": Rule(ALL),
    "POST /uploads/{upload_id}/offer": Rule(UPLOADERS, {"files": []}),
    "POST /uploads/{upload_id}/files": Rule(UPLOADERS),
    "GET /uploads/{upload_id}/files": Rule(ALL),
    "POST /uploads/{upload_id}/finish": Rule(UPLOADERS),
    "GET /uploads/{upload_id}/report": Rule(ALL),
    "GET /conflicts": listing(),
    "POST /conflicts/{conflict_id}/resolve": Rule(UPLOADERS, {"resolution": "discard"}),
    "GET /patients/{patient_id}/rt-objects": Rule(ALL),
    "GET /uploads/{upload_id}/rt-objects": Rule(ALL),
    "GET /rt-objects/{rt_object_id}": Rule(ALL),
    "POST /rt-objects/{rt_object_id}/attach": Rule(UPLOADERS, {"volume_id": "{volume_id}"}),
    "POST /histogram-sets": Rule(REQUESTERS, {"dose_id": "{dose_id}", "structure_ids": ["{structure_id}"]}),
    "GET /histogram-sets/{histogram_set_id}": Rule(ALL),
}
PAGE_RULES = {
    "new_upload": ("get", {"uploader", "admin", "outsider"}),
    "upload": ("get", MEMBERS),
    "resolve_conflict": ("post", {"uploader", "admin"}),
    "patients": ("get", ANYONE),
    "patient": ("get", MEMBERS),
    "volume": ("get", MEMBERS),
    "attach": ("post", {"uploader", "admin"}),
    "dose": ("get", MEMBERS),
    "compute_histograms": ("post", MEMBERS - {"auditor"}),
}
