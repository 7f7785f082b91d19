import csv
import io
import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from django.utils import timezone
from sklearn.metrics import roc_auc_score, roc_curve

from isowarp_platform import tables
from isowarp_platform.audit.models import Event
from isowarp_platform.history.facts import facts_of
from isowarp_platform.history.roc import roc
from isowarp_platform.history.selectors import describe, list_decisions
from isowarp_platform.history.trends import trends_of
from isowarp_platform.patients.models import Patient
from isowarp_platform.results.models import Result
from isowarp_platform.reviews.models import Decision
from isowarp_platform.reviews.services import countersign, decide, set_policy
from tests.support.crowd import Crowd
from tests.support.platform import add_user
from tests.support.reviewable import add_patient, add_queued, finish

FORMULA = '=HYPERLINK("x");-1+1'


def at(day, hour):
    return datetime(2025, 3, day, hour, tzinfo=UTC)


@pytest.fixture
def history(site):
    """Three results, ready at midnight: one accepted, one rejected, and an override that was withdrawn."""
    cases = [("Alpha", "pass", 1.0, "accepted", 3, 2), ("Beta", "review", 2.0, "rejected", 3, 4)]
    for name, proposed, error_mm, verdict, day, hour in [*cases, ("Gamma", "fail", 6.0, "accepted", 5, 12)]:
        result = finish(add_queued(site, add_patient(site, name, name))).result
        scored = {"proposed_verdict": proposed, "predicted_error_mm": error_mm, "method": name.lower()}
        Result.objects.filter(id=result.id).update(created_at=at(day, 0), **scored)
        terms = {"override_reason": "Far from the target."} if proposed == "fail" else {}
        made = decide(user=site.reviewer, result=result, verdict=verdict, comment=FORMULA, **terms)
        Decision.objects.filter(id=made.id).update(created_at=at(day, hour))
    last = decide(user=site.reviewer, result=result, verdict="withdrawn", comment="No.", supersedes=made.id)
    Decision.objects.filter(id=last.id).update(created_at=at(5, 23))


def test_each_filter_narrows_the_history(site, history):
    def found(user=site.auditor, **filters):
        return "".join(entry.patient[0] for entry in describe(facts_of(list_decisions(user, **filters)).ids))

    assert found() == found(reviewer_id=site.reviewer.id, department_id=site.department.id) == "GGBA"
    assert found(search="BETA") == found(method="beta") == found(verdict="rejected") == "B"
    assert (found(verdict="override"), found(proposed_verdict="fail")) == ("G", "GG")
    assert (found(until=date(2025, 3, 3)), found(since=date(2025, 3, 5), until=date.max)) == ("BA", "GG")
    assert found(site.outsider) == found(reviewer_id=site.admin.id) == found(kind="propagation") == ""


def test_an_entry_names_both_signers_and_says_when_its_source_is_gone(site):
    set_policy(user=site.admin, department=site.department, self_review=False, second_signature="always")
    result, other = finish(add_queued(site, add_patient(site))).result, add_user(site.department, "other", "reviewer")
    made = decide(user=site.reviewer, result=result, verdict="accepted")
    second = countersign(user=other, result=result, decision_id=made.id)
    (entry,) = describe([made.id])
    assert (entry.reviewer_username, entry.second_reviewer_username) == ("reviewer", "other")
    assert (entry.second_signed_at, entry.decision_sha256, entry.flagged) == (second.created_at, made.sha256, False)
    Result.objects.update(undermined=True)
    assert describe([made.id])[0].flagged


def test_trends_count_decisions_as_made_and_the_roc_those_that_stand(site, history):
    trends = trends_of(facts_of(list_decisions(site.auditor)).columns)
    total = trends.total
    assert (total.accepted, total.rejected, total.withdrawn, total.overrides) == (2, 1, 1, 1)
    assert (total.override_percent, total.median_error_mm, total.median_turnaround_h) == (50, 2, 4)
    days = [(period.start.day, period.tally.accepted_percent) for period in trends.periods]
    assert days == [(3, 50), (4, None), (5, 100)]
    assert [(row.accepted, row.refused) for row in trends.agreement] == [(1, 0), (0, 1), (0, 1)]
    assert (trends.roc.accepted, trends.roc.refused, trends.roc.area) == (1, 2, 1)
    with timezone.override("Asia/Tokyo"):
        assert trends_of(facts_of(list_decisions(site.auditor)).columns).periods[-1].start.day == 6


