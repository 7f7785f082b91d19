"""Levels, uses, overrides, self-review and second signatures, through the REST API."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from threading import Barrier
from uuid import UUID

import pytest
from django.db import connection, transaction

from isowarp.errors import InputError
from isowarp_platform import storage
from isowarp_platform.entity import StaleError
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.jobs.models import Job
from isowarp_platform.results.models import Proposal, Result
from isowarp_platform.results.services import download_file, publish_result
from isowarp_platform.reviews.integrity import problems
from isowarp_platform.reviews.models import Comment, Countersignature, Decision, Policy
from isowarp_platform.reviews.services import add_comment, countersign, decide, set_policy
from tests.support.deciding import rule
from tests.support.platform import add_user
from tests.support.platform_data import stored_result
from tests.support.reviewable import add_patient, add_queued

FAILING = Proposal("fail", ["The bound exceeds the tolerance."], 7.5)


def require_second(site, when="always"):
    set_policy(user=site.admin, department=site.department, self_review=False, second_signature=when)
    return add_user(site.department, "second", "reviewer")


def test_rows_from_before_the_terms_existed_keep_their_hashes():
    key = UUID(int=1)
    old = {"kind": "registration", "status": "succeeded", "input_hashes": {"fixed": "a"}, "file_hashes": {}}
    old |= {"settings": {"name": "rigid"}, "software_version": "0.1.0", "device": "cpu", "measurements": []}
    old |= {"id": key, "patient_id": key}
    assert Result(**old, method="rigid", permitted_uses=["dose"]).sha256 == storage.json_sha256(old)
    said = {"id": key, "number": 1, "reviewer_id": key, "verdict": "accepted", "comment": "", "result_sha256": "b"}
    assert Decision(**said).sha256 == storage.json_sha256(list(said.values())) != Decision(**said, level=0).sha256


def test_terms_that_contradict_each_other_or_the_verdict_are_refused(site, tmp_path, client):
    result = stored_result(site, tmp_path, proposal=FAILING)
    client.force_login(site.reviewer)
    accept, reason = {"verdict": "accepted"}, {"override_reason": "The error lies far from the target."}

    def post(body):
        return client.post(f"/api/results/{result.id}/decisions", body, content_type="application/json")

    for body, status, why in (
        (accept, 400, "give your reason"),
        (accept | {"override_reason": " "}, 400, "give your reason"),
        (accept | reason | {"level": 4}, 400, "not usable"),
        (accept | reason | {"level": 5}, 400, "0, 1, 2, 3 or 4"),
        (accept | reason | {"level": True}, 422, "level"),
        (accept | reason | {"level": 3, "permitted_uses": ["dose"]}, 400, "only visual comparison"),
        (accept | reason | {"permitted_uses": []}, 400, "at least one"),
        (accept | reason | {"permitted_use": ["dose"]}, 422, "permitted_use"),
        ({"verdict": "rejected", "comment": "No.", "level": 1}, 400, "Only an acceptance has"),
        ({"verdict": "withdrawn", "comment": "No."}, 400, "Only an acceptance can be withdrawn"),
    ):
        response = post(body)
        assert (response.status_code, why in response.json()["detail"]) == (status, True), body
    signed = post(accept | reason | {"level": 2, "permitted_uses": ["dose"]}).json()
    assert (signed["level"], signed["permitted_uses"], signed["countersignature"]) == (2, ["viewing", "dose"], None)
    assert post({"verdict": "rejected", "comment": "No.", "supersedes": signed["id"]}).json()["level"] == 4


def test_an_acceptance_without_terms_permits_what_was_asked_for(site, tmp_path):
    result = stored_result(site, tmp_path)
    assert rule(site, result, "accepted").uses == ["viewing", "contouring", "dose", "positioning"]
    Result.objects.update(intended_use="contouring")
    assert rule(site, result, "accepted").uses == ["viewing", "contouring"]
    rule(site, result, "accepted", permitted_uses=["positioning"])
    assert ("not permitted for contouring" in result.why_not_for(""), result.why_not_for("positioning")) == (True, "")


def test_whoever_asked_may_reject_but_accept_only_if_an_admin_allows_it(site, tmp_path):
    stored_result(site, tmp_path)
    Job.objects.update(requested_by=site.reviewer)
    result = Result.objects.get()
    with pytest.raises(InputError, match="another reviewer must accept"):
        rule(site, result, "accepted")
    rule(site, result, "rejected")
    set_policy(user=site.admin, department=site.department, self_review=True, second_signature="never")
    assert rule(site, result, "accepted").number == 2


def test_a_second_signature_is_another_reviewers_and_covers_one_decision(site, tmp_path):
    second, result = require_second(site, "overrides"), stored_result(site, tmp_path, proposal=FAILING)
    assert not rule(site, stored_result(site, tmp_path / "passing"), "accepted").needs_second
    first = rule(site, result, "accepted", override_reason="Far from the target.")
    assert (result.standing, result.permitted_uses) == ("awaiting_second", [])
    with pytest.raises(InputError, match="another reviewer's"):
        countersign(user=site.reviewer, result=result, decision_id=first.id)
    countersign(user=second, result=result, decision_id=first.id)
    assert result.why_not_accepted == ""
    later = rule(site, result, "accepted", override_reason="Other terms.", permitted_uses=["dose"])
    assert "second signature" in result.why_not_accepted
    with pytest.raises(StaleError):
        countersign(user=second, result=result, decision_id=first.id)
    Job.objects.update(requested_by=second)
    with pytest.raises(InputError, match="You requested"):
        countersign(user=second, result=Result.objects.get(id=result.id), decision_id=later.id)


def test_a_second_signature_and_a_withdrawal_at_once_leave_it_withdrawn(committed_site, tmp_path):
    second = require_second(committed_site)
    first, together = rule(committed_site, stored_result(committed_site, tmp_path), "accepted"), Barrier(2)
    withdrawal = {"user": committed_site.reviewer, "verdict": "withdrawn", "comment": "No.", "supersedes": first.id}

    def act(service, arguments):
        result = Result.objects.get()
        together.wait()
        try:
            return service(result=result, **arguments)
        except StaleError:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(act, (countersign, decide), ({"user": second, "decision_id": first.id}, withdrawal)))
    assert (Result.objects.get().standing, list(problems())) == ("withdrawn", [])


def test_a_change_to_anything_that_was_signed_is_found(site, tmp_path):
    second = require_second(site)
    result = stored_result(site, tmp_path, proposal=FAILING, versions={"calibration": "3"}, parts=["A", "B"])
    first = rule(
        site, result, "accepted", level=2, override_reason="Far.", permitted_uses=["dose"], accepted_parts=["A"]
    )
    countersign(user=second, result=result, decision_id=first.id)
    add_comment(user=site.uploader, result=result, text="Thank you.")
    assert list(problems()) == []
    changes = {
        Result: {
            "versions": {},
            "proposed_verdict": "pass",
            "parts": ["A"],
            "permitted_uses": [],
            "undermined": True,
            "details": {"shift_mm": 1},
            "details_signed": False,
        },
        Decision: {
            "level": 0,
            "permitted_uses": None,
            "override_reason": "",
            "rejected_parts": [],
            "needs_second": False,
        },
        Countersignature: {"reviewer": site.admin, "created_at": datetime(2020, 1, 1, tzinfo=UTC)},
        Comment: {"text": "Other words."},
        Policy: {"self_review": True},
    }
    for model, fields in changes.items():
        for field, value in fields.items():
            with transaction.atomic():
                model.objects.update(**{field: value})
                assert list(problems()), (model, field)
                transaction.set_rollback(True)


def test_details_are_signed_by_value_however_the_database_spells_them(site, tmp_path):
    result = stored_result(site, tmp_path)
    result.details = {"shift_mm": (-0.0, 1e23, 2.5), "weights": {10: 1e-07, 9: 3}}
    signed = result.sha256
    result.details = {"weights": {"9": 3, "10": 0.0000001}, "shift_mm": [0.0, 10**23, 2.5]}
    assert result.sha256 == signed
    result.details["shift_mm"][2] = -2.5
    assert result.sha256 != signed


def test_a_label_map_with_rejected_structures_cannot_be_downloaded(site):
    attempt = claim(add_queued(site, add_patient(site)).job_id)
    (folder := attempt.scratch / "result").mkdir(parents=True)
    (folder / "labels.nii.gz").write_bytes(b"A and B")
    empty = {"input_hashes": {}, "settings": {}, "measurements": [], "details": {}}
    result = publish_result(attempt=attempt, folder=folder, status="succeeded", device="cpu", parts="AB", **empty)
    rule(site, result, "accepted", accepted_parts=["A"])
    with pytest.raises(InputError, match="as DICOM"):
        download_file(user=site.uploader, result=result, name="labels.nii.gz")
    rule(site, result, "accepted")
    with download_file(user=site.uploader, result=result, name="labels.nii.gz").file_to_stream as file:
        assert file.read() == b"A and B"
