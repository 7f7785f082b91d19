import gzip
import struct

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField, Grid, Image, LinearTransform, apply_matrix
from isowarp.io import itk, read_image

AXES = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix()
GRIDS = {
    "oblique": Grid((4, 5, 6), (3, 1.5, 0.8), (10, -20, 30), AXES[::-1]),
    "left-handed": Grid((4, 5, 6), (3, 1.5, 0.8), (10, -20, 30), AXES),
    "three columns": Grid((4, 5, 3)),
    "one sagittal slice": Grid((1, 5, 6), (3, 1.5, 0.8), (10, -20, 30), ((-1, 0, 0), (0, 0, -1), (0, 1, 0))),
}
GRID = GRIDS["oblique"]
SUFFIXES = [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"]


def noise(*shape):
    return np.random.default_rng(0).normal(0, 3, shape).astype(np.float32)


def mapped_by(transform, points):
    return np.reshape(
        [transform.TransformPoint(p) for p in points.reshape(-1, points.shape[-1]).tolist()], points.shape
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_images_and_fields_keep_their_values_and_places(tmp_path, grid, suffix):
    image, field, path = Image(noise(*grid.shape), grid), noise(*grid.shape, 3), tmp_path / f"ü x{suffix}"
    itk.write_image(image, path)
    theirs, ours = sitk.ReadImage(path), read_image(path)
    np.testing.assert_allclose(theirs.TransformIndexToPhysicalPoint((2, 4, 0)), grid.to_patient((0, 4, 2)), atol=1e-4)
    assert theirs[2, 4, 0] == image.voxels[0, 4, 2]
    assert ours.grid.matches(grid)
    np.testing.assert_array_equal(ours.voxels, image.voxels)
    itk.write_field(DisplacementField(field, grid), path)
    assert itk.read_field(path).grid.matches(grid)
    np.testing.assert_array_equal(itk.read_field(path).displacement_mm, field)


@pytest.mark.parametrize("name", ["oblique", "left-handed"])
def test_simpleitk_maps_points_as_our_field_does(tmp_path, name):
    grid = GRIDS[name]
    itk.write_field(DisplacementField(noise(*grid.shape, 3), grid), tmp_path / "field.nii.gz")
    theirs = sitk.DisplacementFieldTransform(sitk.ReadImage(tmp_path / "field.nii.gz", sitk.sitkVectorFloat64))
    np.testing.assert_allclose(mapped_by(theirs, grid.points()), grid.points() + noise(*grid.shape, 3), atol=1e-3)


@pytest.mark.parametrize("grid", [GRID, GRIDS["one sagittal slice"]])
def test_a_nifti_displacement_intent_means_ras_vectors(tmp_path, grid):
    path = tmp_path / "field.nii"
    itk.write_field(DisplacementField(noise(*grid.shape, 3), grid), path)
    content = bytearray(path.read_bytes())
    assert struct.unpack_from("<h", content, 68) == (1007,)
    struct.pack_into("<h", content, 68, 1006)
    path.write_bytes(content)
    np.testing.assert_array_equal(itk.read_field(path).displacement_mm, noise(*grid.shape, 3) * (-1, -1, 1))


def test_undefined_vectors_stay_undefined(tmp_path):
    vectors = noise(*GRID.shape, 3)
    vectors[1, 2, 3] = np.nan
    itk.write_field(DisplacementField(vectors, GRID), tmp_path / "field.nii.gz")
    np.testing.assert_array_equal(itk.read_field(tmp_path / "field.nii.gz").displacement_mm, vectors)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_2d_files_stay_2d(tmp_path, suffix):
    flat, path = sitk.GetImageFromArray(noise(5, 6)), tmp_path / f"flat{suffix}"
    flat.SetOrigin((3, 4))
    flat.SetSpacing((0.5, 2))
    flat.SetDirection((0, -1, 1, 0))
    sitk.WriteImage(flat, path)
    image = read_image(path)
    np.testing.assert_allclose(image.grid.to_patient((0, 4, 2)), (*flat.TransformIndexToPhysicalPoint((2, 4)), 0))
    itk.write_image(image, path)
    assert sitk.ReadImage(path).IsSameImageGeometryAs(flat)
    vectors = noise(1, 5, 6, 3) * (1, 1, 0)
    itk.write_field(DisplacementField(vectors, image.grid), path)
    theirs = sitk.DisplacementFieldTransform(sitk.ReadImage(path, sitk.sitkVectorFloat64))
    points = image.grid.points()
    np.testing.assert_allclose(mapped_by(theirs, points[..., :2]), (points + vectors)[..., :2], atol=1e-4)
    np.testing.assert_array_equal(itk.read_field(path).displacement_mm, vectors)


@pytest.mark.parametrize(("largest", "kind"), [(255, np.uint8), (256, np.uint16), (-1, np.int16), (70_000, np.int32)])
def test_label_maps_keep_an_integer_type(tmp_path, largest, kind):
    labels = (noise(*GRID.shape) > 0) * largest
    itk.write_image(Image(labels, GRID), tmp_path / "labels.nii.gz", labels=True)
    written = sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "labels.nii.gz"))
    assert written.dtype == kind
    np.testing.assert_array_equal(written, labels)


