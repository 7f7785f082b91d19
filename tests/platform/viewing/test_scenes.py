from itertools import permutations, product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image, apply_matrix
from isowarp_platform.viewing import (
    jacobian_map,
    read_manifest,
    read_slices,
    ssim_map,
    write_registration,
    write_volume,
)

RADIOLOGICAL = [
    {"top": "A", "bottom": "P", "left": "R", "right": "L"},
    {"top": "S", "bottom": "I", "left": "R", "right": "L"},
    {"top": "S", "bottom": "I", "left": "A", "right": "P"},
]
TOWARDS = {"L": (1, 0, 0), "R": (-1, 0, 0), "P": (0, 1, 0), "A": (0, -1, 0), "S": (0, 0, 1), "I": (0, 0, -1)}
EVERY_AXIS_ORDER_AND_FLIP = [
    np.eye(3)[list(order)] * np.array(signs)[:, None]
    for order in permutations(range(3))
    for signs in product((1, -1), repeat=3)
]


def drawn(folder, channel, axis, index):
    manifest = read_manifest(folder)
    stored = next(item for item in manifest["images"] + manifest["heat_maps"] if item["name"] == channel)
    values = np.frombuffer(read_slices(folder, [channel], axis, index), stored["dtype"])
    return values.reshape(np.delete(manifest["shape"], axis))


def write_positions(folder, grid):
    """A scene whose three channels hold each voxel's own x, y and z."""
    x, y, z = (Image(part, grid, "MR") for part in np.moveaxis(grid.points(), -1, 0))
    write_registration(folder, fixed=x, before=y, warped=z)


def drawn_positions(folder, axis, index):
    return np.stack([drawn(folder, channel, axis, index) for channel in ("fixed", "before", "warped")], axis=-1)


@pytest.mark.parametrize("tilt_degrees", [0, 25])
@pytest.mark.parametrize("shape", [(5, 18, 35), (1, 18, 7)])
def test_every_grid_is_drawn_in_the_radiological_convention_at_its_true_place(tmp_path, shape, tilt_degrees):
    tilt = Rotation.from_rotvec(np.radians(tilt_degrees) * np.array([0.6, 0.48, 0.64])).as_matrix()
    for direction in EVERY_AXIS_ORDER_AND_FLIP:
        write_positions(tmp_path, Grid(shape, (3, 0.7, 1.1), (-20, 35, 410), direction @ tilt))
        manifest = read_manifest(tmp_path)
        positions = apply_matrix(
            np.array(manifest["index_to_patient"]), np.moveaxis(np.indices(manifest["shape"]), 0, -1)
        )
        for axis, plane in enumerate(manifest["planes"]):
            last = manifest["shape"][axis] - 1
            seen = drawn_positions(tmp_path, axis, last)
            np.testing.assert_allclose(seen, positions.take(last, axis), atol=1e-3)
            assert {edge: letters[0] for edge, letters in plane["labels"].items()} == RADIOLOGICAL[axis]
            assert bool(plane["tilt_degrees"]) == bool(tilt_degrees)
            for edge, run in {"bottom": seen[-1, 0] - seen[0, 0], "right": seen[0, -1] - seen[0, 0]}.items():
                if run.any():
                    parts = [run @ TOWARDS[letter] for letter in plane["labels"][edge]]
                    assert parts[0] == pytest.approx(np.abs(run).max())
                    assert min(parts) > 0


def test_an_oblique_plane_names_both_directions_and_its_tilt(tmp_path):
    direction = Rotation.from_euler("x", 30, degrees=True).apply(Grid((1, 1, 1)).direction)
    write_volume(tmp_path, Image(np.ones((3, 4, 5)), Grid((3, 4, 5), direction=direction)))
    axial, _, sagittal = read_manifest(tmp_path)["planes"]
    assert axial["labels"] == {"top": "AI", "bottom": "PS", "left": "R", "right": "L"}
    assert (axial["tilt_degrees"], sagittal["tilt_degrees"]) == (30, 0)


