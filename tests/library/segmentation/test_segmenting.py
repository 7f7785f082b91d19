from dataclasses import replace

import numpy as np
import pytest

from isowarp import Grid, Image, InputError
from isowarp.api.segmentation import atlases_from, segment, validate_atlases
from isowarp.qa.overlap import dice
from isowarp.segmentation import pairs, patches
from isowarp.segmentation.atlas import prepare_target
from isowarp.settings.segmentation import FUSION_LABELS, MultiAtlas
from tests.support.people import GRID, contoured, dice_of, person

CASES = {f"case{seed}": contoured(seed) for seed in range(1, 5)}
IMAGE, LABELS = person(0)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("registrations")


@pytest.fixture(scope="module")
def atlases(cache):
    return atlases_from(CASES, cache=cache)


@pytest.fixture(scope="module")
def result(atlases):
    return segment(IMAGE, atlases)


@pytest.fixture(scope="module")
def validation(atlases):
    return validate_atlases(atlases)


@pytest.mark.parametrize("fusion", FUSION_LABELS)
def test_every_fusion_finds_the_structures_without_registering_again(atlases, result, fusion):
    found = segment(IMAGE, atlases, settings=MultiAtlas(fusion))
    assert found.registered == 0 < result.registered
    assert dice_of(found, 0, "Gland", 3) > 0.85
    assert dice_of(found, 0, "Node", 7) > 0.75
    assert [sum(one.weights.values()) for one in found.structures] == pytest.approx([1, 1])


@pytest.mark.parametrize("method", ["deformable", "bspline", "demons"])
def test_deforming_improves_on_the_affine_stage(atlases, method):
    affine, deformed = (
        segment(IMAGE, atlases, settings=MultiAtlas("majority", name, most_atlases=2)) for name in ("affine", method)
    )
    assert deformed.structures[0].agreement > affine.structures[0].agreement > 0.8
    assert dice_of(deformed, 0, "Gland", 3) > 0.85


def test_a_batch_gives_what_its_atlases_give_alone(atlases):
    target, loaded = prepare_target(IMAGE), [member.load() for member in atlases.library.members[:2]]
    alone, together = (pairs.place(target, loaded, atlases.library.shapes, size) for size in (1, 3))
    for one, other in zip(alone, together, strict=True):
        np.testing.assert_allclose(one.fixed_to_moving, other.fixed_to_moving, atol=1e-2)
    assert np.abs(alone[0].fixed_to_moving - alone[1].fixed_to_moving).max() > 1


def test_the_files_axes_and_the_couch_position_change_nothing(atlases, result):
    grid = Grid(GRID.shape, GRID.spacing, (462.5, -262.5, 137.5), [(1, 0, 0), (0, -1, 0), (0, 0, -1)])
    found = segment(Image(IMAGE.voxels.T[:, ::-1, ::-1], grid, "CT"), atlases)
    assert found.labels.grid == grid
    assert np.mean(result.labels.voxels != found.labels.voxels[:, ::-1, ::-1].T) < 0.002


def test_uncertainty_is_high_where_the_atlases_contours_differ(cache, result):
    def shortened(seed):
        image, masks = contoured(seed)
        return image, masks | {"Gland": Image(masks["Gland"].voxels * (GRID.points()[..., 2] < 4), GRID)}

    found = segment(IMAGE, atlases_from(CASES | {"case1": shortened(1), "case2": shortened(2)}, cache=cache))
    top, bottom = found.uncertainty.voxels[9:].max(), found.uncertainty.voxels[:6].max()
    assert top > 1.5 * bottom
    assert found.structures[0].expected.dice < result.structures[0].expected.dice
    assert found.uncertainty.voxels[0, 0, 0] == 0


def test_atlases_that_lack_a_structure_have_no_say_in_it(cache):
    lacking = {f"case{seed}": contoured(seed, {3: "Gland"}) for seed in (1, 2, 3)}
    found = segment(IMAGE, atlases_from(CASES | lacking, cache=cache), settings=MultiAtlas(most_atlases=2))
    node = found.structures[1]
    assert node.weights == {"case4": pytest.approx(1)}
    assert dice_of(found, 0, "Node", 7) > 0.7
    assert (node.expected, node.note) == (None, "Too few atlases have it to tell how good it is.")
    assert set(found.left_out.values()) == {"Other atlases match better."}


def test_overlapping_structures_are_kept_whole(cache):
    def with_both(seed):
        image, masks = contoured(seed)
        return image, {"Both": Image(person(seed)[1].voxels > 0, GRID), **masks}

    found = segment(IMAGE, atlases_from({f"case{seed}": with_both(seed) for seed in (1, 2, 3)}, cache=cache))
    assert dice(found.mask("Both").voxels > 0, LABELS.voxels > 0) > 0.85
    assert dice(found.labels.voxels == 2, LABELS.voxels == 3) > 0.85


def test_structures_that_no_atlas_has_together_do_not_cut_each_other(cache):
    renamed = {f"case{seed}": contoured(seed, {3: "CTV", 7: "Node"}) for seed in (3, 4)}
    found = segment(IMAGE, atlases_from(CASES | renamed, cache=cache))
    assert min(dice_of(found, 0, name, 3) for name in ("Gland", "CTV")) > 0.85


def test_two_structures_never_share_a_label(atlases):
    assert replace(atlases.library, numbers={"Gland": 4, "Node": 4}).labels == {"Gland": 4, "Node": 5}


