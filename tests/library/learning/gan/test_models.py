import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import isowarp
from isowarp import Grid, Image, InputError, Landmarks
from isowarp.api import registration_scores
from isowarp.io.cohorts import list_scans
from isowarp.learning.gan.design import SIZES, Design
from isowarp.learning.gan.lessons import first_state
from isowarp.learning.trees import named_arrays
from isowarp.qa.jacobian import jacobian_map
from isowarp.registration.axes import Turn
from isowarp.settings import Demons, Rigid
from isowarp.settings.learned import RegistrationTraining
from tests.support import gan

FIXED, MOVING = gan.patient(20), gan.patient(0)


@pytest.fixture
def model():
    return isowarp.load_registration_model(gan.model_folder())


def test_the_network_registers_a_new_patient_with_or_without_refining(model):
    alone, refined = (isowarp.register(FIXED, MOVING, model=model, refine=refine) for refine in (False, True))
    unmoved = np.linalg.norm(gan.motion_mm(20), axis=0).mean()
    assert max(gan.error_mm(alone, 20), gan.error_mm(refined, 20)) < 0.25 * unmoved
    assert jacobian_map(alone.field).min() > 0
    assert (alone.status, alone.unfamiliar) == ("succeeded", ())
    record = alone.record()
    assert record["method"] == {"name": "learned", "refine": False}
    assert record["model"]["weights_sha256"] == model.card.weights_sha256


def test_the_optimiser_goes_on_from_the_prediction(model, tmp_path, monkeypatch):
    monkeypatch.setattr("isowarp.learning.gan.predictor.REFINING_STEPS", 1)
    poor = isowarp.train_registration(
        [gan.patient(1), gan.patient(2)], tmp_path, settings=replace(gan.SETTINGS, steps=2)
    )
    alone, refined, from_good = (
        gan.error_mm(isowarp.register(FIXED, MOVING, model=start, refine=refine), 20)
        for start, refine in ((poor, False), (poor, True), (model, True))
    )
    assert from_good < 0.7 * refined < 0.5 * alone


@pytest.mark.parametrize("turn", [Turn((0, 2, 1), (1, -1, 1)), Turn((1, 2, 0), (-1, 1, -1))])
def test_the_order_of_a_files_axes_does_not_change_the_prediction(model, turn):
    stored = Image(turn.values(FIXED.voxels), turn.grid(FIXED.grid), "MR")
    plain, turned = (isowarp.register(one, MOVING, model=model, refine=False) for one in (FIXED, stored))
    expected = np.moveaxis(turn.values(np.moveaxis(plain.field.displacement_mm, -1, 0)), 0, -1)
    np.testing.assert_allclose(turned.field.displacement_mm, expected, atol=0.05)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"voxels": MOVING.voxels.max() - MOVING.voxels}, "does not look like the training scans"),
        ({"grid": replace(gan.GRID, spacing=(2, 2, 2.8))}, "from left to right; in training, 64 mm"),
        ({"grid": replace(gan.GRID, spacing=(2, 1, 2))}, "voxels span 1 mm from front to back"),
        ({"modality": "PT"}, "is PT, and the model was trained on MR"),
    ],
)
def test_images_unlike_the_training_data_are_named_although_they_match(model, changes, words, tmp_path):
    image = replace(MOVING, **changes)
    result = isowarp.register(image, image, model=model, refine=False)
    assert words in " ".join(result.unfamiliar)
    assert "linear" in result.timings_s
    assert words in result.save(tmp_path)[0]


def test_a_pair_that_the_network_cannot_match_is_named(model):
    noisy = replace(MOVING, voxels=np.random.default_rng(0).normal(MOVING.voxels, 250))
    assert "less well than it did in training" in " ".join(isowarp.register(FIXED, noisy, model=model).unfamiliar)


def test_what_a_model_cannot_do_is_refused(model):
    volume = Image(np.arange(512).reshape(8, 8, 8), Grid((8, 8, 8)), "MR")
    sagittal = replace(FIXED, grid=replace(gan.GRID, direction=np.roll(gan.GRID.direction, 1, 0)))
    points = Landmarks([[9, 9, 0]], [[9, 9, 0]])
    for images, options, words in (
        ((volume, volume), {}, "trained on 2D images"),
        ((sagittal, sagittal), {}, "another plane"),
        ((FIXED, replace(MOVING, modality="CT")), {}, "same contrast"),
        ((FIXED, MOVING), {"method": Demons()}, "takes the place of the demons method"),
        ((FIXED, MOVING), {"refine": False, "landmarks": points}, "need its refinement"),
        ((FIXED, MOVING), {"refine": False, "model": None}, "give a model"),
    ):
        with pytest.raises(InputError, match=words):
            isowarp.register(*images, **{"model": model} | options)


def test_an_interrupted_training_ends_with_the_same_weights(model, tmp_path, monkeypatch):
    def interrupt(fraction, message):
        if message == "Training" and fraction > 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr("isowarp.learning.training._REPORT_S", 0)
    patients = [gan.patient(seed) for seed in range(1, 7)]
    with pytest.raises(KeyboardInterrupt):
        isowarp.train_registration(patients, tmp_path, settings=gan.SETTINGS, progress=interrupt)
    with pytest.raises(InputError, match="other data or settings"):
        isowarp.train_registration(patients[1:], tmp_path, settings=gan.SETTINGS)
    respaced = [replace(one, grid=replace(gan.GRID, spacing=(2, 1, 1))) for one in patients]
    with pytest.raises(InputError, match="other data or settings"):
        isowarp.train_registration(respaced, tmp_path, settings=gan.SETTINGS)
    steps = []
    resumed = isowarp.train_registration(patients, tmp_path, settings=gan.SETTINGS, on_curves=steps.append)
    assert len(steps) < gan.SETTINGS.steps / 2
    assert replace(resumed.card, seconds=0) == replace(model.card, seconds=0)


