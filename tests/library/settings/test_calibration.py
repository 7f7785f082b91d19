import json

import pytest

import isowarp
from isowarp import InputError
from isowarp.settings.calibration import Calibration, OperatingPoint
from tests.support.textures import textured_scan

ON_SSIM = Calibration("MR", 3, OperatingPoint("ssim", 0.6, intercept_mm=6, slope_mm=-5))


def test_only_a_value_on_the_good_side_of_the_threshold_is_within_it():
    on_estimate = Calibration("MR", 1, OperatingPoint("estimate", 2))
    assert [ON_SSIM.screen({"ssim": x}).within_limit for x in (0.7, 0.5, None, float("nan"))] == [True, *[False] * 3]
    assert [on_estimate.screen({"estimate": mm}).within_limit for mm in (1, 3)] == [True, False]
    assert "2.5 mm" in ON_SSIM.screen({"ssim": 0.7}).note


def test_it_holds_for_its_own_modality_alone():
    mr, ct, unnamed = (textured_scan(0, modality)[0] for modality in ("MR", "CT", ""))
    ON_SSIM.check_pair(mr, mr)
    for pair in ((mr, ct), (ct, ct), (unnamed, mr)):
        with pytest.raises(InputError, match="made for MR"):
            ON_SSIM.check_pair(*pair)


def test_its_file_is_read_back_and_a_damaged_one_is_refused(tmp_path):
    path, record = tmp_path / "calibration.json", ON_SSIM.record()
    isowarp.write_calibration(ON_SSIM, path)
    assert isowarp.read_calibration(path) == ON_SSIM
    path.write_text(json.dumps(record), encoding="utf-8-sig")
    assert isowarp.read_calibration(path) == ON_SSIM
    points = ({"criterion": "dice", "threshold": 1}, {"criterion": "ssim", "threshold": float("nan")}, {}, None)
    damaged = [record | {"operating_point": point} for point in points] + [record | {"version": "1"}, [], {}]
    for text in (*map(json.dumps, damaged), "", "[" * 100_000):
        path.write_text(text)
        with pytest.raises(InputError):
            isowarp.read_calibration(path)
