import json

import numpy as np
import pytest

from isowarp.errors import InputError
from isowarp.settings.segmentation import MultiAtlas
from isowarp.settings.validation import Expectation, Relation, Score, Trial, Validation


def simulated(slope, spread, targets=40):
    random, names, trials = np.random.default_rng(0), [f"case {n}" for n in range(targets)], []
    for name in names:
        similarity, agreement = random.normal(random.uniform(0.3, 0.7), 0.1, targets - 1), random.uniform(0.6, 0.9)
        dice = random.uniform(0.2, 0.6) + slope * similarity + random.normal(0, spread, targets - 1)
        others = [other for other in names if other != name]
        scores = {"joint": Score(agreement + 0.04 + random.normal(0, 0.01), 1.5, 4.0)}
        trials.append(Trial(name, "Gland", agreement, others, dice.tolist(), {"near": similarity.tolist()}, scores))
    return Validation(MultiAtlas(), trials)


def test_weights_are_the_chances_of_beating_the_most_similar_atlas():
    relation, similarity = Relation(0.4, 0.03), np.array([0.5, 0.62, 0.7, 0.66])
    dice = 0.4 * similarity + np.random.default_rng(0).normal(0, 0.03, (2, 200_000, 4))
    chances = (dice[0] > dice[1, :, 2:3]).mean(0)
    np.testing.assert_allclose(relation.weights(similarity), chances / chances.sum(), atol=3e-3)


def test_weights_run_from_equal_to_the_best_atlas_alone():
    assert Relation(0, 0.1).weights([0.1, 0.9]).tolist() == [0.5, 0.5]
    assert Relation(1, 0).weights([0.1, 0.9]).tolist() == [0, 1]


def test_the_relation_is_recovered_whatever_each_targets_own_level():
    relation = simulated(0.4, 0.03).relation("Gland", "near")
    assert (relation.slope, relation.spread) == pytest.approx((0.4, 0.03), rel=0.05)
    assert simulated(-0.4, 0.03).relation("Gland", "near").slope == 0
    assert simulated(0.4, 0.03).relation("Other", "near") == Relation()


def test_a_patient_left_out_teaches_nothing_as_target_or_as_atlas():
    found = simulated(0.4, 0.03, targets=5)
    before = found.relation("Gland", "near", ["case 0"])
    for trial in found.trials:
        for index, atlas in enumerate(trial.atlases):
            if "case 0" in (trial.target, atlas):
                trial.dice[index] = 0.01 * index
    assert found.relation("Gland", "near", ["case 0"]) == before != found.relation("Gland", "near")


def test_the_expected_dice_follows_the_validation_and_falls_with_agreement():
    found = simulated(0.4, 0.03)
    usual, poor = (found.expectation("Gland", "joint", agreement) for agreement in (0.8, 0.3))
    assert (usual.dice, usual.dice - usual.low_dice, poor.dice) == pytest.approx((0.84, 0.013, 0.34), abs=0.015)
    assert (usual.mean_mm, usual.cases) == (1.5, 40)
    assert found.expectation("Gland", "staple", 0.8) == Expectation(0.8)


def test_a_validation_survives_json():
    found = simulated(0.4, 0.03, targets=3)
    assert Validation.from_record(json.loads(json.dumps(found.record()))) == found


@pytest.mark.parametrize("values", [{"fusion": "magic"}, {"most_atlases": 65}, {"margin": 3}, {"drop_failed": 1}])
def test_bad_settings_are_named(values):
    with pytest.raises(InputError, match=next(iter(values))):
        MultiAtlas.from_record(values)
