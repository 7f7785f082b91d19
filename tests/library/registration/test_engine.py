"""The default and the linear methods on simulated patients, whose true motion is known."""

from dataclasses import replace

import numpy as np
import pytest

import isowarp
from isowarp import Grid, Image, InputError, Landmarks, LinearTransform, phantoms
from isowarp.geometry import Provenance
from isowarp.qa.jacobian import jacobian_map
from isowarp.registration import memory
from isowarp.registration.transforms import field_on
from isowarp.settings import Affine, Deformable, Rigid
from tests.support import pushed, torso
from tests.support.torso import GRID, VOXEL_MM, errors_mm


def test_breathing_is_recovered_without_folding_and_the_same_every_time():
    pair = torso.breathing()
    first, second = (isowarp.register(pair.fixed, pair.moving) for _ in range(2))
    assert first.status == "succeeded"
    assert errors_mm(pair, first.field).mean() < 0.6 * VOXEL_MM
    assert jacobian_map(first.field).min() > 0
    np.testing.assert_array_equal(first.field.displacement_mm, second.field.displacement_mm)


def test_ct_to_mr_is_recovered_with_a_data_term_chosen_for_it():
    pair = torso.breathing("MR")
    result = isowarp.register(pair.fixed, pair.moving)
    assert result.choices["similarity"] == "mind"
    assert errors_mm(pair, result.field, pair.fixed_labels.voxels == phantoms.Organ.LIVER).mean() < 0.6 * VOXEL_MM
    assert errors_mm(pair, result.field).mean() < 0.85 * errors_mm(pair, field_on(result.linear, GRID)).mean()


@pytest.mark.parametrize(
    ("similarity", "modality"),
    [("correlation", "CT"), ("squared_difference", "CT"), ("mutual_information", "MR"), ("mind", "MR")],
)
def test_each_data_term_finds_a_set_up_error_to_a_sixth_of_a_voxel(similarity, modality):
    pair = torso.set_up_wrongly(modality)
    result = isowarp.register(pair.fixed, pair.moving, method=Rigid(similarity))
    rotation = result.linear.fixed_to_moving[:3, :3]
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-9)
    assert errors_mm(pair, result.field).mean() < VOXEL_MM / 6


def test_affine_finds_scale_and_does_not_invent_it():
    pair = torso.set_up_wrongly()
    for scale in (1, 1.1):
        grid = replace(GRID, spacing=np.multiply(GRID.spacing, scale), origin=np.multiply(GRID.origin, scale))
        found = isowarp.register(pair.fixed, replace(pair.moving, grid=grid), method=Affine()).linear.fixed_to_moving
        np.testing.assert_allclose(np.linalg.svd(found[:3, :3], compute_uv=False), scale, atol=0.01)


def test_a_couch_offset_of_tens_of_centimetres_changes_nothing():
    pair, offset = torso.breathing(), np.array([150, -250, 600])
    moved = replace(pair.moving, grid=replace(GRID, origin=GRID.origin + offset))
    field = isowarp.register(pair.fixed, moved).field
    assert errors_mm(pair, replace(field, displacement_mm=field.displacement_mm - offset)).mean() < 0.6 * VOXEL_MM


def test_a_given_alignment_starts_where_no_search_would_look():
    pair, turn = torso.set_up_wrongly(), np.diag([-1.0, -1, 1, 1])
    upside_down = replace(GRID, origin=turn[:3, :3] @ GRID.origin, direction=GRID.direction @ turn[:3, :3])
    moving = replace(pair.moving, grid=upside_down)
    result = isowarp.register(pair.fixed, moving, method=Rigid(), initial=LinearTransform(turn))
    turned_back = LinearTransform(turn @ result.linear.fixed_to_moving)
    assert errors_mm(pair, field_on(turned_back, GRID)).mean() < VOXEL_MM / 6
    with pytest.raises(InputError, match="only turn and shift"):
        isowarp.register(pair.fixed, moving, initial=LinearTransform(np.diag([1.2, 1, 1, 1])))


def test_anatomy_is_not_dragged_towards_the_edge_of_a_small_field_of_view():
    pair = torso.set_up_wrongly()
    x, y, z = np.moveaxis(GRID.points(), -1, 0)
    view = (np.hypot(x, y - 10) < 105) & (np.abs(z) < 75)
    cone_beam = Image(np.where(view, pair.moving.voxels, -1000), GRID, "CBCT")
    errors = errors_mm(pair, isowarp.register(pair.fixed, cone_beam).field)
    assert errors.mean() < 0.4 * VOXEL_MM
    assert np.quantile(errors, 0.95) < VOXEL_MM


def test_rigid_registration_on_a_region_follows_that_region():
    pair = torso.breathing()
    liver = pair.fixed_labels.voxels == phantoms.Organ.LIVER
    whole, local = (isowarp.register(pair.fixed, pair.moving, m, method=Rigid()) for m in (None, Image(liver, GRID)))
    assert errors_mm(pair, local.field, liver).mean() < 0.85 * errors_mm(pair, whole.field, liver).mean()


@pytest.fixture(scope="module")
def plane():
    return phantoms.make_pair(phantoms.Push((12, -8, 0), (-50, 0, 0), 70), None, phantoms.torso_grid((1, 128, 128)))


def test_a_single_slice_registers_within_its_plane():
    pair = pushed.pushed_slice()
    result = isowarp.register(pair.fixed, pair.moving)
    assert pushed.error_mm(result.field, pair) < 1  # from 4.6 mm
    assert np.abs(result.field.displacement_mm[..., 2]).max() < 1e-4


