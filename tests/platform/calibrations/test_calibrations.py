import json

import numpy as np
import pytest

from isowarp.errors import InputError
from isowarp.geometry import LinearTransform
from isowarp_platform import integrity
from isowarp_platform.accounts.erasing import Ground, erase_patient
from isowarp_platform.calibrations import selectors, services
from isowarp_platform.calibrations.models import Calibration, CalibrationStudy
from isowarp_platform.entity import StaleError
from isowarp_platform.jobs.attempts import AttemptOverError, claim
from isowarp_platform.jobs.services import enqueue
from isowarp_platform.results.models import Result
from tests.support.platform import run_queued_jobs
from tests.support.platform_rt import SHIFT_MM, Scan, registered, two_scans
from tests.support.studies import THRESHOLDS, activated, stored_study

SMALL = {"deformations": 10, "estimates": 0, "pairs": 0}


@pytest.fixture
def scans(site, tmp_path):
    """Two patients, each with a CT and structures."""
    written = [Scan.write(tmp_path / f"scan-{n}", (n, 0, 0), patient_id=f"ID-{n}", name=f"Name^{n}") for n in range(2)]
    site.upload(*(path for scan in written for path in (scan.folder, scan.structures())))
    return [(scan.volume, scan.structure()) for scan in written]


def request(site, scans, **settings):
    return services.request_study(user=site.admin, department=site.department, scans=scans, settings=SMALL | settings)


def active_version(site, *modalities):
    found = selectors.active_calibration(site.department.id, *modalities)
    return found and found.version


def test_a_study_runs_from_the_api_to_an_active_calibration(site, scans, client):
    def post(path, body):
        return client.post(f"/api/{path}", body, content_type="application/json")

    client.force_login(site.admin)
    chosen = [{"volume_id": volume.id, "structure_id": structure.id} for volume, structure in scans]
    asked = post("calibration-studies", {"department_id": site.department.id, "scans": chosen, "settings": SMALL})
    path = f"calibration-studies/{asked.json()['id']}"
    point = {"cases": "deformations-snr-6", "criterion": "nmi", "sensitivity_percent": 90}
    assert post(f"{path}/calibrations", point).status_code == 409
    run_queued_jobs()

    files = b"".join(client.get(f"/api/{path}/files/{name}").getvalue() for name in ("study.json", "cases.csv"))
    assert not any(text.encode() in files for text in ("ID-0", "Name", "Ball", str(scans[0][0].id)))
    report = json.loads(files.splitlines()[0])
    made = post(f"{path}/calibrations", point).json()
    assert made["operating_point"] == report["analyses"][2]["scores"][-2]["operating_points"]["90"]
    active = selectors.active_calibration(site.department.id, "CT", "CT")
    assert client.get(f"/api/calibrations/{made['id']}/record").json() == active.record()
    assert post(f"{path}/calibrations", point | {"criterion": "dice"}).status_code == 400
    assert CalibrationStudy.objects.get().folder / "cases.csv" in dict(integrity.stored_files())


def test_only_the_current_attempt_replaces_a_studys_files(site, tmp_path):
    study = stored_study(site)  # its folder stands for that of an attempt that died before it could commit
    enqueue(study.job)
    overtaken = claim(study.job_id)
    enqueue(overtaken.job)
    current = claim(study.job_id)
    for name in ("current", "overtaken"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "cases.csv").write_text(name)

    services.publish_study(attempt=current, study=study, folder=tmp_path / "current")
    with pytest.raises(AttemptOverError):
        services.publish_study(attempt=overtaken, study=study, folder=tmp_path / "overtaken")
    assert [path.read_text() for path in study.folder.iterdir()] == ["current"]
    assert selectors.study_file(CalibrationStudy.objects.get(), "cases.csv").exists()