@pytest.mark.parametrize("shape", [(4, 5, 6), (4, 5, 6, 3), (3, 4, 5, 6)], ids=["image", "field", "frames"])
def test_a_nifti_file_is_the_one_that_itk_writes(tmp_path, shape):
    ours, theirs, values = tmp_path / "ours.nii", tmp_path / "theirs.nii", noise(*shape)
    for path in (tmp_path / "by-itk.mha", ours):
        if len(shape) == 3:
            itk.write_array(values, GRID, path)
        elif shape[-1] == 3:
            itk.write_field(DisplacementField(values, GRID), path)
        else:
            itk.write_frames(values, GRID, 0.25, path)
    image = sitk.ReadImage(tmp_path / "by-itk.mha")
    for key in image.GetMetaDataKeys():
        image.EraseMetaData(key)
    sitk.WriteImage(image, theirs)
    assert ours.read_bytes() == theirs.read_bytes()


@pytest.mark.parametrize("kind", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"])
@pytest.mark.parametrize("scaling", [(1, 0), (0, 0), (0, 5), (0.5, -1024), (np.nan, np.nan)])
def test_nifti_types_and_scalings_are_read_as_itk_reads_them(tmp_path, kind, scaling):
    path = tmp_path / "scaled.nii"
    sitk.WriteImage(sitk.GetImageFromArray((10 * noise(4, 5, 6)).astype(np.int64).astype(kind)), path)
    content = bytearray(path.read_bytes())
    struct.pack_into("<2f", content, 112, *scaling)
    path.write_bytes(content)
    np.testing.assert_allclose(read_image(path).voxels, sitk.GetArrayFromImage(sitk.ReadImage(path)), rtol=1e-6)


def test_a_big_endian_nifti_file_with_an_extension_is_read(tmp_path):
    path, voxels = tmp_path / "big.nii", noise(*GRID.shape)
    itk.write_array(voxels, GRID, path)
    layout = "i10s18sihcc8h3f4h8f3fhcc4f2i80s24s2h6f12f16s4s"
    header = bytearray(struct.pack(f">{layout}", *struct.unpack(f"<{layout}", path.read_bytes()[:348])))
    struct.pack_into(">f", header, 108, 368)
    path.write_bytes(header + struct.pack(">4b2i8s", 1, 0, 0, 0, 16, 6, b"comment") + voxels.astype(">f4").tobytes())
    np.testing.assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage(path)), voxels)
    np.testing.assert_array_equal(read_image(path).voxels, voxels)
    assert read_image(path).grid.matches(GRID)


def test_a_large_file_is_one_valid_gzip_stream(tmp_path):
    voxels = np.concatenate([noise(20, 256, 256), np.zeros((30, 256, 256), np.float32)])
    itk.write_image(Image(voxels, Grid(voxels.shape)), tmp_path / "large.nii.gz")
    content = (tmp_path / "large.nii.gz").read_bytes()
    assert gzip.decompress(content)[352:] == voxels.tobytes()
    assert len(content) < 0.7 * voxels.nbytes


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_nan_voxels_are_refused(tmp_path, suffix, value):
    voxels = noise(*GRID.shape).astype(np.float64)
    voxels[1, 2, 3:5] = value
    sitk.WriteImage(sitk.GetImageFromArray(voxels), tmp_path / f"bad{suffix}")
    with pytest.raises(InputError, match="2 NaN or infinite voxels"):
        read_image(tmp_path / f"bad{suffix}")


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("keep_bytes", [0, 100, -100])
def test_a_truncated_file_is_refused_in_one_line(tmp_path, suffix, compressed, keep_bytes):
    path = tmp_path / f"cut{suffix}"
    sitk.WriteImage(sitk.GetImageFromArray(noise(8, 9, 10)), path, compressed)
    path.write_bytes(path.read_bytes()[:keep_bytes])
    with pytest.raises(InputError, match=r"^[^\n]*truncated[^\n]*$"):
        read_image(path)


