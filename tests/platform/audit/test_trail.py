from datetime import timedelta

import pytest
from django.db import DatabaseError, transaction
from django.utils import timezone

from isowarp_platform import integrity
from isowarp_platform.accounts.models import Department, Membership, User
from isowarp_platform.accounts.services import change_department, set_active
from isowarp_platform.audit.chain import check_chain
from isowarp_platform.audit.models import Event
from isowarp_platform.audit.selectors import describe, list_events
from isowarp_platform.audit.services import record_view
from isowarp_platform.audit.sign_ins import failed
from isowarp_platform.patients.models import Volume
from isowarp_platform.results.models import Result
from isowarp_platform.reviews.models import Decision
from isowarp_platform.reviews.services import decide
from tests.support.platform import drop_audit_triggers
from tests.support.platform_data import PATIENT_ID, stored_result


@pytest.fixture
def decision(site, tmp_path):
    return decide(user=site.reviewer, result=stored_result(site, tmp_path), verdict="rejected", comment="Liver is off")


def event(sequence):
    return Event.objects.filter(sequence=sequence)


def swap_two():
    for old, new in ((3, 0), (4, 3), (0, 4)):
        event(old).update(sequence=new)


@pytest.mark.parametrize("change", [lambda: event(1).update(kind="viewed"), lambda: event(1).delete()])
def test_the_database_refuses_to_change_an_event(site, change):
    with pytest.raises(DatabaseError, match="append-only"), transaction.atomic():
        change()


@pytest.mark.parametrize(
    "tamper",
    [
        lambda: event(4).update(details={"after": ["admin"]}),
        lambda: event(4).update(time=timezone.now()),
        lambda: event(4).update(department=None),
        lambda: event(4).delete(),
        lambda: event(1).delete(),
        swap_two,
    ],
)
def test_tampering_breaks_the_chain(site, tamper):
    drop_audit_triggers()
    assert not check_chain().problems
    tamper()
    assert check_chain().problems


def test_a_cut_tail_shows_against_an_earlier_head(site):
    before = check_chain()
    drop_audit_triggers()
    assert not check_chain(event(2).get().hash).problems
    event(before.events).delete()
    assert "cut off" in check_chain(before.head).problems[0]


def test_the_chain_is_useless_without_its_key(site, settings, tmp_path):
    settings.AUDIT_KEY_FILE = tmp_path / "another-key"
    assert len(check_chain().problems) == Event.objects.count()


@pytest.mark.parametrize(
    "tamper",
    [
        lambda: Decision.objects.update(comment="Looks fine"),
        lambda: Decision.objects.all().delete(),
        lambda: Result.objects.update(review_state="accepted"),
        lambda: Result.objects.update(file_hashes={"field.nii.gz": "0" * 64}),
        lambda: Volume.objects.update(slices=[]),
        lambda: Membership.objects.filter(user__username="auditor").update(role="admin"),
        lambda: User.objects.filter(username="auditor").update(is_active=False),
        lambda: Department.objects.update(retention_years=1),
    ],
)
def test_the_trail_vouches_for_decisions_results_and_roles(decision, tamper):
    assert not list(integrity.record_problems())
    tamper()
    assert list(integrity.record_problems())


def test_recorded_changes_to_accounts_and_retention_are_no_faults(site):
    set_active(user=site.admin, member=site.auditor, active=False)
    change_department(user=site.admin, department=site.department, name="Renamed", retention_years=10)
    assert not list(integrity.record_problems())


def test_events_hold_no_names_but_a_page_shows_them(site, decision, django_assert_max_num_queries):
    failed(request=None, credentials={"username": "typed-my-password-here"})
    stored = str(list(Event.objects.values()))
    assert not [text for text in (PATIENT_ID, "Phantom", "Liver", "typed-my") if text in stored]
    with django_assert_max_num_queries(8):
        entries = describe(list_events(site.auditor))
    (entry,) = (entry for entry in entries if entry.event.kind == "result_rejected")
    assert (entry.actor, entry.department, entry.comment) == ("reviewer", "Radiotherapy", "Liver is off")
    assert entry.patient == f"Phantom, Ångström ({PATIENT_ID})"


def test_events_are_filtered(site, decision):
    today = timezone.localdate()
    assert list_events(site.admin, kind="result_rejected", search="ÅNGSTRÖM", since=today, until=today).count() == 1
    assert not list_events(site.admin, since=today + timedelta(days=1))
    assert not list_events(site.outsider, patient_id=decision.result.patient_id)


def test_looking_twice_is_one_visit(site, decision):
    for user in (site.reviewer, site.reviewer, site.auditor):
        record_view(user=user, patient=decision.result.patient)
    assert Event.objects.filter(kind="viewed").count() == 2