@pytest.mark.parametrize(("days", "step"), [(200, "week"), (2000, "month")])
def test_longer_histories_have_longer_periods_that_lose_no_decision(site, days, step):
    Crowd(site).add_patients(20)
    decisions = list_decisions(site.auditor, since=timezone.localdate() - timedelta(days=days))
    trends = trends_of(facts_of(decisions).columns)
    assert trends.step == step
    assert {period.start.weekday() if step == "week" else period.start.day - 1 for period in trends.periods} == {0}
    assert sum(period.tally.accepted for period in trends.periods) == decisions.filter(verdict="accepted").count() > 0


def test_the_roc_agrees_with_scikit_learn_where_scores_tie():
    random = np.random.default_rng(0)
    error_mm = random.lognormal(size=500).round(1)
    refused = error_mm * random.lognormal(size=500) > 2
    ours = roc(error_mm, refused)
    false_rate, true_rate, thresholds = roc_curve(refused, error_mm, drop_intermediate=False)
    kept = np.isin(thresholds, ours.thresholds_mm)
    assert ours.area == pytest.approx(roc_auc_score(refused, error_mm))
    np.testing.assert_allclose([ours.accepted_flagged, ours.refused_flagged], [false_rate[kept], true_rate[kept]])
    assert (ours.accepted_flagged[-1], roc(error_mm, refused & False)) == (1, None)


@pytest.mark.parametrize("table", ["history", "audit"])
def test_a_formula_stays_text_in_csv_and_exact_in_json(site, history, client, table):
    Patient.objects.update(name="@SUM(1)^Ångström", dicom_id="+1")
    client.force_login(site.auditor)
    text = client.post(f"/{table}/", {"format": "csv", "search": "alpha"}).getvalue().decode("utf-8-sig")
    (row,) = (row for row in csv.DictReader(io.StringIO(text)) if row["comment"])
    assert row["patient"].startswith("'@SUM(1), Ångström")
    assert row["comment"] == "'=HYPERLINK(\"x\");'-1+1"
    for separator in ",;":
        assert not [
            cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row if cell[:1] in {*"=+-@"}
        ]
    records = json.loads(client.get(f"/api/{table}/export").getvalue())
    assert [record["comment"] for record in records].count(FORMULA) == 3
    exported = Event.objects.filter(kind="list_exported").order_by("sequence")
    alpha = Patient.objects.get(search_text__contains="alpha")
    assert [(event.details["format"], event.patient) for event in exported] == [("csv", alpha), ("json", None)]


def test_an_export_longer_than_a_chunk_has_every_row_once(site, history, client, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_ROWS", 3)
    monkeypatch.setattr("isowarp_platform.audit.selectors.CHUNK_EVENTS", 7)
    client.force_login(site.auditor)
    assert len(client.get("/api/history/export?format=csv").getvalue().splitlines()) == 1 + 4
    exported = [record["sequence"] for record in json.loads(client.get("/api/audit/export").getvalue())]
    assert exported == [*Event.objects.filter(department=site.department).order_by("-pk").values_list("pk", flat=True)]


def test_the_api_gives_the_same_and_an_unreadable_filter_matches_nothing(site, history, client):
    client.force_login(site.auditor)
    (override,) = client.get("/api/history?verdict=override").json()["items"]
    assert (override["patient"], override["superseded"], override["turnaround_h"]) == ("Gamma", True, 12)
    assert client.get("/api/history/trends?until=2025-03-03").json()["total"]["accepted_percent"] == 50
    assert client.get("/api/history?verdict=fine").status_code == 422
    assert client.post("/history/", {"since": "yesterday", "format": "csv"}).context["entries"] == []