def test_landmarks_overrule_the_images_near_them_only(plane):
    points = np.array([[-50.0, 0, 0], [80, 20, 0], [0, 60, 0], [60, -50, 0]])
    wanted = points + np.outer((1, 0, 0, 0), (9, -6, 0))
    field = isowarp.register(plane.fixed, plane.fixed, landmarks=Landmarks(points, wanted)).field
    assert np.linalg.norm(isowarp.map_points(field, points) - wanted, axis=1).max() < 1.5
    assert np.median(np.linalg.norm(field.displacement_mm[plane.fixed.voxels > -500], axis=-1)) < 0.5


def test_structures_bring_together_what_the_images_do_not_show(plane):
    grid = plane.fixed.grid
    discs = [Image(np.linalg.norm(grid.points() - centre, axis=-1) < 22, grid) for centre in ((-60, 0, 0), (-48, 6, 0))]
    field = isowarp.register(plane.fixed, plane.fixed, structures=[discs]).field
    ours, theirs = discs[0].voxels > 0, isowarp.resample(discs[1], grid, field, labels=True).voxels > 0
    assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) > 0.93


def test_progress_rises_and_an_exception_from_it_cancels():
    pair, fractions = torso.breathing(), []
    isowarp.register(pair.fixed, pair.moving, progress=lambda fraction, _: fractions.append(fraction))
    assert fractions == sorted(fractions)
    assert 0 <= fractions[0] < 0.9 < fractions[-1] <= 1
    with pytest.raises(ZeroDivisionError):
        isowarp.register(pair.fixed, pair.moving, progress=lambda *_: 1 / 0)


def test_progress_says_when_it_is_compiling_and_only_then():
    image = phantoms.scan(phantoms.torso_grid((1, 40, 40))).image
    sagittal = Image(image.voxels.transpose(1, 2, 0), Grid((40, 40, 1), (8, 8, 5)), "CT")
    for expected in (True, False):
        said = []
        isowarp.register(sagittal, sagittal, method=Rigid(), progress=lambda _, text, said=said: said.append(text))
        assert any("compiling" in text for text in said) == expected


def test_two_patients_are_registered_only_on_request():
    pair = torso.set_up_wrongly()
    ours, theirs = (
        replace(image, provenance=Provenance(who, "", who, who))
        for image, who in ((pair.fixed, "A"), (pair.moving, "B"))
    )
    with pytest.raises(InputError, match="two different patients"):
        isowarp.register(ours, theirs)
    assert isowarp.register(ours, theirs, method=Rigid(), different_patients=True).status == "succeeded"


def test_scans_of_different_parts_of_the_body_are_refused_or_without_a_frame_flagged():
    image = torso.breathing().fixed
    lower, upper = (Image(image.voxels[box], GRID.cropped(box), "CT") for box in (np.s_[:12, :, :], np.s_[36:, :, :]))
    assert "lay apart" in isowarp.register(lower, upper, method=Rigid()).choices["caution"]
    in_one_frame = (replace(part, grid=replace(part.grid, frame_of_reference="1.2.3")) for part in (lower, upper))
    with pytest.raises(InputError, match="do not overlap"):
        isowarp.register(*in_one_frame, method=Rigid())


def test_an_image_of_nothing_alike_does_not_succeed():
    noise = Image(np.random.default_rng(0).normal(0, 300, GRID.shape), GRID, "CT")
    result = isowarp.register(torso.breathing().fixed, noise, method=Rigid())
    assert result.status == "diverged"
    assert "unrelated" in result.reason


def test_outlines_and_landmarks_do_not_vouch_for_the_images(plane):
    grid = plane.fixed.grid
    disc = Image(np.linalg.norm(grid.points(), axis=-1) < 60, grid)
    noise = Image(np.random.default_rng(0).normal(0, 300, grid.shape), grid, "CT")
    guides = {"structures": [(disc, disc)], "landmarks": Landmarks([[0, 0, 0]], [[0, 0, 0]])}
    result = isowarp.register(plane.fixed, noise, method=Rigid(), **guides)
    assert result.choices["agreement"] < 0.2
    assert "only weakly" in result.choices["caution"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"moving": Image(np.full(GRID.shape, 7), GRID)}, "moving image is blank"),
        ({"moving": Image(np.eye(9)[None], Grid((1, 9, 9)))}, "single slice"),
        ({"mask": Image(np.zeros(GRID.shape), GRID)}, "mask is empty"),
        ({"mask": Image(np.linalg.norm(GRID.points(), axis=-1) < 6, GRID)}, "mask is too small"),
        ({"moving": Image(np.eye(9) * np.ones((9, 1, 1)), Grid((9, 9, 9), (0.002,) * 3))}, "units"),
        ({"landmarks": Landmarks([[0, 0, 0]], [[0, 0, 900]])}, "Landmark 1 lies outside the moving image"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    pair = torso.breathing()
    with pytest.raises(InputError, match=cause):
        isowarp.register(**{"fixed": pair.fixed, "moving": pair.moving, "method": Deformable(), **change})


@pytest.mark.parametrize(
    ("reading", "place"), [("free_host_bytes", "main memory"), ("free_device_bytes", "GPU memory")]
)
def test_a_job_too_large_for_the_memory_is_refused(monkeypatch, reading, place):
    monkeypatch.setattr(memory, reading, lambda: 10_000_000)
    with pytest.raises(InputError, match=f"GB of {place}"):
        isowarp.register(torso.breathing().fixed, torso.breathing().moving)
