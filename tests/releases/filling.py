"""Fills the installation that `make_installation.py` keeps, from simulated patients, with every kind of stored thing
that stays small. Results come from real jobs; only the models' weights and the study's figures are made up."""

import hashlib
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np

SHAPE = (16, 24, 24)
LISTS = ("me", "departments", "patients", "uploads", "registrations", "derivations", "atlas-libraries", "models")
LISTS += ("calibrations", "protocols", "callers", "destinations", "history")


def add_people():
    from isowarp_platform.accounts import services
    from tests.support.platform import Site, add_user

    department = services.create_department(user=None, name="Radiotherapy")
    physicist = add_user(department, "physicist", "uploader", "reviewer", "auditor", "admin")
    oncologist, therapist = (
        add_user(department, "oncologist", "reviewer"),
        add_user(department, "therapist", "uploader"),
    )
    return Site(department, None, therapist, oncologist, physicist, physicist, None)


def add_settings(site):
    from isowarp import Tolerances
    from isowarp_platform.network.services import add_caller, add_destination
    from isowarp_platform.protocols.services import Steps, add_protocol
    from isowarp_platform.tolerances.services import change_tolerances
    from tests.support.studies import activated, stored_study

    by = {"user": site.admin, "department": site.department}
    change_tolerances(**by, tolerances=Tolerances(error_mm=2.5), reason="Commissioned.", supersedes=0)
    activated(site, stored_study(site))
    add_caller(**by, name="Scanner", ae_title="CT1", address="127.0.0.1")
    add_destination(**by, name="Planning", ae_title="TPS", host="127.0.0.1", port=104)
    add_protocol(**by, steps=Steps(name="Daily", arriving_modality="PT", reference_modality="CT"))


def add_atlases(site, folder):
    from isowarp_platform.atlases import services
    from tests.support.atlas_libraries import imported, named_folder, new_library, uploaded

    library = new_library(site)
    imported(site, library, named_folder(folder / "set", (1, 2)))
    services.add_patient(user=site.uploader, library=library, **uploaded(site, folder, 3))
    services.request_validation(user=site.uploader, version=library.current)
    services.request_segmentation(
        user=site.uploader, volume=uploaded(site, folder, 4)["volume"], version=library.current
    )


def add_motion(site):
    from isowarp import Trace
    from isowarp_platform.learning.services import decide_model
    from isowarp_platform.motion.services import request_trace_forecast
    from tests.support import cine
    from tests.support.platform_motion import stage_small_cine, trained_model

    training, validation = (stage_small_cine(site, patient_id) for patient_id in ("CINE-1", "CINE-2"))
    decide_model(user=site.reviewer, model=trained_model(site, [training], [validation]), verdict="approved")
    times_s = cine.STEP_S * np.arange(120)
    trace = Trace(np.outer(cine.depth_mm(times_s), (0.1, 0.3, -1)), times_s)
    request_trace_forecast(user=site.uploader, patient=training[0].patient, trace=trace, settings=cine.SETTINGS)


def review(site):
    """Gives the result that was exported as accepted, and the export's hash."""
    from isowarp_platform.results.exporting import download_dicom
    from isowarp_platform.results.models import Result
    from isowarp_platform.reviews.services import add_comment, countersign, decide, set_policy

    def first(kind, patient_id="PHANTOM-2"):
        return Result.objects.filter(kind=kind, patient__dicom_id=patient_id).earliest("created_at")

    def accept(result, **terms):
        reason = "The phantom is coarse." * (result.proposed_verdict == "fail")
        return decide(user=user, result=result, verdict="accepted", override_reason=reason, **terms)

    user, deformable = site.reviewer, first("registration")
    decide(user=user, result=first("registration", "PHANTOM-1"), verdict="rejected", comment="The tumour has moved.")
    doubt = decide(user=user, result=deformable, verdict="rejected", comment="Look at the diaphragm again.")
    set_policy(user=site.admin, department=site.department, self_review=False, second_signature="always")
    acceptance = accept(deformable, comment="The diaphragm is fine.", supersedes=doubt.id)
    countersign(user=site.admin, result=deformable, decision_id=acceptance.id)
    add_comment(user=site.uploader, result=deformable, text="Thank you. Größe: 2 mm ≥ 1 mm.")
    accept(first("propagation"), accepted_parts=first("propagation").parts[:2])
    download_dicom(user=user, result=first("accumulation"), reason="For a second opinion.")
    exported = download_dicom(user=user, result=deformable).getvalue()
    return {"result": str(deformable.id), "sha256": hashlib.sha256(exported).hexdigest()}