@pytest.mark.parametrize(
    ("odd_value", "dtype"), [(32767, "<i2"), (-32768, "<f4"), (65535, "<f4"), (0.1, "<f4"), (3e-9, "<f4")]
)
def test_values_are_stored_exactly(tmp_path, odd_value, dtype):
    voxels = np.random.default_rng(0).integers(-1000, 3000, (17, 33, 16)).astype(np.float32)
    voxels[-1, -1, -1] = odd_value
    write_volume(tmp_path, Image(voxels, Grid(voxels.shape), "CT"))
    assert read_manifest(tmp_path)["images"][0]["dtype"] == dtype
    np.testing.assert_array_equal([drawn(tmp_path, "fixed", 0, index) for index in range(17)], voxels[::-1])


@pytest.mark.parametrize(("modality", "level"), [("CT", 40), ("CBCT", -200), ("MR", -600)])
def test_the_first_window_suits_the_modality(tmp_path, modality, level):
    voxels = np.repeat([-1000, -1000, -200], 400).reshape(3, 20, 20)
    write_volume(tmp_path, Image(voxels, Grid(voxels.shape), modality))
    assert read_manifest(tmp_path)["images"][0]["window"]["level"] == level


def test_voxels_outside_a_scan_or_a_maps_region_are_unknown(tmp_path):
    grid = Grid((1, 2, 2))
    inside = np.array([[[True, False], [True, True]]])
    whole, fractional = (Image(np.full(grid.shape, value), grid, scanned=inside) for value in (7, 0.5))
    write_registration(tmp_path, fixed=whole, before=whole, warped=fractional, heat_maps=[ssim_map(whole, ~inside)])
    np.testing.assert_array_equal(drawn(tmp_path, "fixed", 0, 0), [[7, -32768], [7, 7]])
    np.testing.assert_array_equal(drawn(tmp_path, "warped", 0, 0), [[0.5, np.nan], [0.5, 0.5]])
    np.testing.assert_array_equal(drawn(tmp_path, "ssim", 0, 0), [[np.nan, 7], [np.nan, np.nan]])


@pytest.mark.parametrize(("make_map", "bad_value"), [(ssim_map, 0.3), (jacobian_map, 0.3), (jacobian_map, 1.8)])
def test_the_worst_place_is_a_bad_patch_not_a_bad_voxel_or_one_outside_the_region(tmp_path, make_map, bad_value):
    grid = Grid((30, 80, 80), (3, 1.5, 1.5), (5, -40, 100), -np.eye(3)[[1, 2, 0]])
    patch_mm = grid.to_patient((10, 50, 20))
    values = np.where(np.linalg.norm(grid.points() - patch_mm, axis=-1) < 10, bad_value, 1.0)
    values[20, 10, 10] = values[:, :, 60:] = -1
    image = Image(values, grid)
    region = np.indices(grid.shape)[2] < 60
    write_registration(tmp_path, fixed=image, before=image, warped=image, heat_maps=[make_map(image, region)])
    manifest = read_manifest(tmp_path)
    worst_mm = apply_matrix(np.array(manifest["index_to_patient"]), manifest["heat_maps"][0]["places"][0])
    assert np.linalg.norm(worst_mm - patch_mm) < 3


@pytest.mark.parametrize(
    ("channels", "axis", "index"),
    [(["fixed"], 3, 0), (["fixed"], 0, 2), (["fixed"], 0, -1), (["../fixed"], 0, 0), (["fixed"] * 2, 0, 0), ([], 0, 0)],
)
def test_only_what_the_scene_holds_can_be_read(tmp_path, channels, axis, index):
    write_volume(tmp_path, Image(np.zeros((2, 2, 2)), Grid((2, 2, 2))))
    with pytest.raises(InputError):
        read_slices(tmp_path, channels, axis, index)
