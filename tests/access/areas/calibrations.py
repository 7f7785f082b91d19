from isowarp_platform.calibrations.models import Calibration
from isowarp_platform.patients.models import Patient, Volume
from tests.access.rules import ADMINS, ALL, ANYONE, MEMBERS, REQUESTERS, Rule, listing
from tests.support.studies import activated, stored_study


def activate_again(client, path):
    Calibration.objects.update(is_active=False)
    return client.post(path)


STUDY = "/calibration-studies/{calibration_study_id}"
SCANS = [{"volume_id": "{volume_id}"}, {"volume_id": "{second_patients_volume_id}"}]
API_RULES = {
    "GET /calibration-studies": listing(),
    "POST /calibration-studies": Rule(ADMINS, {"department_id": "{department_id}", "scans": SCANS}),
    f"GET {STUDY}": Rule(ALL),
    f"GET {STUDY}/files/{{study_file}}": Rule(REQUESTERS),
    f"POST {STUDY}/calibrations": Rule(
        ADMINS, {"cases": "deformations-plain", "criterion": "ssim", "sensitivity_percent": 90}
    ),
    "GET /calibrations": listing(),
    "GET /calibrations/{calibration_id}/record": Rule(ALL),
    "POST /calibrations/{calibration_id}/activate": Rule(ADMINS, send=activate_again),
    "POST /calibrations/{calibration_id}/deactivate": Rule(ADMINS),
}
PAGE_RULES = {
    "calibrations": ("get", ANYONE),
    "new_study": ("get", {"admin", "outsider"}),
    "study": ("get", MEMBERS),
    "download_study": ("get", REQUESTERS),
    "choose_point": ("post", ADMINS),
    "download_calibration": ("get", MEMBERS),
    "activate_calibration": ("post", ADMINS),
    "deactivate_calibration": ("post", ADMINS),
}


def rows(site, known):
    patient, volume = Patient.objects.create(department=site.department), Volume.objects.get(id=known["volume"].id)
    series = patient.studies.create(uid="1.2").series.create(uid="1.2.3", is_image=True)
    volume.id, volume.patient, volume.series = None, patient, series
    volume.save(force_insert=True)
    study = stored_study(site)
    return {
        "calibration_study": study,
        "calibration": activated(site, study),
        "study_file": "study.json",
        "second_patients_volume": volume,
    }