def add_loose_ends(site, folder):
    """An erased patient, an open conflict, an unfinished upload, and a cancelled training with its checkpoint."""
    from isowarp.io.models import CheckpointFile
    from isowarp.settings.motion import MotionTraining
    from isowarp_platform.accounts.erasing import erase_patient
    from isowarp_platform.jobs.services import cancel_job
    from isowarp_platform.learning.services import request_training
    from isowarp_platform.patients.services import add_file, open_upload
    from tests.support.platform_data import volumes_of, write_scan
    from tests.support.platform_motion import stage_small_cine

    (volume,) = volumes_of(site.upload(*write_scan(folder, patient_id="GONE-1", name="Phantom^Gone")))
    erase_patient(user=site.admin, patient=volume.patient, ground="uploaded_in_error")
    for name in ("Phantom^One name", "Phantom^Another"):
        site.upload(*write_scan(folder, patient_id="TWO-1", name=name))
    upload = open_upload(user=site.uploader, department=site.department)
    with write_scan(folder, patient_id="LATE-1")[0].open("rb") as content:
        add_file(user=site.uploader, upload=upload, name="first.dcm", content=content)
    cines = [stage_small_cine(site, "CINE-3")]
    model = request_training(user=site.uploader, name="Heart", settings=MotionTraining(steps=2), training=cines)
    CheckpointFile(model.checkpoint_folder, "made up").save({"weight": np.ones(3, np.float32)}, {"step": 1})
    cancel_job(user=site.uploader, job=model.job)


def answers_to(token):
    from django.test import Client

    from isowarp_platform.results.models import Result

    client = Client(headers={"Authorization": f"Bearer {token}", "Host": "localhost"})
    paths = [f"/api/{name}" for name in LISTS]
    paths += [
        f"/api/results/{one.id}{part}" for one in Result.objects.all() for part in ("", "/decisions", "/comments")
    ]
    answers = {path: client.get(path) for path in paths}
    assert not [path for path, answer in answers.items() if answer.status_code != 200]
    return {path: answer.json() for path, answer in answers.items()}


def back_up(made):
    from isowarp_platform.backups.making import make_backup

    make_backup(made).backup.folder.rename(made / "backup")


def add_results(site, folder):
    from isowarp_cli import demo_cases
    from isowarp_platform.jobs.models import Job
    from tests.support.platform import run_queued_jobs

    # The demo's X-rays and cine are too large to keep.
    with mock.patch.multiple(demo_cases, COARSE_SHAPE=SHAPE, demo_inputs=mock.DEFAULT, create=True):
        demo_cases.load_cases(site.department, coarse=True)
    add_atlases(site, folder)
    add_motion(site)
    while Job.objects.filter(state="queued").exists():
        run_queued_jobs()
    assert not (failed := list(Job.objects.exclude(state="succeeded").values_list("kind", "message"))), failed


def finish(site, folder):
    from django.db import connection

    from isowarp_platform import storage
    from isowarp_platform.accounts.services import create_token
    from isowarp_platform.audit.chain import check_chain
    from tests.support.platform import PASSWORD

    facts = {"exported": review(site)}
    add_loose_ends(site, folder)
    token = create_token(user=site.admin, name="script")[1]
    facts |= {"password": PASSWORD, "token": token, "answers": answers_to(token), "head": check_chain().head}
    back_up(storage.folder().parent)
    storage.folder("facts.json").write_text(json.dumps(facts))
    connection.close()


if __name__ == "__main__":
    from isowarp_platform import startup

    assert Path(startup.__file__).is_relative_to(sys.argv[1])
    startup.prepare()
    with TemporaryDirectory() as scratch, mock.patch("socket.gethostname", return_value="server"):
        people = add_people()
        add_settings(people)
        add_results(people, Path(scratch))
        finish(people, Path(scratch))
