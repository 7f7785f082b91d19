import numpy as np
import pytest

from isowarp_platform.registrations.models import Registration
from tests.support.platform_rt import FIXED_TO_MOVING, staged, two_scans
from tests.support.reviewable import add_patient, add_queued

PAIR = {"fixed_mm": [1, 2, 3], "moving_mm": [7, -1, 6]}


@pytest.fixture
def post(site, client):
    client.force_login(site.reviewer)
    return lambda path, body: client.post(f"/api/registrations{path}", body, "application/json")


def test_a_rerun_keeps_the_request_and_adds_to_its_guidance(site, tmp_path, post):
    fixed, moving = two_scans(tmp_path)
    site.upload(fixed.folder, moving.folder, fixed.structures(), dose := moving.dose())
    request = {
        "fixed_id": fixed.volume.id,
        "moving_id": moving.volume.id,
        "method": {"name": "rigid"},
        "region_id": fixed.structure().id,
        "error_structure_ids": [fixed.structure("Core").id],
        "dose_id": staged(dose).id,
        "landmarks": [PAIR],
        "intended_use": "contouring",
    }
    assert "accuracy needed must be between" in post("", request | {"accuracy_mm": 0}).text
    first = post("", request | {"accuracy_mm": 2}).json()
    initial = FIXED_TO_MOVING.fixed_to_moving.tolist()
    more = {"landmarks": [{"fixed_mm": [0, 0, 0], "moving_mm": [6, -3, 3]}], "initial": initial}
    second = post(f"/{first['id']}/reruns", more).json()
    assert (second["rerun_of_id"], second["intended_use"], second["accuracy_mm"]) == (first["id"], "contouring", 2)
    assert second["method"] == first["method"]
    rows = [[1, 2, 3, 7, -1, 6], [0, 0, 0, 6, -3, 3]]
    assert second["guidance"] == first["guidance"] | {"landmarks": rows, "initial": initial}
    assert set(first["guidance"]) == {"region", "error_structures", "dose", "landmarks"}
    assert "cannot also be evidence" in post(f"/{first['id']}/reruns", {"check_landmarks": [PAIR]}).text


def test_an_imported_reg_is_measured_again_or_replaced_by_a_method_but_never_guided(site, tmp_path, post):
    fixed, moving = two_scans(tmp_path)
    site.upload(fixed.folder, moving.folder, reg := fixed.reg(moving))
    path = f"/{Registration.objects.get().id}/reruns"
    assert post(path, {"check_landmarks": [PAIR]}).json()["imported_from_id"] == str(staged(reg).id)
    assert post(path, {"landmarks": [PAIR], "method": {"name": "rigid"}}).json()["imported_from_id"] is None
    assert "but not guided" in post(path, {"landmarks": [PAIR]}).text


@pytest.mark.parametrize(
    ("landmarks", "alignment", "cause"),
    [
        ("[[1, 2, 3]]", "[]", "did not arrive whole"),
        ("[" * 5000, "[]", "did not arrive whole"),
        ("", "[]", "did not arrive whole"),
        ("[[NaN, 2, 3, 4, 5, 6]]", "[]", "not a number"),
        ("[]", "[1, 2]", "twelve numbers"),
        ("[]", str(np.diag([1, -1, 1, 1]).ravel().tolist()), "stretches or mirrors"),
    ],
    ids=range(6),
)
def test_the_page_refuses_what_the_viewer_would_not_send(site, client, landmarks, alignment, cause):
    client.force_login(site.reviewer)
    address = f"/registrations/{add_queued(site, add_patient(site)).id}/rerun/"
    given = {"use": "landmarks", "landmarks": landmarks, "alignment": alignment}
    assert cause in client.post(address, given, headers={"HX-Request": "true"}).text
    assert Registration.objects.count() == 1
