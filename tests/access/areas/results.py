from tests.access.rules import ALL, ANYONE, MEMBERS, REQUESTERS, Rule, listing

API_RULES = {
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
}