def test_a_4d_file_needs_a_choice_of_volume(tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(noise(3, 4, 5, 6), isVector=False), tmp_path / "4d.nii.gz")
    with pytest.raises(InputError, match="3 volumes"):
        read_image(tmp_path / "4d.nii.gz")
    with pytest.raises(InputError, match="FSL"):
        itk.read_field(tmp_path / "4d.nii.gz")
    np.testing.assert_array_equal(read_image(tmp_path / "4d.nii.gz", 2).voxels, noise(3, 4, 5, 6)[1])


def test_an_image_and_a_field_are_not_taken_for_each_other(tmp_path):
    itk.write_image(Image(noise(*GRID.shape), GRID), tmp_path / "image.mha")
    itk.write_field(DisplacementField(noise(*GRID.shape, 3), GRID), tmp_path / "field.mha")
    with pytest.raises(InputError, match="not a displacement field"):
        itk.read_transform(tmp_path / "image.mha")
    with pytest.raises(InputError, match="3 values for each voxel"):
        read_image(tmp_path / "field.mha")


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_a_header_cannot_take_its_voxels_from_another_folder(tmp_path, suffix):
    itk.write_image(Image(noise(*GRID.shape), GRID), tmp_path / f"scan{suffix}")
    (tmp_path / "upload").mkdir()
    header = tmp_path / "upload" / f"scan{suffix}"
    header.write_text((tmp_path / f"scan{suffix}").read_text().replace("scan.raw", "../scan.raw"))
    with pytest.raises(InputError, match="another folder"):
        read_image(header)


@pytest.mark.parametrize("suffix", [".tfm", ".txt", ".mat", ".h5"])
def test_linear_transforms_fold_in_their_centre(tmp_path, suffix):
    theirs = sitk.Euler3DTransform((30, -40, 50), 0.1, -0.2, 0.3, (1, 2, 3))
    if suffix != ".mat":
        theirs = sitk.CompositeTransform([theirs, sitk.ScaleTransform(3, (1.1, 0.9, 1))])
    sitk.WriteTransform(theirs, tmp_path / f"theirs{suffix}")
    ours = itk.read_transform(tmp_path / f"theirs{suffix}")
    expected = mapped_by(theirs, GRID.points())
    np.testing.assert_allclose(apply_matrix(ours.fixed_to_moving, GRID.points()), expected, atol=1e-8)
    itk.write_transform(ours, tmp_path / f"ours{suffix}")
    np.testing.assert_allclose(mapped_by(sitk.ReadTransform(tmp_path / f"ours{suffix}"), GRID.points()), expected)


def test_a_2d_transform_leaves_z_alone(tmp_path):
    theirs = sitk.Euler2DTransform((5, 6), 0.3, (1, 2))
    sitk.WriteTransform(theirs, tmp_path / "flat.tfm")
    matrix = itk.read_transform(tmp_path / "flat.tfm").fixed_to_moving
    np.testing.assert_allclose(apply_matrix(matrix, (7, 8, 9)), (*theirs.TransformPoint((7, 8)), 9))


@pytest.mark.parametrize("grid", [GRID, None])
def test_a_composite_with_a_b_spline_becomes_a_field(tmp_path, grid):
    spline = sitk.BSplineTransform(3)
    spline.SetTransformDomainOrigin((-20, -50, 0))
    spline.SetTransformDomainPhysicalDimensions((60, 70, 80))
    spline.SetParameters(noise(spline.GetNumberOfParameters()).tolist())
    theirs = sitk.CompositeTransform([sitk.Euler3DTransform((0, 0, 0), 0.1, 0, 0, (1, 2, 3)), spline])
    sitk.WriteTransform(theirs, tmp_path / "spline.h5")
    field = itk.read_transform(tmp_path / "spline.h5", grid)
    points = field.grid.points()
    assert field.grid.contains(GRID.points()).all()
    np.testing.assert_allclose(points + field.displacement_mm, mapped_by(theirs, points), atol=1e-4)


def test_a_field_survives_an_hdf5_transform_file(tmp_path):
    itk.write_transform(DisplacementField(noise(*GRID.shape, 3), GRID), tmp_path / "field.h5")
    field = itk.read_transform(tmp_path / "field.h5")
    assert field.grid.matches(GRID)
    np.testing.assert_allclose(field.displacement_mm, noise(*GRID.shape, 3), atol=1e-4)


def test_a_plain_matrix_is_not_taken_for_an_itk_transform(tmp_path):
    np.savetxt(tmp_path / "matrix.txt", np.eye(4))
    with pytest.raises(InputError, match="not an ITK transform"):
        itk.read_transform(tmp_path / "matrix.txt")
    with pytest.raises(InputError, match="ends in"):
        itk.write_transform(LinearTransform(), tmp_path / "matrix.csv")
