"""A tiny model: that each loss term does its job, that it resumes, and that `locate` uses it."""

import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import isowarp
from isowarp import InputError
from isowarp.learning import training
from isowarp.learning.trees import named_arrays
from isowarp.settings.xray import Locating
from isowarp.xray.evaluation import target_error_mm
from isowarp.xray.learned.lessons import WEIGHTS, Lessons
from isowarp.xray.matching import Matcher
from isowarp_cli.main import build_app
from tests.support import xray_models
from tests.support.xray_models import SETTINGS, noisy_xrays
from tests.support.xrays import SOMEONE, TRUE, phantom, simulated

BRIEF = replace(SETTINGS, steps=3, adaptation_steps=3)


@pytest.fixture(autouse=True)
def _tiny(monkeypatch):
    xray_models.shrink(monkeypatch)


@pytest.fixture
def model():
    return isowarp.load_xray_model(xray_models.trained())


@pytest.mark.parametrize("term", ["pose", "flow", "correlation"])
def test_each_registration_term_falls_on_simulated_pairs(model, term):
    values = model.card.curves[term][: SETTINGS.steps]
    assert np.mean(values[-40:]) < 0.9 * np.mean(values[:15])


@pytest.fixture(scope="module")
def ct():
    return isowarp.prepare_ct(phantom())


@pytest.fixture
def adapt(ct, model, monkeypatch):
    """Takes steps on one batch with only these terms in the loss. Gives the state, and each step's terms."""
    lessons = Lessons([ct], noisy_xrays(), replace(SETTINGS, steps=0, adaptation_steps=1000))

    def run(terms, steps, state=None):
        monkeypatch.setattr("isowarp.xray.learned.lessons.WEIGHTS", {name: float(name in terms) for name in WEIGHTS})
        fresh, seen = lessons.first_state(model.network), []
        state = fresh._replace(network=state.network, adapters=state.adapters) if state else fresh
        for _ in range(steps):
            state, values = lessons(state._replace(taken=fresh.taken + 40), np.random.default_rng(0))
            seen.append(values)
        return state, seen

    return run


@pytest.mark.parametrize(
    ("term", "parts"),
    [
        ("pose", "features context to_hidden update sharpening weighting"),
        ("flow", "features context to_hidden update sharpening"),
        ("correlation", "features context to_hidden update sharpening"),
        ("feature adversary", "features"),
        ("feature critic", "feature_critic"),
        ("Barlow Twins", "features projector"),
        ("style adversary", "stylist"),
        ("style critic", "style_critic"),
        ("style contrast", "stylist"),
    ],
)
def test_each_term_alone_is_lowered_and_moves_only_its_own_parts(adapt, term, parts):
    before, (after, seen) = named_arrays(adapt([], 0)[0][:2]), adapt([term], 12)
    moved = {name.split(".")[1] for name, array in named_arrays(after[:2]).items() if (array != before[name]).any()}
    assert moved == set(parts.split())
    assert seen[-1][term] < 0.95 * seen[0][term]


@pytest.mark.parametrize("kind", ["feature", "style"])
def test_a_critic_learns_to_tell_real_from_simulated_and_its_adversary_then_fools_it(adapt, kind):
    critic = f"{kind} critic"
    state, told = adapt([critic], 30)
    assert told[-1][critic] < 0.1
    assert adapt([f"{kind} adversary"], 30, state)[1][-1][critic] > 0.2


def test_an_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_REPORT_S", -1)
    given, steps = {"xrays": noisy_xrays(), "settings": BRIEF}, []

    def interrupt(_, message):
        steps.append(message)
        if message == "Training" and steps.count(message) == 5:
            raise KeyboardInterrupt

    whole = isowarp.train_xray([phantom()], tmp_path / "whole", **given)
    with pytest.raises(KeyboardInterrupt):
        isowarp.train_xray([phantom()], tmp_path / "broken", progress=interrupt, **given)
    resumed = isowarp.train_xray([phantom()], tmp_path / "broken", progress=interrupt, **given)
    assert steps.count("Training") == 7
    assert (resumed.card.weights_sha256, resumed.card.curves) == (whole.card.weights_sha256, whole.card.curves)


