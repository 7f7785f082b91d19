from isowarp_platform.protocols.models import Run
from isowarp_platform.protocols.services import Steps, add_protocol
from isowarp_platform.reviews.services import decide, set_policy
from tests.access.rules import ADMINS, ALL, ANYONE, MEMBERS, REQUESTERS, Rule, listing
from tests.support.platform import add_user
from tests.support.reviewable import add_patient, add_queued, finish

POLICY = {"self_review": False, "second_signature": "never"}
PROTOCOL = {"name": "Daily", "arriving_modality": "CBCT", "reference_modality": "CT"}
API_RULES = {
    "GET /worklist": listing(),
    "GET /notices": listing(),
    "POST /notices/read": listing(),
    "PUT /notices/email": listing(ALL, {"address": ""}),
    "GET /protocols": listing(),
    "POST /protocols": Rule(ADMINS, PROTOCOL | {"department_id": "{department_id}"}),
    "PUT /protocols/{protocol_id}": Rule(ADMINS, PROTOCOL),
    "DELETE /protocols/{protocol_id}": Rule(ADMINS),
    "GET /protocol-runs": listing(),
    "POST /protocol-runs/{run_id}/retry": Rule(REQUESTERS),
    "POST /protocol-runs/{run_id}/dismiss": Rule(REQUESTERS),
    "GET /departments/{department_id}/review-policy": Rule(ALL),
    "PUT /departments/{department_id}/review-policy": Rule(ADMINS, POLICY),
    "POST /results/{result_id}/countersignatures": Rule({"reviewer"}, {"decision_id": "{half_signed_id}"}),
    "GET /results/{result_id}/comments": Rule(ALL),
    "POST /results/{result_id}/comments": Rule(REQUESTERS, {"text": "Seen."}),
    "GET /results/{result_id}/report": Rule(ALL),
    "GET /results/{result_id}/whereabouts": Rule(ALL),
    "GET /jobs": listing(),
    "GET /jobs/{job_id}": Rule(ALL),
    "POST /jobs/{job_id}/cancel": Rule(REQUESTERS),
    "POST /jobs/{job_id}/retry": Rule(REQUESTERS),
    "GET /results": listing(),
    "GET /results/{result_id}": Rule(ALL),
    "GET /results/{result_id}/files/{name}": Rule(REQUESTERS),
    "GET /results/{result_id}/decisions": Rule(ALL),
    "POST /results/{result_id}/decisions": Rule({"reviewer"}, {"verdict": "accepted", "supersedes": "{decision_id}"}),
    "POST /propagations": Rule(
        REQUESTERS, {"registration_id": "{registration_id}", "structure_ids": ["{structure_id}"]}
    ),
    "POST /accumulations": Rule(
        REQUESTERS,
        {"target_id": "{volume_id}", "doses": [{"dose_id": "{dose_id}", "registration_id": "{registration_id}"}]},
    ),
    "GET /derivations": listing(),
    "GET /derivations/{derivation_id}": Rule(ALL),
    "GET /results/{result_id}/histograms": Rule(ALL),
    "GET /results/{result_id}/exports": Rule(ALL),
    "POST /results/{result_id}/exports": Rule(REQUESTERS),
}
PAGE_RULES = {
    "worklist": ("get", ANYONE),
    "cancel_job": ("post", MEMBERS - {"auditor"}),
    "retry_job": ("post", MEMBERS - {"auditor"}),
    "new_propagation": ("get", MEMBERS - {"auditor"}),
    "new_accumulation": ("get", MEMBERS - {"auditor"}),
    "results": ("get", ANYONE),
    "derivation": ("get", MEMBERS),
    "export": ("post", MEMBERS - {"auditor"}),
    "send": ("post", MEMBERS - {"auditor"}),
    "plotly_script": ("get", ANYONE),
    "download": ("get", MEMBERS - {"auditor"}),
    "report": ("get", MEMBERS),
    "whereabouts": ("get", MEMBERS),
    "first_case": ("follow", ANYONE),
    "next_case": ("follow", MEMBERS),
    "open_job": ("follow", MEMBERS),
    "job": ("get", MEMBERS),
    "policies": ("get", {"admin", "outsider"}),
    "change_policy": ("post", {"admin"}),
    "notices": ("get", ANYONE),
    "notice_bell": ("get", ANYONE),
    "read_notices": ("post", ANYONE),
    "notice_address": ("post", ANYONE),
    "protocols": ("get", ANYONE),
    "new_protocol": ("get", {"admin", "outsider"}),
    "protocol": ("get", {"admin"}),
    "remove_protocol": ("post", {"admin"}),
    "retry_run": ("post", MEMBERS - {"auditor"}),
    "dismiss_run": ("post", MEMBERS - {"auditor"}),
}


def rows(site, known):
    protocol = add_protocol(user=None, department=site.department, steps=Steps("Secret", "PT", "MR"))
    set_policy(user=None, department=site.department, self_review=False, second_signature="always")
    waiting = finish(add_queued(site, add_patient(site, "Secret^Other", "SECRET-2"))).result
    half_signed = decide(user=add_user(site.department, "first", "reviewer"), result=waiting, verdict="accepted")
    set_policy(user=None, department=site.department, **POLICY)
    run = Run.objects.create(protocol=protocol, volume=known["volume"])
    return {"protocol": protocol, "run": run, "waiting": waiting, "half_signed": half_signed}
