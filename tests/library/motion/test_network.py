"""The paper's model, tiny."""

import jax
import numpy as np
import pytest

import isowarp
from isowarp.io.models import WEIGHTS_FILE
from isowarp.motion import network
from isowarp.motion.nodes import folds, spacing_of
from isowarp.settings.motion import MotionTraining
from tests.support import cine


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    monkeypatch.setitem(network.SIZES, "small", network.Size(32, (4, 4, 4, 4), 1, 3, 1, 4))


def test_training_fits_the_images_and_the_prior_and_its_model_tracks(tmp_path):
    frames = cine.breathing()
    model = isowarp.train_motion([frames], tmp_path, settings=MotionTraining(steps=300, learning_rate=0.005))
    for term in ("images", "prior"):
        curve = model.card.curves[term]
        assert np.mean(curve[-60:]) < 0.9 * np.mean(curve[:40])
    start = network.untrained(network.SIZES["small"], 0)
    moved = jax.tree.map(lambda ours, first: not np.array_equal(ours, first), model.network, start)
    assert all(jax.tree.leaves(moved))

    result = isowarp.track(frames.part(slice(52)), cine.tumour(0), settings=cine.SETTINGS, model=model)
    assert abs(np.corrcoef(result.forecasts.actual[:, 0], cine.depth_mm(frames.times_s[:52]))[0, 1]) > 0.9
    assert np.array_equal(result.labels[0], cine.tumour(0).voxels)
    assert not np.any(folds(result.nodes(7), spacing_of(result.tracker.nodes)))

    (tmp_path / WEIGHTS_FILE).write_bytes((tmp_path / WEIGHTS_FILE).read_bytes()[:-1] + b"\1")
    with pytest.raises(isowarp.InputError, match="weights are damaged"):
        isowarp.load_motion_model(tmp_path)


def test_an_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("isowarp.learning.training._REPORT_S", -1)
    frames, settings = [cine.breathing()], MotionTraining(steps=8)

    def interrupt(fraction, _):
        if fraction > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        isowarp.train_motion(frames, tmp_path / "resumed", settings=settings, progress=interrupt)
    resumed, whole = (isowarp.train_motion(frames, tmp_path / name, settings=settings) for name in ("resumed", "whole"))
    assert (resumed.card.weights_sha256, resumed.card.curves) == (whole.card.weights_sha256, whole.card.curves)
    with pytest.raises(isowarp.InputError, match="other data or settings"):
        isowarp.train_motion(frames, tmp_path / "whole", settings=MotionTraining(steps=8, seed=1))
    with pytest.raises(isowarp.InputError, match="cannot also validate"):
        isowarp.train_motion(frames, tmp_path / "other", validation=frames)
