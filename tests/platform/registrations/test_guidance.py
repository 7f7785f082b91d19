import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

import isowarp
from isowarp.errors import InputError
from isowarp.geometry import Landmarks
from isowarp_platform.registrations.guidance import Guidance
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import request_registration
from tests.support.platform_rt import BALL_MM, FIXED_TO_MOVING, GRID, SHIFT_MM, finished, two_scans


@pytest.fixture
def scans(site, tmp_path):
    fixed, moving = two_scans(tmp_path)
    site.upload(fixed.folder, moving.folder, fixed.structures(), moving.structures())
    return fixed, moving


def test_guides_reach_the_engine_checks_only_the_scores_and_all_are_hashed(site, client, scans, monkeypatch):
    fixed, moving = scans
    given, register = {}, isowarp.register

    def watched(ours, theirs, region, **options):
        given.update(options, region=region)
        return register(ours, theirs, region, **options)

    def pair(name):
        return [{"fixed_id": fixed.structure(name).id, "moving_id": moving.structure(name).id}]

    monkeypatch.setattr(isowarp, "register", watched)
    client.force_login(site.uploader)
    table = SimpleUploadedFile("points.csv", b"\xef\xbb\xbf-1;-2;3;-7;1;6\r\n")
    body = {
        "fixed_id": fixed.volume.id,
        "moving_id": moving.volume.id,
        "method": {"name": "rigid"},
        "region_id": fixed.structure().id,
        "structures": pair("Ball"),
        "check_structures": pair("Core"),
        "landmarks": client.post("/api/landmarks/read", {"file": table, "space": "RAS"}).json(),
        "initial": FIXED_TO_MOVING.fixed_to_moving.tolist(),
        "check_landmarks": [{"fixed_mm": [0, 0, 0], "moving_mm": list(SHIFT_MM + np.array([0, 0, 4]))}],
    }
    assert client.post("/api/registrations", body | {"landmark": []}, "application/json").status_code == 422
    assert client.post("/api/registrations", body, "application/json").status_code == 201
    result = finished(Registration.objects.get()).result

    ball = np.linalg.norm(GRID.points(), axis=-1) < BALL_MM
    assert np.count_nonzero(given["region"].voxels != ball) < 0.05 * ball.sum()
    [(ours, theirs)] = given["structures"]
    centres = [GRID.to_patient(np.argwhere(mask.voxels).mean(axis=0)) for mask in (ours, theirs)]
    assert centres[1] - centres[0] == pytest.approx(SHIFT_MM, abs=0.1)
    assert (given["landmarks"].fixed_mm.tolist(), given["landmarks"].moving_mm.tolist()) == ([[1, 2, 3]], [[7, -1, 6]])
    assert given["initial"].fixed_to_moving[:3, 3] == pytest.approx(SHIFT_MM)
    figures = {found["name"]: found["value"] for found in result.measurements}
    assert figures["landmark_mean"] == pytest.approx(4, abs=0.5)
    assert (figures["dice:Core"] > 0.9, "dice:Ball" in figures) == (True, False)
    roles = {"fixed", "moving", "region", "structures", "landmarks", "check_structures", "check_landmarks", "initial"}
    assert set(result.input_hashes) == roles
    assert len(set(result.input_hashes.values())) == len(roles)


def test_guidance_that_would_mislead_is_refused_before_anything_is_queued(site, scans):
    fixed, moving = scans
    pair, points = (fixed.structure(), moving.structure()), Landmarks([[1, 2, 3]], [[4, 5, 6]])
    for cause, guidance in {
        "not drawn on the fixed": Guidance(region=moving.structure()),
        "not drawn on the moving": Guidance(structures=[(pair[0], pair[0])]),
        "“Ball” guides the registration": Guidance(structures=[pair], check_structures=[pair]),
        "landmark that guides": Guidance(landmarks=points, check_landmarks=points),
    }.items():
        with pytest.raises(InputError, match=cause):
            request_registration(user=site.uploader, fixed=fixed.volume, moving=moving.volume, guidance=guidance)
    assert not Registration.objects.exists()