def test_joint_weights_in_small_blocks_give_the_same_contours(atlases, result, monkeypatch):
    monkeypatch.setattr(patches, "MOST_BLOCK_VALUES", 1)
    assert np.mean(segment(IMAGE, atlases).labels.voxels != result.labels.voxels) < 0.001


def test_a_structure_cut_by_padding_is_marked_incomplete(atlases, result):
    scanned = np.broadcast_to(np.arange(16) < 7, GRID.shape)
    found = segment(Image(np.where(scanned, IMAGE.voxels, -1024), GRID, "CT", scanned), atlases)
    assert "edge of the scan" in found.structures[0].note
    assert not result.structures[0].note


def test_a_structure_that_the_atlases_scans_cut_off_is_marked(cache):
    def padded(seed):
        image, masks = contoured(seed)
        scanned = np.broadcast_to((np.arange(16) < 10)[:, None, None], GRID.shape)
        short = Image(np.where(scanned, image.voxels, -1024), GRID, "CT", scanned)
        return short, {name: Image(mask.voxels * scanned, GRID) for name, mask in masks.items()}

    found = segment(IMAGE, atlases_from({f"case{seed}": padded(seed) for seed in (1, 2, 3)}, cache=cache))
    assert found.structures[0].note == "The atlases' own scans cut it off, so it may end too soon."


def test_an_atlas_with_its_contours_in_the_wrong_place_is_dropped(cache):
    image, masks = contoured(5)
    wrong = {name: Image(np.roll(mask.voxels, 5, axis=0), GRID) for name, mask in masks.items()}
    library = atlases_from(CASES | {"wrong": (image, wrong)}, cache=cache)
    assert list(segment(IMAGE, library).left_out) == ["wrong"]
    assert not segment(IMAGE, library, settings=MultiAtlas(drop_failed=False)).left_out


def test_a_structure_outside_the_scan_is_absent(atlases):
    half = np.s_[:, :, :7]
    found = segment(Image(IMAGE.voxels[half], GRID.cropped(half), "CT"), atlases)
    gland, node = found.structures
    assert (node.absent, node.volume_cc, node.note) == (True, None, "It lies outside the scan.")
    assert dice(found.labels.voxels == 1, LABELS.voxels[half] == 3) > 0.8
    assert "edge of the scan" in gland.note
    assert "Absent: Node." in found.reasons


def test_an_image_of_something_else_fails_and_a_lone_atlas_does_not(atlases, cache):
    noise = np.random.default_rng(0).normal(0, 300, GRID.shape)
    assert segment(Image(noise, GRID, "CT"), atlases).verdict == "fail"
    assert segment(IMAGE, atlases_from({"case1": CASES["case1"]}, cache=cache)).verdict == "review"


def test_a_scan_is_never_its_own_atlas(atlases):
    image = person(1)[0]
    found = segment(replace(image, grid=replace(GRID, origin=(0, 0, 0))), atlases)
    assert list(found.left_out) == ["case1"]
    with pytest.raises(InputError, match="never their own atlas"):
        segment(image, atlases_from({"case1": CASES["case1"]}))


def test_validation_leaves_each_atlas_out_and_backs_the_expected_quality(atlases, validation, result):
    assert len(validation.trials) == 8
    for trial in validation.trials:
        assert sorted([trial.target, *trial.atlases]) == list(CASES)
        assert len(trial.scores) == len(FUSION_LABELS)
    own = segment(person(1)[0], atlases, settings=MultiAtlas("probabilistic"), validation=validation)
    assert dice_of(own, 1, "Gland", 3) == validation.trials[0].scores[own.settings.variant].dice
    backed = segment(IMAGE, atlases, validation=validation).structures[0].expected
    assert (backed.cases, backed.low_dice) == (4, None)
    assert backed.dice == pytest.approx(dice_of(result, 0, "Gland", 3), abs=0.06)
    assert (result.structures[0].expected.cases, result.verdict) == (0, "review")
    longer = replace(validation, trials=validation.trials * 3)
    assert [segment(IMAGE, atlases, validation=one).verdict for one in (validation, longer)] == ["review", "pass"]
    other = segment(IMAGE, atlases, settings=MultiAtlas(registration="affine"), validation=validation)
    assert other.structures[0].expected.cases == 0


def test_a_damaged_registration_is_made_again(tmp_path):
    library = atlases_from({"case1": CASES["case1"]}, cache=tmp_path)
    first = segment(IMAGE, library)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:-40])
    again = segment(IMAGE, library)
    assert again.registered == 1
    assert np.array_equal(again.labels.voxels, first.labels.voxels)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda _: atlases_from({}), "library is empty"),
        (lambda atlases: segment(replace(IMAGE, modality="MR"), atlases), "The image is MR and atlas “case1” is CT"),
        (lambda atlases: segment(Image(IMAGE.voxels + 1100, GRID), atlases), "The image is not CT"),
        (lambda atlases: segment(Image(IMAGE.voxels[:1], Grid((1, 16, 16))), atlases), "at least 4 slices"),
        (lambda _: atlases_from(CASES | {"mr": (replace(IMAGE, modality="MR"), {"A": LABELS})}), "“mr” is MR"),
        (lambda _: atlases_from({"x": (IMAGE, {"A": Image(LABELS.voxels, Grid(GRID.shape))})}), "image's grid"),
        (lambda _: validate_atlases(atlases_from({"case1": CASES["case1"]})), "at least 3 patients"),
    ],
)
def test_refusals_name_their_cause(atlases, call, words):
    with pytest.raises(InputError, match=words):
        call(atlases)
