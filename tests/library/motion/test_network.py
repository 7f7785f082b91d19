"""The paper's model, tiny."""

import jax
import numpy as np
import pytest

import isowarp
from isowarp.api.motion_models import MotionModel
from isowarp.io.models import WEIGHTS_FILE
from isowarp.motion import network
from isowarp.motion.nodes import folds, spacing_of
from isowarp.motion.variational import Lessons, first_state
from isowarp.settings.motion import MotionTraining
from tests.support import cine


@pytest.fixture(autouse=True)
def tiny(monkeypatch):
    monkeypatch.setitem(network.SIZES, "small", network.Size(*cine.TINY_NETWORK))


def test_the_bound_fits_the_images_trains_every_part_and_gives_a_model_that_tracks():
    frames, settings = cine.breathing(), MotionTraining(steps=200, learning_rate=0.005)
    lessons, start = Lessons([frames], settings), first_state(settings)
    state, first = lessons(start, np.random.default_rng(0))
    for _ in range(199):
        state, last = lessons(state, np.random.default_rng(0))  # one batch, which even a tiny network can learn
    assert last["images"] < 0.7 * first["images"]
    assert not any(jax.tree.leaves(jax.tree.map(np.array_equal, state.network, start.network)))

    model = MotionModel(state.network, network.SIZES["small"])
    result = isowarp.track(frames.part(slice(52)), cine.tumour(0), settings=cine.SETTINGS, model=model)
    assert abs(np.corrcoef(result.forecasts.actual[:, 0], cine.depth_mm(frames.times_s[:52]))[0, 1]) > 0.7
    assert np.array_equal(result.labels[0], cine.tumour(0).voxels)
    assert not np.any(folds(result.nodes(7), spacing_of(result.tracker.nodes)))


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
    weights = tmp_path / "whole" / WEIGHTS_FILE
    weights.write_bytes(weights.read_bytes()[:-4] + b"junk")
    with pytest.raises(isowarp.InputError, match="weights are damaged"):
        isowarp.load_motion_model(tmp_path / "whole")
