from base64 import b64decode, b64encode

import numpy as np
import pytest
from django.test import Client

from isowarp_platform.accounts.services import create_token
from isowarp_platform.jobs.attempts import AttemptOverError
from isowarp_platform.learning.services import decide_model
from isowarp_platform.motion.models import Frame, Stream
from isowarp_platform.motion.streams import open_stream
from isowarp_workers import streaming
from tests.support import cine
from tests.support.platform import run_queued_jobs
from tests.support.platform_motion import stage_small_cine, trained_model


@pytest.fixture
def api(site):
    client = Client(headers={"Authorization": f"Bearer {create_token(user=site.uploader, name='linac')[1]}"})
    body = {
        "patient_id": stage_small_cine(site)[0].patient_id,
        "shape": cine.GRID.shape,
        "spacing_mm": cine.GRID.spacing,
        "origin_mm": cine.GRID.origin,
        "direction": cine.GRID.direction,
        "labels": b64encode(cine.tumour(0).voxels.astype(np.uint8)).decode(),
        "settings": cine.SETTINGS.record(),
    }
    client.stream = "/api/streams/" + client.post("/api/streams", body, "application/json").json()["id"]
    return client


def send(api, time_s, data=None, query="dtype=uint16"):
    data = cine.frame(time_s).astype("<u2").tobytes() if data is None else data
    return api.post(f"{api.stream}/frames?time_s={time_s}&wait_s=0&{query}", data, "application/octet-stream")


def test_a_stream_answers_each_frame_outlives_its_worker_and_keeps_no_frames(api, monkeypatch):
    def stop(_):
        raise AttemptOverError

    def answer(response):
        return api.get(f"{api.stream}/frames/{response.json()['frame']}").json()

    monkeypatch.setattr(streaming, "_wait", stop)  # a worker that is stopped as soon as it has nothing to do
    assert {send(api, k / 4).json()["status"] for k in range(30)} == {"starting"}
    run_queued_jobs()
    for k in range(30, 52):
        send(api, k / 4)
    sent = [send(api, 13, query="dtype=uint16&fields=true"), send(api, 13), send(api, 13.25, b"")]
    assert answer(sent[0])["status"] == "waiting"
    run_queued_jobs()

    tracked, twice, dropped = map(answer, sent)
    assert [each["status"] for each in (tracked, twice, dropped)] == ["tracked", "refused", "missing"]
    assert tracked["now"]["structures"][0]["centre_mm"] == pytest.approx(cine.tumour_centre_mm(13), abs=1.5)
    assert tracked["forecast"]["structures"][0]["centre_mm"] == pytest.approx(cine.tumour_centre_mm(13.5), abs=2)
    assert tracked["forecast"]["structures"][0]["half_band_mm"][2] > 0
    field = np.frombuffer(b64decode(tracked["now"]["field"]), "<f4").reshape(*cine.GRID.shape, 3)
    moved_mm = cine.tumour_centre_mm(13) - cine.tumour_centre_mm(0)
    assert field[cine.tumour(0).voxels > 0].mean(0) == pytest.approx(moved_mm, abs=1.5)

    assert api.delete(api.stream).status_code == 204
    assert send(api, 14).status_code == 409
    run_queued_jobs()
    assert (Stream.objects.get().job.state, Frame.objects.count()) == ("succeeded", 0)


def test_a_frame_of_the_wrong_size_or_with_no_numbers_is_refused(api):
    assert "must have 65,536 bytes" in send(api, 0, query="dtype=float32").json()["detail"]
    assert "finite" in send(api, 0, np.full(128 * 128, np.nan, "<f4").tobytes(), "").json()["detail"]
    assert not Frame.objects.exists()


def test_a_stream_ends_when_its_model_is_refused(site, monkeypatch):
    volumes = stage_small_cine(site)
    model = trained_model(site, [volumes])
    stream = open_stream(user=site.uploader, patient=volumes[0].patient, grid=cine.GRID, model=model)

    def refuse(_):
        decide_model(user=site.reviewer, model=model, verdict="refused", comment="It drifts.")

    monkeypatch.setattr(streaming, "usable_model", lambda _: None)  # its weights are no network's
    monkeypatch.setattr(streaming, "_CHECK_S", -1)
    monkeypatch.setattr(streaming, "_wait", refuse)
    run_queued_jobs()
    stream.job.refresh_from_db()
    assert (stream.job.state, stream.job.message) == ("failed", "A reviewer has refused the model.")
