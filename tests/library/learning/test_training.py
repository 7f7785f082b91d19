import numpy as np
import pytest

from isowarp import InputError
from isowarp.io.models import CheckpointFile, read_card
from isowarp.learning import training

START = {"position": np.zeros(2, np.float32)}


def wander(state, generator):
    position = np.asarray(state["position"]) + generator.normal(size=2).astype(np.float32)
    return {"position": position}, {"distance": np.linalg.norm(position)}


def test_a_killed_run_resumes_from_its_last_checkpoint_to_the_same_end(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_S", -1)
    monkeypatch.setattr(training, "_CURVE_POINTS", 4)
    options, taken = {"steps": 10, "seed": 3, "checkpoints": CheckpointFile(tmp_path, "walk")}, []

    def dying(state, generator):
        taken.append(state)
        if len(taken) == 5:
            raise MemoryError
        return wander(state, generator)

    with pytest.raises(MemoryError):
        training.train(START, dying, **options)
    resumed, whole = training.train(START, dying, **options), training.train(START, wander, steps=10, seed=3)
    assert len(taken) == 11
    assert np.array_equal(resumed.state["position"], whole.state["position"])
    assert resumed.curves == whole.curves
    assert whole.curves["step"] == [3, 6, 9, 10]
    assert whole.curves["distance"][-1] == pytest.approx(np.linalg.norm(whole.state["position"]))


def test_a_loss_that_is_no_number_stops_the_training():
    with pytest.raises(InputError, match="diverged at step 1"):
        training.train(START, lambda state, _: (state, {"loss": np.nan}), steps=3, seed=0)


@pytest.mark.parametrize("text", ["", "[]", '{"kind": "motion"}', "[" * 10_000])
def test_a_damaged_folder_is_refused(tmp_path, text):
    (tmp_path / "model.json").write_text(text)
    (tmp_path / "checkpoint.safetensors").write_text(text)
    with pytest.raises(InputError, match=r"damaged|not valid JSON|nested more than"):
        read_card(tmp_path)
    with pytest.raises(InputError, match="damaged"):
        CheckpointFile(tmp_path, "walk").load()
