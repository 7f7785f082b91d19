"""An admin enrols an auditor, who reads the history and the trail; the admin then erases a patient."""

import csv
import time
from types import SimpleNamespace

from playwright.sync_api import expect

from isowarp_platform.accounts import sessions
from isowarp_platform.audit.chain import check_chain
from isowarp_platform.patients.models import Patient
from tests.support.crowd import Crowd

MARKUP = "<script>alert(1)</script>"
OWN_PASSWORD = "quite-another-phrase"


def go(page, name):
    page.get_by_role("navigation", name="Main").get_by_role("link", name=name).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def enrol(admin):
    admin.get_by_role("link", name="Add a user").click()
    admin.get_by_label("Username").fill("inspector")
    admin.get_by_label("Full name").fill(MARKUP)
    admin.keyboard.press("Enter")
    expect(admin.get_by_role("alert")).to_contain_text("at least one role")
    admin.get_by_role("checkbox", name="Auditor").press("Space")
    press(admin, "Create user")
    return admin.locator(".secret").inner_text()


def first_sign_in(auditor, password):
    auditor.goto("/history/")
    auditor.get_by_label("Username").fill("inspector")
    auditor.get_by_label("Password").fill(password)
    auditor.keyboard.press("Enter")
    auditor.get_by_label("Current password").fill(password)
    for label in ("New password", "New password again"):
        auditor.get_by_label(label, exact=True).fill(OWN_PASSWORD)
    auditor.keyboard.press("Enter")
    expect(auditor.get_by_role("heading", name="Worklist")).to_be_visible()


def set_retention(admin, years):
    admin.goto("/departments/")
    admin.get_by_role("link", name="Radiotherapy").click()
    admin.get_by_label("Retention period").fill(years)
    press(admin, "Save")
    expect(admin.get_by_role("status")).to_contain_text("is saved")


def test_the_admins_and_auditors_journey(committed_site, visit, new_page, live_server):
    Crowd(committed_site).add_patients(9)
    Patient.objects.filter(dicom_id="SIM-00003").update(name=MARKUP)
    patient = Patient.objects.get(name=MARKUP)
    admin, auditor = visit("admin", "/users/"), new_page(live_server.url)
    admin.on("dialog", lambda dialog: dialog.accept())
    first_sign_in(auditor, enrol(admin))

    go(auditor, "History")
    expect(auditor.locator(".chart .main-svg").first).to_be_visible()
    auditor.get_by_label("Search").fill("sim-00003")
    decisions = auditor.get_by_role("region", name="Decisions").locator("tbody tr")
    expect(decisions).to_have_count(2)
    expect(decisions.first).to_contain_text(MARKUP)
    expect(auditor.locator(".chart .main-svg").first).to_be_visible()
    with auditor.expect_download() as download:
        press(auditor, "Download CSV")
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert [row["patient"] for row in csv.DictReader(file)] == [MARKUP] * 2

    set_retention(admin, "10")
    admin.goto(f"/patients/{patient.id}/")
    admin.get_by_role("link", name="Erase").click()
    expect(admin.get_by_role("alert")).to_contain_text("retention period keeps this patient")
    set_retention(admin, "1")
    admin.goto(f"/patients/{patient.id}/erase/")
    admin.get_by_label("Why").select_option("The patient asked for it")
    for typed, answer in (("SIM-00004", "nothing was erased"), ("SIM-00003", "The patient is erased")):
        admin.get_by_label("type the patient's ID").fill(typed)
        press(admin, "Erase for good")
        expect(admin.get_by_role("main")).to_contain_text(answer)
    expect(admin.get_by_role("main")).not_to_contain_text("SIM-00003")

    go(auditor, "Audit")
    for event in ("History or trail exported", "Department's settings changed", "Roles changed", "Erased patient"):
        expect(auditor.locator("tbody")).to_contain_text(event)
    auditor.get_by_label("Event").select_option("Patient erased")
    expect(auditor.locator("tbody tr")).to_have_count(1)
    assert not check_chain(auditor.locator(".chain-head code").first.inner_text()).problems

    auditor.goto("/account/tokens/")
    auditor.get_by_label("What will use the token?").fill("Yearly report")
    press(auditor, "Create token")
    expect(auditor.locator(".secret")).to_be_visible()
    admin.goto("/users/")
    admin.get_by_role("link", name="inspector").click()
    admin.get_by_role("checkbox", name="Reviewer").check()
    press(admin, "Save")
    expect(admin.get_by_role("row", name="inspector")).to_contain_text("auditor, reviewer")
    admin.get_by_role("link", name="inspector").click()
    press(admin, "Revoke")
    expect(admin.get_by_role("row", name="Yearly report")).to_contain_text("Revoked")
    press(admin, "Deactivate")
    expect(admin.get_by_text("This account is deactivated")).to_be_visible()
    go(auditor, "History")
    expect(auditor.get_by_role("heading", name="Sign in")).to_be_visible()


def test_an_idle_page_warns_stays_for_a_key_and_then_clears_itself(visit, monkeypatch):
    page, ahead = visit("auditor", "/patients/"), SimpleNamespace(s=0)
    monkeypatch.setattr(sessions, "time", SimpleNamespace(time=lambda: time.time() + ahead.s))
    page.clock.install()
    page.reload()

    def leave_alone(minutes):
        ahead.s += 60 * minutes
        page.clock.fast_forward(60_000 * minutes)

    leave_alone(28)
    expect(page.locator("#idle")).to_be_visible()
    page.keyboard.press("Shift")
    expect(page.locator("#idle")).to_be_hidden()
    leave_alone(31)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
