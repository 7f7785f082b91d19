import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage import metrics

import isowarp
from isowarp import DisplacementField, Grid, Image, Landmarks, LinearTransform, phantoms
from isowarp.qa.consistency import endpoint_error_map, inverse_consistency_map
from isowarp.qa.jacobian import jacobian_and_curl
from isowarp.qa.overlap import dice, overlap, pooled
from isowarp.qa.references import landmark_errors_mm
from isowarp.qa.ssim import ssim_map
from tests.support import torso

GRID = Grid((14, 30, 26), (3, 1, 2))


def smooth_noise(seed, *channels):
    noise = np.random.default_rng(seed).normal(size=(*GRID.shape, *channels))
    smooth = ndimage.gaussian_filter(noise, (2, 4, 3, *[0] * len(channels)))
    return smooth / smooth.std()


def as_itk(array, **options):
    image = sitk.GetImageFromArray(array, **options)
    image.SetSpacing(GRID.spacing[::-1])
    return image


def as_itk_transform(field):
    return sitk.DisplacementFieldTransform(as_itk(field.displacement_mm.astype(float), isVector=True))


def shift(*mm):
    return LinearTransform(np.block([[np.eye(3), np.array(mm)[:, None]], [np.zeros(3), 1]]))


def values(assessment):
    return {item.name: item.value for item in assessment.measurements}


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_the_contour_criteria_agree_with_simpleitk(seed):
    masks = [np.pad((smooth_noise(seed + n) > 0.5)[1:-1, 1:-1, 1:-1], 1) for n in range(2)]
    images = [as_itk(mask.astype(np.uint8)) for mask in masks]
    shared, farthest = sitk.LabelOverlapMeasuresImageFilter(), sitk.HausdorffDistanceImageFilter()
    surfaces = [sitk.BinaryContour(image, fullyConnected=False) for image in images]
    shared.Execute(*images)
    farthest.Execute(*surfaces)
    distances = [sitk.SignedMaurerDistanceMap(one, squaredDistance=False, useImageSpacing=True) for one in surfaces]
    directed = [
        np.maximum(sitk.GetArrayFromImage(to), 0)[sitk.GetArrayFromImage(start) > 0]
        for start, to in zip(surfaces, distances[::-1], strict=True)
    ]
    assert overlap(*masks, GRID.spacing).criteria() == pytest.approx(
        {
            "dice": shared.GetDiceCoefficient(),
            "jaccard": shared.GetJaccardCoefficient(),
            "hausdorff": farthest.GetHausdorffDistance(),
            "hausdorff_95": max(np.percentile(one, 95) for one in directed),
            "hausdorff_mean": np.mean([one.mean() for one in directed]),
        },
        rel=1e-5,
    )
    assert dice(*masks) == pytest.approx(shared.GetDiceCoefficient())


@pytest.mark.parametrize("shape", [(20, 20), (1, 20, 20)])
def test_a_slice_has_an_outline_and_no_faces(shape):
    large, small = np.zeros((2, *shape), bool)
    large[..., 2:18, 2:18], small[..., 5:15, 5:15] = True, True
    compared = overlap(large, small, [2] * len(shape))
    assert compared.hausdorff_mm == pytest.approx(6 * 2**0.5)
    assert set(compared.directed_mm[1]) == {6}
    assert pooled([compared, overlap(small, small, [2] * len(shape))]).dice == pytest.approx(400 / 556)


def test_the_curl_agrees_with_simpleitks_derivatives_and_with_a_rotation():
    vectors = smooth_noise(0, 3)
    slopes = [sitk.GetArrayFromImage(sitk.Gradient(as_itk(vectors[..., c]))) for c in range(3)]
    expected = np.sqrt(sum((slopes[c][..., c - 1] - slopes[c - 1][..., c]) ** 2 for c in range(3)))
    inner = np.s_[1:-1, 1:-1, 1:-1]
    np.testing.assert_allclose(
        jacobian_and_curl(DisplacementField(vectors, GRID))[1][inner], expected[inner], atol=1e-5
    )

    oblique = Grid((5, 6, 7), (3, 1, 2), direction=Rotation.from_euler("xyz", (0.4, 0.2, -0.7)).as_matrix())
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(0.3 * np.array([0.6, 0, 0.8])).as_matrix()
    turn = isowarp.compose(LinearTransform(matrix), LinearTransform(), oblique)
    np.testing.assert_allclose(jacobian_and_curl(turn)[1], 2 * np.sin(0.3), atol=1e-5)