def test_the_form_offers_the_patients_who_have_the_structure(site, scans, client, tmp_path):
    site.upload(Scan.write(tmp_path / "bare", patient_id="ID-bare").folder)
    client.force_login(site.admin)
    assert "ID-bare" not in client.get("/calibration-studies/new/?structure=Ball").text
    assert "ID-bare" in client.get("/calibration-studies/new/?structure=").text
    form = {"department": site.department.id, "modality": "CT", "structure": "Ball", "deformations": 20}
    assert "not 1" in client.post("/calibration-studies/new/", form | {"volumes": [scans[0][0].id]}).text
    page = client.post("/calibration-studies/new/", form | {"volumes": [v.id for v, _ in scans]}, follow=True)
    study = CalibrationStudy.objects.get()
    assert {(scan.volume, scan.structure) for scan in study.scans.all()} == set(scans)
    assert (study.settings["deformations"], study.settings["pairs"], "Waiting for a worker" in page.text) == (
        20,
        32,
        True,
    )


def test_a_request_that_would_mislead_is_refused(site, scans):
    (first, ball), (second, _) = scans
    for chosen, settings, cause in (
        ([scans[0], scans[0]], {}, "only one volume"),
        ([scans[0], (second, ball)], {}, "another patient"),
        (scans, {"pair": 3}, "no setting pair"),
    ):
        with pytest.raises(InputError, match=cause):
            request(site, chosen, **settings)
    with pytest.raises(InputError, match="another department"):
        services.request_study(user=site.outsider, department=site.other_department, scans=scans, settings={})
    first.modality = "MR"
    with pytest.raises(InputError, match="CT and MR"):
        request(site, scans)


def test_one_version_is_active_for_each_modality_and_for_no_other(site):
    ct, mr = stored_study(site), stored_study(site, "MR")
    first, _, third = activated(site, ct), activated(site, mr), activated(site, ct, 99)
    pairs = (("CT", "CT"), ("MR", "MR"), ("CT", "MR"), ("CT", "CBCT"), ("PT", "PT"))
    assert [active_version(site, *pair) for pair in pairs] == [3, 2, None, None, None]
    assert selectors.active_calibration(site.other_department.id, "CT", "CT") is None
    services.activate(user=site.admin, calibration=first)
    assert active_version(site, "CT", "CT") == 1
    with pytest.raises(StaleError):
        services.deactivate(user=site.admin, calibration=third)
    services.deactivate(user=site.admin, calibration=first)
    assert (active_version(site, "CT", "CT"), list(integrity.record_problems())) == (None, [])


@pytest.mark.parametrize("change", [{"is_active": False}, {"modality": "MR"}, {"operating_point": {}}])
def test_verify_finds_a_calibration_that_was_changed_behind_the_trail(site, change):
    calibration = activated(site, stored_study(site))
    Calibration.objects.update(**change)
    assert [str(calibration.id) in problem for problem in integrity.record_problems()] == [True]


def test_an_active_calibration_holds_back_a_pass_and_is_signed(site, tmp_path):
    nearly = LinearTransform(np.block([[np.eye(3), SHIFT_MM[:, None] + 0.3], [np.zeros(3), 1]]))

    def judged(name):
        registration = registered(site, *two_scans(tmp_path / name), transform=nearly, second_opinions=True)
        return Result.objects.get(job=registration.job)

    before = judged("before")
    activated(site, stored_study(site), 99)
    after = judged("after")
    assert (before.proposed_verdict, after.proposed_verdict) == ("pass", "review")
    assert after.versions["calibration"] == "CT calibration version 1"
    assert [item["limit"] for item in after.measurements if item["name"] == "calibration"] == [THRESHOLDS[99]]


def test_a_finished_study_outlives_an_erasure_and_a_waiting_one_fails(site, scans):
    finished = request(site, scans)
    run_queued_jobs()
    waiting = request(site, scans)
    erase_patient(user=site.admin, patient=scans[0][0].patient, ground=Ground.values[0])
    run_queued_jobs()
    for row in (finished, waiting.job):
        row.refresh_from_db()
    assert (finished.scans.count(), selectors.read_report(finished)["patients"]) == (1, 2)
    assert "has been erased" in waiting.job.message