def test_what_would_not_train_or_would_flatter_the_model_is_refused(tmp_path, model):
    ct, other = replace(phantom(), provenance=SOMEONE), replace(xray_models.another_patient(), provenance=SOMEONE)
    for cts, given, cause in (
        ([], {}, "at least one CT"),
        ([ct], {"settings": replace(BRIEF, steps=0)}, "must be a base model"),
        (
            [ct],
            {"xrays": noisy_xrays(), "settings": replace(BRIEF, adapt_features=False, transfer_style=False)},
            "both",
        ),
        ([ct], {"base": model, "settings": replace(BRIEF, size="full")}, "small size"),
        ([replace(ct, modality="MR")], {}, "Training scan 1: .* is MR"),
        ([ct], {"xrays": [noisy_xrays()[0], np.ones((64, 64))]}, "X-ray 2: .* blank"),
        ([ct], {"validation": [other], "settings": BRIEF}, "cannot validate"),
    ):
        with pytest.raises(InputError, match=cause):
            isowarp.train_xray(cts, tmp_path, **given)
    assert not list(tmp_path.iterdir())


def test_a_model_is_judged_as_the_default_is(ct, model):
    nearby = Locating(search_mm=25, search_degrees=5)
    found = isowarp.locate(ct, [simulated(0), simulated(90)], settings=nearby, model=model)
    assert found.verdict == "pass"
    assert target_error_mm(found.matrix, TRUE, found.solution.targets_mm) < 0.5
    wrong = replace(simulated(90), pixels=simulated(0).pixels[::-1])
    assert isowarp.locate(ct, [simulated(0), wrong], settings=nearby, model=model).verdict == "fail"


def test_a_model_that_leads_astray_changes_neither_the_pose_nor_the_evidence_for_a_rival(ct):
    nearby, astray = Locating(search_mm=25, search_degrees=5), Matcher(_astray, model={"sha256": ""})
    default, found = (isowarp.locate(ct, simulated(0), settings=nearby, model=each) for each in (None, astray))
    assert found.matrix == pytest.approx(default.matrix, abs=1e-3)
    assert (found.verdict, found.solution.rival >= default.solution.rival) == (default.verdict, True)


def _astray(seen):
    return seen.places + np.array([30.0, -20]), np.ones(len(seen.places))


def test_the_commands_adapt_a_model_to_pictures_and_record_it_in_a_pose(tmp_path, model):
    def run(*arguments):
        outcome = CliRunner().invoke(build_app(), list(map(str, arguments)))
        assert outcome.exit_code == 0, outcome.exception
        return outcome.output

    ct, view, cameras, out = (tmp_path / name for name in ("ct.nii", "view.npy", "cameras.json", "model"))
    isowarp.write_image(phantom(), ct)
    np.save(view, simulated(0).pixels)
    cameras.write_text(json.dumps([simulated(0).camera.matrix.tolist()]))
    briefly = ["--steps", 0, "--adaptation-steps", 2]
    assert "not been validated" in run(
        "train", "xray", ct, "--xrays", view, "--base", xray_models.trained(), *briefly, "--out", out
    )
    card = isowarp.load_xray_model(out).card
    assert card.design["base_sha256"] == model.card.weights_sha256 != card.weights_sha256
    assert set(card.training_sha256) > set(model.card.training_sha256)
    run("locate", ct, view, "--cameras", cameras, "--model", out, "--search-degrees", 5, "--out", tmp_path / "pose")
    assert json.loads((tmp_path / "pose" / "pose.json").read_text())["model"]["sha256"] == card.weights_sha256
