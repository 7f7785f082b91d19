"""Pages and routes that record nothing themselves still leave a trace of the patients that they showed."""

from isowarp_platform.audit.models import Event
from tests.support.platform_data import write_scan
from tests.support.reviewable import add_patient, add_queued, finish


def seen(user):
    events = Event.objects.filter(actor=user, kind__in=["viewed", "listed"]).order_by("sequence")
    return [(event.kind, event.patient_id, event.details) for event in events]


def test_an_uploads_report_counts_as_a_view_of_its_patient(site, client, tmp_path):
    upload = site.upload(*write_scan(tmp_path))
    for user, path in ((site.auditor, f"/uploads/{upload.id}/"), (site.admin, f"/api/uploads/{upload.id}/report")):
        client.force_login(user)
        assert [client.get(path).status_code for _ in range(2)] == [200, 200]
        assert seen(user) == [("viewed", site.department.patients.get().id, {})]


def test_a_list_is_one_event_and_an_empty_one_is_none(site, client, tmp_path):
    site.upload(*write_scan(tmp_path), *write_scan(tmp_path, patient_id="PH-2"))
    for user in (site.auditor, site.outsider):
        client.force_login(user)
        for path in ("/patients/", "/patients/", "/api/patients"):
            client.get(path)
    pages = ("patients", "api:list_patients")
    assert seen(site.auditor) == [("listed", None, {"page": page, "patients": 2}) for page in pages]
    assert seen(site.outsider) == []


def test_a_list_that_is_asked_for_one_patient_is_a_view_of_them(site, client):
    patient = finish(add_queued(site, add_patient(site))).patient
    client.force_login(site.auditor)
    assert client.get(f"/api/results?patient_id={patient.id}").json()["count"] == 1
    assert seen(site.auditor) == [("viewed", patient.id, {})]
