"""Every list, with the filters that are hardest on it. Pages take their filters by POST."""

from datetime import timedelta

from django.utils import timezone

from isowarp_platform.patients.models import Patient

PAGES = ("", "patients/", "results/", "uploads/", "sendings/", "notices/", "protocols/", "users/", "departments/")
ROUTES = ("patients", "results", "worklist", "registrations", "derivations", "uploads", "jobs", "sendings", "notices")


def requests_for_lists(site):
    """Each is a path and what to post, or None to get it."""
    patient = Patient.objects.filter(department=site.department).earliest("created_at")
    long_ago = str(timezone.localdate() - timedelta(days=900))
    one, everyone = {"search": patient.dicom_id}, {"search": "phantom"}
    trail = [one, everyone, {"kind": "viewed"}, {"kind": "viewed", "until": long_ago}, {"until": long_ago}]
    trail += [{"kind": "viewed", "actor_id": site.reviewer.id}, {"kind": "sent"}, {"page": 1000}]
    trail += [{"department_id": site.department.id, "kind": "viewed", "patient_id": patient.id}]
    history = [one, everyone, {"verdict": "override"}, {"reviewer_id": site.reviewer.id}, {"until": long_ago}]
    history += [{"method": "rigid"}, {"page": 100}]
    return [
        *((f"/{page}", None) for page in (*PAGES, "history/", "audit/")),
        *((f"/{page}/", data) for page in ("patients", "results") for data in (one, everyone, {"page": 100})),
        ("/results/", {"state": "rejected", "verdict": "fail"}),
        *(("/audit/", data) for data in trail),
        *(("/history/", data) for data in history),
        *((f"/api/{route}", None) for route in (*ROUTES, "users", "history", "history/trends", "audit")),
        (f"/api/audit?patient_id={patient.id}", None),
    ]


def ask(client, path, data):
    response = client.get(path) if data is None else client.post(path, data)
    assert response.status_code == 200, (path, data, response.status_code)
    return response