def test_endpoint_landmark_and_inverse_consistency_errors_agree_with_simpleitk():
    there, back = (DisplacementField(0.5 * smooth_noise(seed, 3), GRID) for seed in (0, 1))
    by_there, by_back = as_itk_transform(there).TransformPoint, as_itk_transform(back).TransformPoint
    some = np.s_[3:-3:2, 4:-4:5, 4:-4:5]
    points = GRID.points()[some].reshape(-1, 3)
    apart = [np.linalg.norm(np.subtract(by_there(point), by_back(point))) for point in points.tolist()]
    round_trip = [np.linalg.norm(np.subtract(by_back(by_there(point)), point)) for point in points.tolist()]
    np.testing.assert_allclose(endpoint_error_map(there, back)[some].ravel(), apart, atol=1e-4)
    np.testing.assert_allclose(inverse_consistency_map(there, back)[some].ravel(), round_trip, atol=1e-4)
    between = points + 0.4
    missed = [np.linalg.norm(np.subtract(by_there(point), point)) for point in between.tolist()]
    np.testing.assert_allclose(landmark_errors_mm(there, Landmarks(between, between)), missed, atol=1e-4)


def test_ssim_in_a_box_is_that_part_of_the_whole_map():
    first, second = np.random.default_rng(0).random((2, 3, 40, 70), np.float32)
    box = np.s_[1:3, 2:35, 30:70]
    np.testing.assert_allclose(ssim_map(first, second, 1, box), ssim_map(first, second, 1)[box], atol=1e-5)


def test_each_structure_is_measured_within_itself():
    pair = torso.breathing()
    fixed, moving = (
        Image(x.voxels == phantoms.Organ.LIVER, torso.GRID) for x in (pair.fixed_labels, pair.moving_labels)
    )
    inside, truth = fixed.voxels > 0, pair.fixed_to_moving
    points = np.array([torso.GRID.points()[inside][100], [0, 0, 900]])
    assessed = isowarp.assess(
        pair.fixed,
        pair.moving,
        LinearTransform(),
        structures={"liver": (fixed, moving), "same": (fixed, fixed), "alone": (fixed, None)},
        landmarks=Landmarks(points, points + np.array([[3, 0, 0], [9, 0, 0]])),
        inverse=shift(0, 2, 0),
        truth=truth,
    )
    found, seen = values(assessed), inside & assessed.region
    assert found["endpoint_mean:liver"] == pytest.approx(np.linalg.norm(truth.displacement_mm, axis=-1)[inside].mean())
    assert found["ssim:liver"] == found["ssim:alone"] == pytest.approx(assessed.ssim.voxels[seen].mean(), abs=0.01)
    assert found["hausdorff:liver"] == pytest.approx(
        torso.VOXEL_MM * metrics.hausdorff_distance(inside, moving.voxels > 0), rel=0.3
    )
    assert (found["landmark_mean:liver"], found["landmark_mean"]) == pytest.approx((3, 6))
    assert (found["inverse_consistency_max:liver"], found["jacobian_mean:liver"]) == pytest.approx((2, 1), abs=1e-3)
    assert found["dice:liver"] < found["dice"] < found["dice:same"] == 1
    assert "dice:alone" not in found
    assert {item.structure for item in assessed.measurements} == {"", "liver", "same", "alone"}


def test_a_structure_is_found_however_far_it_lands_and_fails_once_it_is_lost():
    image = torso.breathing().fixed
    block = np.zeros(image.grid.shape)
    block[20:24, 30:34, 40:44] = 1
    structures, step_mm = {"block": (Image(block, image.grid),) * 2}, image.grid.spacing[2]
    far, lost = (isowarp.assess(image, image, shift(n * step_mm, 0, 0), structures=structures) for n in (20, 45))
    assert (values(far)["dice:block"], values(far)["hausdorff:block"]) == pytest.approx((0, 20 * step_mm))
    states = {item.name: item.state for item in lost.measurements}
    assert (values(lost)["dice:block"], states["hausdorff_95:block"], states["ssim:block"]) == (0, "failed", "failed")
