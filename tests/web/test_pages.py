"""What the pages show and what their forms do, through Django's test client."""

import re
from dataclasses import dataclass

import pytest
from django.db import connection
from django.template.loader import render_to_string
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils.html import escape

from isowarp.settings import METHODS, Method
from isowarp.settings.schema import setting
from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.registrations.models import Registration
from isowarp_platform.reviews.services import decide
from isowarp_web.wording import figure
from tests.support.platform import PASSWORD
from tests.support.reviewable import add_patient, add_queued, add_volume, finish

MARKUP = "<img src=x onerror=alert(1)>\"'"


def section(response, label):
    return re.search(rf'<section[^>]*aria-label="{label}".*?</section>', response.text, re.DOTALL)[0]


def test_markup_in_names_and_comments_stays_text_and_no_address_or_title_names_a_patient(site, signed_in):
    patient = add_patient(site, MARKUP, MARKUP)
    done, waiting = finish(add_queued(site, patient, description=MARKUP)), add_queued(site, patient)
    decide(user=site.reviewer, result=done.result, verdict="rejected", comment=MARKUP)
    client = signed_in("admin")
    pages = ["", "patients/", f"patients/{patient.id}/", f"patients/{patient.id}/register/", "results/", "audit/"]
    for page in [*pages, f"volumes/{done.fixed_id}/", f"registrations/{done.id}/", f"registrations/{waiting.id}/"]:
        text = client.get(f"/{page}").text
        assert escape(MARKUP) in text, page
        assert "<img src=x" not in text, page
        assert not re.search(r'(?:href="|action="|hx-\w+="|<title>)[^"<]*onerror', text), page


def test_the_worklist_sorts_work_by_state_and_gives_a_failures_cause(site, signed_in):
    jobs = {name: add_queued(site, add_patient(site, name)) for name in ("Older", "Newer", "Running", "Failed", "Done")}
    finish(jobs["Older"])
    finish(jobs["Newer"])
    claim(jobs["Running"].job_id).report(0.4, "Aligning")
    claim(jobs["Failed"].job_id).fail("The images do not overlap.")
    decide(user=site.reviewer, result=finish(jobs["Done"]).result, verdict="accepted")
    response = signed_in("reviewer").get("/")
    shown = {
        label: re.findall(rf'/">({"|".join(jobs)})</a>', section(response, label))
        for label in ("Awaiting review", "In progress", "Failed or cancelled", "Decided")
    }
    assert list(shown.values()) == [["Older", "Newer"], ["Running"], ["Failed"], ["Done"]]
    assert re.search(r'value="0\.40*".*Aligning', section(response, "In progress"), re.DOTALL)
    assert "The images do not overlap." in section(response, "Failed or cancelled")


def test_cancel_and_retry_come_back_only_to_our_own_pages(site, signed_in):
    job, client = add_queued(site, add_patient(site)).job, signed_in("uploader")
    assert client.post(f"/jobs/{job.id}/cancel/", {"next": "/patients/"}).url == "/patients/"
    assert "The job has ended already." in client.post(f"/jobs/{job.id}/cancel/", follow=True).text
    assert client.post(f"/jobs/{job.id}/retry/", {"next": "//elsewhere.invalid/"}).url == "/"
    job.refresh_from_db()
    assert job.state == "queued"


def test_lists_make_no_more_queries_for_more_rows(site, signed_in):
    client, patient = signed_in("admin"), add_patient(site)

    def add_rows_and_count():
        decide(user=site.reviewer, result=finish(add_queued(site, patient)).result, verdict="accepted")
        finish(add_queued(site, patient))
        add_queued(site, add_patient(site))
        client.get(f"/patients/{patient.id}/")
        with CaptureQueriesContext(connection) as queries:
            for page in ("/", "/patients/", f"/patients/{patient.id}/", "/results/", "/audit/"):
                assert client.get(page).status_code == 200
        return len(queries)

    add_rows_and_count()  # The first look at a list is recorded in the trail.
    assert add_rows_and_count() == add_rows_and_count()


def test_a_registration_needs_only_two_series(site, signed_in):
    patient, client = add_patient(site), signed_in("uploader")
    fixed, moving, foreign = add_volume(patient), add_volume(patient), add_volume(add_patient(site, "Other", "2"))
    address = f"/patients/{patient.id}/register/"
    assert "Choose the moving series." in client.post(address, {"fixed": fixed.id}).text
    assert "Choose the moving series." in client.post(address, {"fixed": fixed.id, "moving": foreign.id}).text
    assert "Choose the moving series." in client.post(address, {"fixed": fixed.id, "moving": "nonsense"}).text
    assert "are the same" in client.post(address, {"fixed": fixed.id, "moving": fixed.id}).text
    response = client.post(address, {"fixed": fixed.id, "moving": moving.id})
    registration = Registration.objects.get()
    assert response.url == f"/registrations/{registration.id}/"
    assert (registration.fixed, registration.method) == (fixed, METHODS["deformable"]().record())


def test_a_new_method_gets_its_form_from_its_settings(site, signed_in, monkeypatch):
    @dataclass(frozen=True)
    class Trial(Method):
        """A method that the pages have never heard of."""

        name = label = "trial"
        smoothing_mm: float = setting(3.0, "Width of the filter.", limits=(1, 9))
        steps: int = setting(5, "How many.")
        careful: bool = setting(True, "Whether to take care.")

    monkeypatch.setitem(METHODS, "trial", Trial)
    patient, client = add_patient(site), signed_in("uploader")
    address = f"/patients/{patient.id}/register/"
    given = {"fixed": add_volume(patient).id, "moving": add_volume(patient).id, "method": "trial"}
    assert "Smoothing (mm)" in client.get(address).text
    assert "less than or equal to 9" in client.post(address, given | {"trial-smoothing_mm": 12}).text
    client.post(address, given | {"trial-smoothing_mm": 2.5, "rigid-similarity": "ignored"})
    assert Registration.objects.get().method == {"name": "trial", "smoothing_mm": 2.5, "steps": 5, "careful": False}


