"""Training an X-ray model in the platform, and aligning with it."""

import shutil
from dataclasses import replace

import pytest
from django.urls import reverse

from isowarp_platform.accounts.erasing import Ground, erase_patient
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.selectors import why_not_usable
from isowarp_platform.learning.services import decide_model, store_model
from isowarp_platform.patients.models import Volume
from isowarp_platform.xrays.models import Location, XRay
from isowarp_platform.xrays.training import request_xray_training
from tests.support import xray_models
from tests.support.platform import run_queued_jobs
from tests.support.platform_data import volumes_of, write_scan
from tests.support.xrays import SOMEONE, simulated, write_fraction, write_rt_image


@pytest.fixture
def fraction(site, tmp_path, monkeypatch):
    xray_models.shrink(monkeypatch)
    site.upload(write_fraction(tmp_path / "case").folder)
    return Volume.objects.get(), list(XRay.objects.filter(series__modality="RTIMAGE"))


def test_the_page_trains_on_cts_and_adapts_to_real_xrays_of_other_patients(site, signed_in, fraction, tmp_path):
    (ct, xrays), client, other = fraction, signed_in("uploader"), replace(SOMEONE, patient_id="2", study_uid="1.5")
    site.upload(
        write_rt_image(tmp_path / "real.dcm", simulated(0).pixels, other),
        write_rt_image(tmp_path / "planned.dcm", source=other, ImageType=["DERIVED", "SECONDARY", "DRR"]),
    )
    real, planned = sorted(XRay.objects.filter(series__study__uid="1.5"), key=lambda xray: xray.is_drr)
    body = {"name": "Spine", "volume_ids": [ct.id], "xray_ids": [planned.id]}
    assert "is a DRR" in client.post("/api/models/xray", body, "application/json").text
    address, briefly = reverse("new_model") + "?kind=xray", {"xray-steps": 2, "xray-adaptation_steps": 2}
    ticks = dict.fromkeys(("xray-randomise", "xray-adapt_features", "xray-transfer_style"), "on")
    sent = {"name": "Spine", "department": site.department.id, "volumes": [ct.id], **briefly, **ticks}
    assert "No such X-rays" in client.post(address, sent | {"xrays": "DX"}).text
    assert client.post(address, sent | {"xrays": "RTIMAGE"}).status_code == 302
    run_queued_jobs()
    model = ModelVersion.objects.get()
    assert (model.state, model.curves["step"], model.curves["style critic"][:2]) == ("unreviewed", [1, 2, 3, 4], [0, 0])
    assert set(model.data_sha256["other"]) == {xray.sha256 for xray in (*xrays, real)}
    assert "must approve" in why_not_usable(model, "xray", real.series.study.patient)
    assert "X-rays: 3, of which 3 could be used" in client.get(reverse("model", args=[model.id])).text
    erase_patient(user=site.admin, patient=real.series.study.patient, ground=Ground.values[0])
    assert ModelVersion.objects.get().erased_patients == 1


def test_a_model_aligns_other_patients_only_while_approved_and_is_recorded(site, signed_in, fraction, tmp_path):
    (ct, xrays), client = fraction, signed_in("uploader")
    taught = volumes_of(site.upload(*write_scan(tmp_path / "other", patient_id="TAUGHT")))
    model = request_xray_training(user=site.uploader, name="Spine", settings=xray_models.SETTINGS, training=[taught])
    attempt = claim(model.job_id)
    attempt.scratch.mkdir(parents=True)
    shutil.copytree(xray_models.trained(), model.checkpoint_folder, dirs_exist_ok=True)
    store_model(attempt=attempt, model=model)
    page = client.get(reverse("model", args=[model.id]))
    assert [[line["name"] for line in figure["data"]] for _, figure in page.context["errors"]] == [
        ["Trained", "Default"]
    ] * 2
    assert "Contours alone: within 5 mm" in page.text

    address, ids = reverse("new_location", args=[ct.patient_id]), [xray.id for xray in xrays]
    body = {"ct_id": ct.id, "xray_ids": ids, "model_id": model.id}
    assert "Spine, version 1" not in client.get(address).text
    assert "must approve" in client.post("/api/locations", body, "application/json").text
    decide_model(user=site.reviewer, model=model, verdict="approved")
    plan = client.get(address).context["form"]["plan"].initial
    sent = {
        "ct": ct.id,
        "xrays": ids,
        "plan": plan,
        "model": model.id,
        "locate-search_degrees": 5,
        "locate-refine": "on",
    }
    assert client.post(address, sent).status_code == 302
    run_queued_jobs()
    first = Location.objects.get()
    assert (first.result.input_hashes["model"], first.result.versions["model"]) == (model.sha256, "Spine, version 1")
    assert (first.result.proposed_verdict, first.result.details["model"]["sha256"]) == (
        "pass",
        model.card["weights_sha256"],
    )
    again = client.post(f"/api/locations/{first.id}/reruns", {}, "application/json").json()
    decide_model(user=site.reviewer, model=model, verdict="refused", comment="No.")
    run_queued_jobs()
    assert Location.objects.get(id=again["id"]).job.message == "A reviewer has refused the model."
    assert Location.objects.get(id=first.id).result.undermined
    assert "has since refused the model" in client.get(reverse("location", args=[first.id])).text
