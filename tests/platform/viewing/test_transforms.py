"""What the viewer is sent of a transform: its lattice, its rigid part, and the moving image under an alignment."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField, Grid, Image, LinearTransform, apply_matrix
from isowarp_platform import viewing

FIXED = Grid((11, 30, 35), (2.5, 1, 0.7), (5, -40, 100), -np.eye(3)[[1, 2, 0]])
BLANK = Image(np.zeros(FIXED.shape), FIXED)
RIGID = np.eye(4)
RIGID[:3] = np.c_[Rotation.from_rotvec((0.1, -0.2, 0.15)).as_matrix(), (25, 14, 3)]


def scene(folder, **options):
    viewing.write_registration(folder, fixed=BLANK, before=BLANK, warped=BLANK, **options)
    manifest = viewing.read_manifest(folder)
    indices = np.moveaxis(np.indices(manifest["shape"]), 0, -1)
    return manifest, apply_matrix(np.array(manifest["index_to_patient"]), indices)


def rigid_field():
    return apply_matrix(RIGID, FIXED.points()) - FIXED.points()


@pytest.mark.parametrize("transform", [LinearTransform(RIGID), DisplacementField(rigid_field(), FIXED)])
def test_every_slice_of_the_field_holds_the_displacements_at_its_nodes(tmp_path, transform):
    manifest, points_mm = scene(tmp_path, transform=transform)
    assert manifest["field"]["rigid_fixed_to_moving"] == pytest.approx(RIGID, abs=1e-4)
    nodes = [
        sorted({*range(0, n, step), n - 1})
        for n, step in zip(manifest["shape"], manifest["field"]["steps"], strict=True)
    ]
    for axis, size in enumerate(manifest["shape"]):
        for index in (0, 5, size - 2, size - 1):
            at_mm = points_mm[np.ix_(*nodes[:axis], [index], *nodes[axis + 1 :])]
            sent = np.frombuffer(viewing.read_slices(tmp_path, ["field"], axis, index), "<f4").reshape(-1, 4)
            np.testing.assert_allclose(sent[:, :3], (apply_matrix(RIGID, at_mm) - at_mm).reshape(-1, 3), atol=1e-4)


def test_the_rigid_part_is_that_of_the_body_where_the_field_is_defined(tmp_path):
    vectors, body = rigid_field(), np.indices(FIXED.shape)[1] < 20
    vectors[~body], vectors[0] = 50, np.nan
    assert (
        scene(tmp_path, transform=DisplacementField(np.nan * vectors, FIXED))[0]["field"]["rigid_fixed_to_moving"]
        == np.eye(4).tolist()
    )
    manifest, _ = scene(tmp_path, transform=DisplacementField(vectors, FIXED), body=body)
    assert manifest["field"]["rigid_fixed_to_moving"] == pytest.approx(RIGID, abs=1e-4)


def test_the_first_view_frames_the_body(tmp_path):
    body = np.zeros(FIXED.shape, bool)
    body[2:5, 10:25, 5:12] = True
    manifest, _ = scene(tmp_path, body=body)
    centre_mm = apply_matrix(np.array(manifest["index_to_patient"]), manifest["frame"]["centre"])
    assert centre_mm == pytest.approx(FIXED.to_patient((3, 17, 8)))
    assert 1.5 < manifest["frame"]["zoom"] < 30 / 15


def test_an_alignment_is_interpolated_as_scipy_does_and_is_unknown_outside_the_scan(tmp_path):
    grid = Grid((18, 33, 20), (1.5, 1, 2), (-15, -60, 70))
    voxels = np.random.default_rng(0).integers(-1000, 1000, grid.shape)
    scanned = np.indices(grid.shape)[0] != 9
    viewing.write_volume(tmp_path / "moving", Image(voxels, grid, "CT", scanned))
    _, points_mm = scene(tmp_path)
    channel = "aligned:" + ";".join(map(str, RIGID[:3].ravel()))
    for axis in range(3):
        moved_mm = apply_matrix(RIGID, points_mm.take(7, axis)).reshape(-1, 3)
        expected = ndimage.map_coordinates(
            np.where(scanned, voxels, np.nan), grid.to_index(moved_mm).T, order=1, mode="nearest"
        )
        expected[~grid.contains(moved_mm)] = np.nan
        sent = np.frombuffer(viewing.read_slices(tmp_path, [channel], axis, 7, moving=tmp_path / "moving"), "<f4")
        assert 0.05 < np.isnan(expected).mean() < 0.9
        np.testing.assert_allclose(sent, expected, atol=0.05)
    for bad in ("aligned:", "aligned:1;x", channel.replace("25.0", "nan"), "field"):
        with pytest.raises(InputError):
            viewing.read_slices(tmp_path, [bad], 0, 0, moving=tmp_path / "moving")