def test_missing_evidence_and_divergence_are_shown_as_such(site, signed_in):
    registration = finish(add_queued(site, add_patient(site)), status="diverged")
    response = signed_in("reviewer").get(f"/registrations/{registration.id}/")
    for text in ("0.000420 %", "Not applicable", "The contrasts differ.", "Failed"):
        assert text in section(response, "Measurements")
    assert "The solver diverged" in response.text
    assert "mutual information" in response.text


def test_a_decision_that_crosses_another_keeps_its_comment_and_shows_the_other(site, signed_in):
    registration = finish(add_queued(site, add_patient(site)))
    other = decide(user=site.reviewer, result=registration.result, verdict="rejected", comment="Spine is off")
    given = {"verdict": "accepted", "level": 1, "permitted_uses": "dose", "comment": "Looks right", "supersedes": ""}
    text = signed_in("reviewer").post(f"/registrations/{registration.id}/", given).text
    for expected in ("came in meanwhile", "Spine is off", "Looks right", f'name="supersedes" value="{other.id}"'):
        assert expected in text
    assert registration.result.decisions.count() == 1


def test_fetching_an_image_directly_is_audited_and_bad_requests_are_named(site, signed_in):
    volume, client = add_volume(add_patient(site)), signed_in("auditor")
    address = f"/volumes/{volume.id}/slice/?channels=fixed&axis=0&index="
    assert client.get(address + "1").getvalue() == bytes(3 * 4 * 2)
    assert Event.objects.filter(kind=EventKind.VIEWED, subject_id=volume.id, actor=site.auditor).count() == 1
    assert client.get(address + "2").text == "The image has no such slice."
    assert client.get(address + "x").status_code == 400


def test_the_audit_list_filters_and_an_unreadable_filter_matches_nothing(site, signed_in):
    for name in ("Alpha", "Beta"):
        result = finish(add_queued(site, add_patient(site, name, name))).result
        decide(user=site.reviewer, result=result, verdict="accepted", comment=f"{name} is fine")
    client = signed_in("auditor")

    def comments(**filters):
        return [entry.comment for entry in client.post("/audit/", filters).context["entries"]]

    assert comments(kind="result_accepted") == ["Beta is fine", "Alpha is fine"]
    assert comments(kind="result_accepted", search="alpha") == ["Alpha is fine"]
    assert comments(until="2001-01-01") == comments(since="yesterday") == []
    assert "Alpha" not in client.get(f"/audit/?patient={result.patient_id}").text


def test_changing_the_password_needs_the_old_one_and_keeps_only_this_session(site, signed_in):
    client, elsewhere = signed_in("reviewer"), signed_in("reviewer")
    given = {"current": PASSWORD, "new": "a-longer-phrase-9", "again": "a-longer-phrase-9"}
    assert "current password is wrong" in client.post("/account/password/", given | {"current": "no"}).text
    assert "differ" in client.post("/account/password/", given | {"again": "other"}).text
    assert "too short" in client.post("/account/password/", given | {"new": "x1", "again": "x1"}).text
    assert "Your password is changed" in client.post("/account/password/", given, follow=True).text
    assert elsewhere.get("/").status_code == 302


def test_a_token_is_shown_once_and_works_until_it_is_revoked(site, signed_in):
    client = signed_in("uploader")
    secret = client.post("/account/tokens/", {"name": "script"}).context["secret"]
    script = Client(headers={"Authorization": f"Bearer {secret}"})
    assert script.get("/api/patients").status_code == 200
    assert secret not in client.get("/account/tokens/").text
    client.post(f"/account/tokens/{site.uploader.tokens.get().id}/revoke/")
    assert script.get("/api/patients").status_code == 401


def test_five_failed_sign_ins_bring_the_lock_out_page_even_with_the_right_password(site):
    client = Client()
    answers = [client.post("/sign-in/", {"username": "reviewer", "password": "no"}) for _ in range(5)]
    answers.append(client.post("/sign-in/", {"username": "reviewer", "password": PASSWORD}))
    assert [answer.status_code for answer in answers] == [200] * 4 + [429] * 2
    assert "Too many failed sign-ins" in answers[-1].text
    assert client.get("/").status_code == 302
    assert client.post("/sign-in/", {"username": "admin", "password": PASSWORD}).url == "/"


def test_errors_get_pages_that_name_the_cause(site, signed_in):
    assert "Your role does not let you read the audit trail." in signed_in("uploader").get("/audit/").text
    assert "Nothing is at this address" in signed_in("uploader").get("/nowhere/").text
    assert "The form has expired" in signed_in("uploader", enforce_csrf_checks=True).post("/sign-out/").text
    assert "password is wrong" in Client().post("/sign-in/", {"username": "admin", "password": "no"}).text
    assert "Something went wrong" in render_to_string("500.html")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.000004, "0.00000400"),
        (0.9999995, "1.00"),
        (99.99, "100"),
        (12345.6, "12346"),
        (-0.98765, "−0.988"),
        (-0.0, "0"),
    ],
)
def test_figures_are_never_rounded_to_zero_or_put_in_exponent_form(value, text):
    assert figure(value) == text