def test_validation_scores_a_known_deformation_beside_the_other_method(model, monkeypatch):
    monkeypatch.setitem(registration_scores._METHODS, "default", Rigid())
    scores = registration_scores.scores_of(model, [lambda: FIXED, lambda: MOVING], lambda *_: None)
    assert [score.unit for score in scores] == ["mm", "mm", "%", "%", "s", "%", "%"]
    assert all(0 < score.value < 0.6 * score.untrained for score in scores[:4])


def test_faulty_training_data_are_named_before_any_training(tmp_path):
    for images, validation, words in (
        ([FIXED], [], "at least two scans"),
        ([FIXED, FIXED], [], "two different scans"),
        ([FIXED, MOVING], [MOVING], "Validation scan 1: A patient who is trained on"),
        ([FIXED, replace(MOVING, modality="CT")], [], "Training scan 2: It differs"),
        ([FIXED, tmp_path / "gone.nii"], [], r"Training scan 2 \(gone.nii\): There is no file"),
    ):
        with pytest.raises(InputError, match=words):
            isowarp.train_registration(images, tmp_path, validation=validation)


@pytest.mark.parametrize("damage", [{"shape": [1, 32, 30]}, {"shape": [512, 512, 512]}, {"scale_mm": 0}])
def test_a_card_that_describes_no_network_is_refused(tmp_path, damage):
    path = Path(shutil.copytree(gan.model_folder(), tmp_path / "model"), "model.json")
    card = json.loads(path.read_text())
    card["design"]["design"] |= damage
    path.write_text(json.dumps(card))
    with pytest.raises(InputError, match="damaged"):
        isowarp.load_registration_model(path.parent)


def test_each_size_sees_a_scan_as_finely_as_it_can_afford():
    ct = Grid((100, 400, 500), (3, 1, 1))
    small, full = (Design.fitted(RegistrationTraining(size=size), [ct]) for size in ("small", "full"))
    assert small.scale_mm > 2 * full.scale_mm
    for design in (small, full):
        assert 0.7 < np.prod(design.shape) / SIZES[design.settings.size].most_voxels <= 1
        assert design.shape[0] <= 100
    assert sum(array.size for array in named_arrays(first_state(full).networks.generator).values()) > 1e6


def test_a_folder_stands_for_its_scans_unless_it_is_one(tmp_path):
    for name in ("a/images/1.nii.gz", "a/images/._1.nii.gz", "a/labels/1.nii.gz", "b/p/1.dcm", "b/q.zip", "b/README"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = list_scans([tmp_path / "a", tmp_path / "b", tmp_path / "b/p"])
    assert [str(path.relative_to(tmp_path)) for path in found] == ["a/images/1.nii.gz", "b/p", "b/q.zip"]
    (tmp_path / "b" / "slice").write_bytes(bytes(128) + b"DICM")
    with pytest.raises(InputError, match="one scan or several"):
        list_scans([tmp_path / "b"])


def test_slices_in_slightly_different_planes_are_trained_on_together(tmp_path):
    tilted = Rotation.from_euler("x", 20, degrees=True).apply(np.array(gan.GRID.direction))
    other = replace(MOVING, grid=replace(gan.GRID, direction=tilted, origin=(5, 70, 200)))
    model = isowarp.train_registration([FIXED, other], tmp_path, settings=gan.SETTINGS)
    assert np.mean(model.card.curves["images"][-20:]) < 0.5 * model.card.curves["images"][0]


def test_a_model_of_two_levels_registers_oblique_volumes_of_another_shape_with_or_without_a_mask(tmp_path, monkeypatch):
    monkeypatch.setattr("isowarp.learning.gan.design._MOST_LEVELS", 2)
    taught = [gan.volume(seed, Grid((16, 16, 16), (4, 4, 4)))[0] for seed in range(4)]
    model = isowarp.train_registration(taught, tmp_path, settings=replace(gan.SETTINGS, adversarial=0))
    assert len(model.generator) == 2
    axes = Rotation.from_euler("xyz", (96, -5, 4), degrees=True).as_matrix()
    grid = Grid((20, 15, 18), (3.2, 4.2, 3.6), direction=axes)
    grid = replace(grid, origin=taught[0].grid.centre - grid.centre)
    (fixed, truth_mm), (moving, _) = gan.volume(9, grid), gan.volume(0, grid)
    inner = np.pad(np.ones((14, 9, 12)), 3)
    for mask in (None, Image(inner, grid)):
        found_mm = isowarp.register(fixed, moving, mask, model=model, refine=False).field.displacement_mm
        errors_mm, unmoved_mm = (np.linalg.norm(each, axis=-1)[inner > 0] for each in (found_mm - truth_mm, truth_mm))
        assert errors_mm.mean() < 0.4 * unmoved_mm.mean()
