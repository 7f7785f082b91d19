import html

import pytest

from isowarp.errors import InputError
from isowarp.settings.tolerances import PROFILES, Tolerances
from isowarp_platform.audit.models import Event
from isowarp_platform.tolerances.integrity import problems
from isowarp_platform.tolerances.models import Profile
from isowarp_platform.tolerances.selectors import profile_in_force
from isowarp_platform.tolerances.services import change_tolerances


def change(site, supersedes=0, reason="Commissioning", **values):
    given = {"tolerances": Tolerances(**values), "reason": reason, "supersedes": supersedes}
    return change_tolerances(user=site.admin, department=site.department, **given)


def test_a_new_version_holds_for_its_department_alone_and_cannot_be_edited_unseen(site):
    first = change(site, error_mm=2)
    assert profile_in_force(site.department.id).tolerances.error_mm == 2
    theirs = profile_in_force(site.other_department.id)
    assert (theirs.label, theirs.tolerances) == ("built-in", Tolerances())
    assert Event.objects.get(kind="tolerances_changed").actor == site.admin
    assert list(problems()) == []
    Profile.objects.update(values=Tolerances(error_mm=9).record())
    assert list(problems()) == [f"Tolerance profile {first.id} is not what the audit trail recorded."]


def test_a_change_that_crosses_another_says_nothing_or_changes_nothing_is_refused(site):
    change(site, error_mm=2)
    for cause, given in {
        "now version 1": {"dice": 0.9},
        "Say why": {"supersedes": 1, "reason": " ", "dice": 0.9},
        "already in force": {"supersedes": 1, "error_mm": 2},
    }.items():
        with pytest.raises(InputError, match=cause):
            change(site, **given)
    assert Profile.objects.count() == 1


def test_the_api_keeps_the_values_that_are_not_given(site, client):
    client.force_login(site.admin)
    address = f"/api/departments/{site.department.id}/tolerances"

    def post(supersedes, **values):
        body = {"values": values, "reason": "Audit", "supersedes": supersedes}
        return client.post(address, body, "application/json").status_code

    assert [post(0, error_mm=2), post(1, dice=0.9), post(2, dice=1.5), post(2, dise=0.9)] == [201, 201, 422, 422]
    listed = client.get(address).json()["items"]
    assert [(one["version"], one["values"]["error_mm"], one["values"]["dice"]) for one in listed] == [
        (2, 2, 0.9),
        (1, 2, 0.8),
        (0, 3, 0.8),
    ]


def test_the_page_starts_from_a_built_in_profile_and_lists_what_changed(site, client):
    client.force_login(site.admin)
    given = client.get("/tolerances/", {"start": "strict"}).context["form"].initial | {"reason": "<b>Head</b>"}
    address = f"/departments/{site.department.id}/tolerances/"
    assert "less than or equal to 1" in client.post(address, given | {"dice": 2}).text
    page = client.post(address, given, follow=True).text
    assert profile_in_force(site.department.id).tolerances == PROFILES["strict"]
    assert ("Dice: 0.8 → <strong>0.9" in page, html.escape("<b>Head</b>") in page) == (True, True)


def test_a_request_can_tighten_the_error_limit_and_never_loosen_it(site):
    profile = change(site, error_mm=2, dice=0.9)
    limits = [profile.tolerances_for(accuracy_mm) for accuracy_mm in (None, 50, 1)]
    assert limits == [Tolerances(error_mm=mm, dice=0.9) for mm in (2, 2, 1)]
