"""Following the simulated cine, whose true motion is known."""

from dataclasses import replace

import numpy as np
import pytest

import isowarp
from isowarp.motion.regions import regions_on
from isowarp.qa.overlap import dice
from tests.support import cine
from tests.support.cine import SETTINGS


def miss_mm(pose, shift_mm=(0, 0, 0)):
    return np.linalg.norm(pose.structures[0].centre_mm - cine.tumour_centre_mm(pose.time_s, shift_mm))


def test_a_forecast_never_depends_on_later_frames():
    """Not through the scale of brightness either, nor through a reference frame that comes late."""
    true, cut = cine.breathing(), 58
    other = replace(true, frames=np.concatenate([true.frames[:cut], 1.1 * true.frames[: cut - 1 : -1]]))
    ours, theirs = (isowarp.track(c, cine.tumour(16.5), reference_frame=66, settings=SETTINGS) for c in (true, other))
    assert np.array_equal(ours.forecast_frames[: cut + 2], theirs.forecast_frames[: cut + 2])
    assert not np.array_equal(ours.forecast_frames[cut + 2], theirs.forecast_frames[cut + 2])
    errors, held = (np.std((each - true.frames)[48:]) for each in (ours.forecast_frames, np.roll(true.frames, 2, 0)))
    assert errors < 0.8 * held
    assert min(dice(ours.labels[k] == 1, cine.tumour(k / 4).voxels > 0) for k in range(72)) > 0.85


def test_frames_that_are_withheld_are_filled_in():
    true = cine.breathing()
    given = np.arange(72) % 3 == 0
    spoilt = replace(true, frames=true.frames * given[:, None, None, None])
    result = isowarp.track(spoilt, cine.tumour(0), given=given, settings=SETTINGS)
    assert result.statuses[:3] == ("tracked", "missing", "missing")
    truth = np.array([cine.tumour_centre_mm(time_s) - cine.tumour_centre_mm(0) for time_s in true.times_s])
    assert np.linalg.norm(result.forecasts.actual[:, 1:] - truth, axis=1)[~given].mean() < 1  # it moves by 11 mm


def test_a_live_tracker_takes_uneven_late_and_lost_frames_and_recovers_from_faults():
    tracker = isowarp.Tracker(cine.breathing().part(slice(64)), cine.tumour(0), settings=SETTINGS)
    times_s = 16 + np.cumsum(np.random.default_rng(0).uniform(0.15, 0.35, 16))
    updates = [tracker.add(cine.frame(time_s)[0], time_s) for time_s in times_s]
    assert {update.status for update in updates} == {"tracked"}
    assert max(miss_mm(update.now) for update in updates) < 1.5
    assert np.mean([miss_mm(update.forecast) for update in updates]) < 1.5

    deepest = max(updates, key=lambda update: cine.depth_mm(update.now.time_s)).now
    landed = isowarp.map_points(deepest.reference_to_frame, cine.tumour_centre_mm(0))
    assert landed == pytest.approx(cine.tumour_centre_mm(deepest.time_s), abs=1.5)
    outline = deepest.structures[0].contours[0]
    assert (outline.min(0) + outline.max(0)) / 2 == pytest.approx(landed, abs=2)

    late = tracker.add(cine.frame(times_s[-1] - 0.07), times_s[-1] - 0.07)
    assert (late.late, late.forecast.time_s) == (True, updates[-1].forecast.time_s)
    with pytest.raises(isowarp.InputError, match="check its clock"):
        tracker.add(cine.frame(20.4), 20_400)
    lost = tracker.add(None, 20.5)
    assert (lost.status, lost.forecast.time_s) == ("missing", 21)
    for time_s, spoilt in ((20.6, np.zeros((128, 128))), (20.7, cine.frame(20.7)[0, ::-1])):
        update = tracker.add(spoilt, time_s)
        assert update.status == "unexplained"
        assert miss_mm(update.now) < 3

    shift_mm = (0, 12, -17)
    shifted = [tracker.add(cine.frame(time_s, shift_mm), time_s) for time_s in 21 + np.arange(8) / 4]
    assert (shifted[0].status, shifted[-1].status) == ("shifted", "tracked")
    assert max(miss_mm(update.now, shift_mm) for update in shifted) < 1.5
    assert miss_mm(shifted[-1].forecast, shift_mm) < 3

    elsewhere = isowarp.Image(cine.frame(30), replace(cine.GRID, origin=(-70, -190.5, 190.5)))
    with pytest.raises(isowarp.InputError, match="another slice position"):
        tracker.add(elsewhere, 30)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"reference_frame": 72}, "numbered from 0 to 71"),
        ({"settings": replace(SETTINGS, startup_s=2, horizon_ms=1800)}, "holds 1 of the 4 frames"),
        ({"structures": isowarp.Image(np.zeros(cine.GRID.shape), cine.GRID)}, "None of the structures"),
        ({"structures": isowarp.Image(np.full(cine.GRID.shape, 0.5), cine.GRID)}, "whole numbers"),
        ({"given": np.arange(72) == 0}, "at least one more"),
    ],
)
def test_what_cannot_be_tracked_is_refused(options, words):
    with pytest.raises(isowarp.InputError, match=words):
        isowarp.track(cine.breathing(), **options)


def test_labels_of_a_thin_slice_are_placed_by_their_own_axes():
    drawn, (across, down, along) = cine.tumour(0).voxels, cine.GRID.direction
    origin = cine.GRID.to_patient((0, 127, 0))
    upwards = isowarp.Grid(drawn.shape, (1, 3, 3), origin, (np.negative(across), np.negative(down), along))
    flat = isowarp.Grid(drawn.shape, (1, 3, 3))
    for labels in (isowarp.Image(drawn[:, ::-1], upwards), isowarp.Image(drawn, flat)):
        assert np.array_equal(regions_on(cine.GRID, labels)[0].filled, drawn)
