import pytest

from isowarp.errors import InputError
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.notices.models import Notice
from isowarp_platform.notices.selectors import list_notices
from isowarp_platform.notices.services import set_email_address
from tests.support.deciding import rule
from tests.support.reviewable import add_patient, add_queued, finish


def unread():
    return sorted(Notice.objects.filter(read_at=None).values_list("user__username", "kind"))


def test_those_concerned_hear_of_a_result_a_failure_and_a_decision(site, client):
    result = finish(add_queued(site, add_patient(site))).result
    assert unread() == [("reviewer", "ready"), ("uploader", "ready")]
    rule(site, result, "rejected")
    claim(add_queued(site, add_patient(site)).job_id).fail("No overlap.")
    assert unread() == [("uploader", "failed"), ("uploader", "rejected")]
    client.force_login(site.uploader)
    failure, _ = client.get("/api/notices?unread=true").json()["items"]
    assert (failure["headline"], failure["job"]["message"]) == ("Registration: failed", "No overlap.")
    client.post("/api/notices/read", {"notice_ids": [failure["id"]]}, content_type="application/json")
    assert unread() == [("uploader", "rejected")]
    site.uploader.memberships.all().delete()
    assert not list_notices(site.uploader)


def test_email_needs_the_sites_setting_and_says_nothing_of_the_patient(
    site, settings, mailoutbox, django_capture_on_commit_callbacks
):
    with pytest.raises(InputError, match="sends no email"):
        set_email_address(user=site.uploader, address="uploader@example.invalid")
    settings.NOTICE_EMAIL, settings.SITE_URL = True, "https://isowarp.invalid"
    with pytest.raises(InputError, match="valid email"):
        set_email_address(user=site.uploader, address="a@example.invalid\nBcc: b@example.invalid")
    set_email_address(user=site.uploader, address="uploader@example.invalid")
    job_id = add_queued(site, add_patient(site, "Secret^Name", "SECRET-1"), description="Secret").job_id
    with django_capture_on_commit_callbacks(execute=True):
        claim(job_id).fail("A secret cause.")
    [email] = mailoutbox
    assert (email.to, email.subject) == (["uploader@example.invalid"], "Isowarp · Registration: failed")
    assert "https://isowarp.invalid/notices/" in email.body
    assert "secret" not in email.message().as_string().lower()
