"""A finished calibration study, with made-up figures and no computing."""

import json
from dataclasses import asdict

from isowarp.settings.calibration import OperatingPoint
from isowarp.settings.study import REPORT_FILE, StudySettings
from isowarp_platform import storage
from isowarp_platform.calibrations import services
from isowarp_platform.calibrations.models import CalibrationStudy
from isowarp_platform.jobs.models import JobKind, JobState
from isowarp_platform.jobs.services import create_job, end

THRESHOLDS = {90: 0.6, 99: 0.9999}


def stored_study(site, modality="CT"):
    area = {"value": 0.9, "low": 0.8, "high": 0.95}
    score = {
        "criterion": "ssim",
        "auroc": area,
        "pooled_auroc": area,
        "correlation": 0.9,
        "error_mm": 0.2,
        "slope": 0.8,
    }
    score |= {"roc": [[0, 0], [0.2, 0.9], [1, 1]], "predictions": [[1, 1.2], [3, 2.7]]}
    score["operating_points"] = {
        str(percent): asdict(OperatingPoint("ssim", threshold, 2.5, percent / 100, 0.8, 6, -5))
        for percent, threshold in THRESHOLDS.items()
    }
    analysis = {"key": "deformations-plain", "experiment": "deformations", "condition": "As scanned", "cases": 20}
    report = {"analyses": [analysis | {"cutoff_mm": 2.5, "scores": [score]}], "gamma": [], "modality": modality}

    study = CalibrationStudy(department=site.department, modality=modality, patient_count=2)
    study.settings = asdict(StudySettings())
    study.job = create_job(user=site.admin, kind=JobKind.CALIBRATION, subject=study, department_id=site.department.id)
    end(study.job, JobState.SUCCEEDED)
    study.folder.mkdir(parents=True)
    (study.folder / REPORT_FILE).write_text(json.dumps(report))
    study.file_hashes = {REPORT_FILE: storage.file_sha256(study.folder / REPORT_FILE)}
    study.save()
    return study


def activated(site, study, percent=90):
    return services.choose_operating_point(
        user=site.admin, study=study, cases="deformations-plain", criterion="ssim", sensitivity_percent=percent
    )
