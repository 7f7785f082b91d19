from dataclasses import replace

import pytest
from django.urls import reverse

from isowarp import InputError
from isowarp.api.quality import judge
from isowarp_platform.learning.models import ModelVersion
from isowarp_platform.learning.services import decide_model, request_training
from isowarp_platform.registrations.guidance import landmarks_of
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import request_registration, rerun_registration
from tests.support import gan
from tests.support.platform import run_queued_jobs
from tests.support.platform_data import noise_image, volumes_of, write_scan


@pytest.fixture
def staged(site, tmp_path):
    def stage(patient_id, *images):
        files = [file for image in images for file in write_scan(tmp_path / "scans", image, patient_id=patient_id)]
        return volumes_of(site.upload(*files))

    return stage


@pytest.fixture
def model(site, staged, monkeypatch):
    gan.shrink(monkeypatch)
    scans = [[volume] for volume in staged("TAUGHT", *map(gan.patient, (1, 2, 3)))]
    asked = request_training(user=site.uploader, name="Liver", settings=gan.SETTINGS, training=scans)
    run_queued_jobs()
    return ModelVersion.objects.get(id=asked.id)


def test_the_page_trains_on_the_ticked_volumes_and_keeps_whole_patients_for_validation(signed_in, staged):
    volumes = [volume for name in "ABC" for volume in staged(name, noise_image(), noise_image())]
    client, address = signed_in("uploader"), reverse("new_model") + "?kind=registration"
    page = client.get(address)
    form = page.context["form"]
    assert all(f'value="{volume.id}" checked' in page.text for volume in volumes)
    assert "Try fewer words" in client.get(address + "&words=pelvis").text
    sent = {"name": "Pelvis", "department": form.department.id, "kept": 1, "registration-form": "epdiff"}
    assert "at least two scans" in client.post(address, sent | {"volumes": [v.id for v in volumes[3:]]}).text
    assert "Waiting for a worker" in client.post(address, sent | {"volumes": [v.id for v in volumes]}, follow=True).text
    model = ModelVersion.objects.get()
    assert (model.kind, model.settings["form"]) == ("registration", "epdiff")
    assert [sample.patient for sample in model.samples.filter(validates=True)] == [volumes[-1].patient] * 2
    assert client.get(reverse("new_model") + "?kind=other").status_code == 404


def test_a_model_is_offered_once_approved_and_its_refusal_reaches_results_and_waiting_jobs(
    site, signed_in, staged, model
):
    fixed, moving = staged("NEW", gan.patient(20), gan.patient(0))
    client, address = signed_in("uploader"), reverse("new_registration", args=[fixed.patient_id])
    pair = {"fixed_id": fixed.id, "moving_id": moving.id}
    assert "Liver, version 1" not in client.get(address).text
    assert "must approve" in client.post("/api/registrations", pair | {"model_id": model.id}, "application/json").text
    decide_model(user=site.reviewer, model=model, verdict="approved", comment="For the test.")
    sent = {"fixed": fixed.id, "moving": moving.id, "method": "learned", "learned-model": model.id}
    assert client.post(address, sent).status_code == 302
    run_queued_jobs()
    first = Registration.objects.get()
    result = first.result
    assert (result.input_hashes["model"], result.versions["model"]) == (model.sha256, "Liver, version 1")
    assert (result.settings, result.details["unfamiliar"]) == ({"name": "learned", "refine": False}, [])
    assert "error-bound.nii.gz" in result.file_hashes
    with pytest.raises(InputError, match="need its refinement"):
        rerun_registration(user=site.uploader, earlier=first, landmarks=landmarks_of([(9, 9, 0, 9, 9, 0)]))
    assert rerun_registration(user=site.uploader, earlier=first, method={"name": "rigid"}).model is None
    body = {"method": {"name": "learned"}}
    again = client.post(f"/api/registrations/{first.id}/reruns", body, "application/json").json()
    assert (again["model_id"], again["method"]["refine"]) == (str(model.id), True)
    decide_model(user=site.reviewer, model=model, verdict="refused", comment="No.")
    run_queued_jobs()
    assert Registration.objects.get(id=again["id"]).job.message == "A reviewer has refused the model."
    result.refresh_from_db()
    assert result.undermined
    assert "has since refused the model" in client.get(reverse("registration", args=[first.id])).text


def test_unfamiliar_images_are_never_proposed_as_a_pass(site, signed_in, staged, model, monkeypatch):
    monkeypatch.setattr("isowarp_workers.judging.judge", lambda *a, **k: replace(judge(*a, **k), verdict="pass"))
    usual = [gan.patient(20), gan.patient(0)]
    inverted = [replace(image, voxels=3000 - image.voxels) for image in usual]
    asked = [
        request_registration(user=site.uploader, fixed=fixed, moving=moving, model=model)
        for fixed, moving in (staged("TAUGHT", *images) for images in (usual, inverted))
    ]
    run_queued_jobs()
    results = [Registration.objects.get(id=one.id).result for one in asked]
    assert [result.proposed_verdict for result in results] == ["pass", "review"]
    assert results[1].proposal_reasons[0].startswith("The images are unlike the model's training data. The fixed image")
    page = signed_in("reviewer").get(reverse("registration", args=[asked[1].id])).text
    assert "does not look like the training scans" in page
    assert "No reviewer has approved the model" in page
