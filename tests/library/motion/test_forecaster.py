"""Forecasting a simulated marker."""

from dataclasses import replace

import numpy as np
import pytest

import isowarp
from isowarp.motion.forecaster import Forecaster
from tests.support.cine import SETTINGS, depth_mm

EVERY = slice(None)


def marker(times_s, clock_s=None):
    noise = np.random.default_rng(0).normal(0, 0.2, (len(times_s), 3))
    return np.outer(depth_mm(times_s if clock_s is None else clock_s), (0.2, 0.3, 0.9)) + noise


def started(**settings):
    times_s = np.arange(80) / 4
    return Forecaster(times_s, marker(times_s), np.eye(3), replace(SETTINGS, **settings))


def test_online_learning_follows_a_change_of_rhythm_and_the_band_holds_nine_in_ten():
    times_s = np.arange(360) / 4
    trace = isowarp.Trace(marker(times_s, times_s + 0.5 * np.maximum(times_s - 14, 0)) + 400, times_s)
    found = isowarp.forecast_trace(trace, settings=replace(SETTINGS, update_ms=700)).forecasts
    online, frozen, held = (found.rms_mm(each, EVERY) for each in (found.forecast, found.frozen, found.held))
    assert online < 0.6 * frozen
    assert online < 0.3 * held
    assert np.diff(np.nanmean(found.log_likelihood, axis=0)) < -0.2
    assert 0.85 < found.coverage(EVERY) < 0.95
    assert np.isnan(found.forecast[times_s < 12]).all()
    assert np.isfinite(found.forecast[times_s >= 12]).all()


def test_a_late_sample_leaves_the_forecast_as_if_it_had_come_in_time():
    in_order = started(online=False)
    late, times_s = in_order.frozen(), np.array([20.0, 20.3, 20.45, 20.8])
    values = marker(times_s)
    for time_s, value in zip(times_s, values, strict=True):
        in_order.add(time_s, value)
    assert [late.add(times_s[k], values[k]).late for k in (0, 2, 3, 1)] == [False, False, False, True]
    assert late.latest.time_s == pytest.approx(21.3)
    assert late.latest.readings == pytest.approx(in_order.latest.readings, abs=1e-4)
    with pytest.raises(isowarp.InputError, match="already"):
        late.add(20.3, values[1])


def test_the_band_widens_through_a_gap():
    model = started()
    assert (model.forecast(23).half_band > model.forecast(20).half_band).all()
    assert model.add(20, None).latent[2] == pytest.approx(0.9 * depth_mm(20), abs=1.5)
    with pytest.raises(isowarp.InputError, match="before the newest frame"):
        model.forecast(18)


def test_a_jump_is_flagged_and_then_followed():
    model, times_s = started(), np.arange(80, 110) / 4
    values = marker(times_s) + np.outer(times_s >= 22, (40, 0, 0))
    flags = [model.add(time_s, value).surprising for time_s, value in zip(times_s, values, strict=True)]
    assert times_s[flags][0] == 22
    assert not any(flags[14:])
    assert model.latest.readings[0] == pytest.approx(40 + 0.2 * depth_mm(model.latest.time_s), abs=3)
