"""Where each kind of file projects a point, against figures worked out from the standard's definitions."""

import json

import numpy as np
import pydicom
import pytest
from PIL import Image as Picture

import isowarp
from isowarp import Grid, Image, InputError, read_xrays
from isowarp.geometry import apply_matrix
from isowarp.io.dicom import write_series
from isowarp.io.rt.objects import item
from isowarp.io.rt.reg_writing import write_xray_registration
from isowarp.xray.ball import locate_ball
from tests.support.xrays import NOISE, PIXEL_MM, SOMEONE, stand_in_ct, write_c_arm, write_plan, write_rt_image

MIDDLE = np.array([31.5, 23.5])
CAMERA = [[1000, 0, 32, 5], [0, 1000, 24, 7], [0, 0, 1, 900]]


def shadow_mm(path, point, pixel_mm=PIXEL_MM, **options):
    """How far right of the image's middle, and how far below it, the point appears."""
    (xray,) = read_xrays(path, **options)
    return (xray.camera.project(point) - MIDDLE) * pixel_mm


@pytest.mark.parametrize(
    ("values", "point", "expected"),
    [
        ({}, (10, 0, 20), (15, -30)),
        ({}, (10, -500, 0), (30, 0)),
        ({"GantryAngle": 90}, (0, 10, 20), (15, -30)),
        ({"GantryAngle": 90}, (500, 10, 0), (30, 0)),
        ({"GantryAngle": 180}, (10, 0, 20), (-15, -30)),
        ({"GantryAngle": 270}, (0, 10, 20), (-15, -30)),
        ({"PatientPosition": "FFS"}, (10, 0, 20), (-15, 30)),
        ({"PatientPosition": "HFP"}, (10, 0, 20), (-15, -30)),
        ({"PatientSupportAngle": 90}, (0, 0, 20), (-30, 0)),
        ({"TableTopPitchAngle": 90}, (0, 10, 0), (0, -15)),
        ({"TableTopRollAngle": 90}, (0, -10, 0), (15, 0)),
        ({"XRayImageReceptorTranslation": [4, 6, -500]}, (0, 0, 0), (-4, 6)),
        ({"XRayImageReceptorAngle": 90}, (0, 0, 20), (30, 0)),
        ({"IsocenterPosition": [10, 50, 20]}, (20, 50, 20), (15, 0)),
        ({"RTImageOrientation": [-1, 0, 0, 0, -1, 0], "RTImagePosition": [48.888, 36.472]}, (10, 0, 0), (-15, 0)),
        ({"ImagePlanePixelSpacing": [3.104, 1.552], "RTImagePosition": [-48.888, 72.944]}, (10, 0, 20), (15, -15)),
    ],
)
def test_an_rt_image_projects_as_iec_61217_says(tmp_path, values, point, expected):
    assert shadow_mm(write_rt_image(tmp_path / "x", **values), point) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("values", "point", "expected"),
    [
        ({}, (10, 0, 20), (15, -30)),
        ({}, (10, 400, 0), (30, 0)),
        ({"PositionerPrimaryAngle": 90, "PatientOrientation": ["P", "F"]}, (-400, 10, 0), (30, 0)),
        ({"PositionerSecondaryAngle": 90, "PatientOrientation": ["L", "A"]}, (10, 0, -400), (30, 0)),
        ({"PatientOrientation": ["R", "H"]}, (10, 0, 20), (-15, 30)),
        ({"PatientOrientation": ["F", "LP"]}, (10, 0, 20), (-30, 15)),
        ({"modality": "DX", "ViewPosition": "AP", "PatientOrientation": ["L", "F"]}, (10, -400, 0), (30, 0)),
        ({"modality": "DX", "ViewPosition": "LL", "PatientOrientation": ["A", "F"]}, (-400, 10, 0), (-30, 0)),
    ],
)
def test_a_c_arm_or_a_radiograph_projects_as_its_angles_say(tmp_path, values, point, expected):
    path = write_c_arm(tmp_path / "x", **values)
    for centre, off_middle in (("middle", (0, 0)), ("41.5,20.5", (10, -6))):
        found = shadow_mm(path, point, (1, 2), isocentre_mm=(0, 0, 0), stated=[f"BeamCentre={centre}"])
        assert found == pytest.approx(np.add(expected, off_middle), abs=1e-6)


def test_the_linacs_ball_lies_where_its_tags_put_it(vendor_set):
    folder = vendor_set("rtimage") / "winston-lutz-lat3mm"
    xrays = read_xrays(folder, isocentre_mm=(0, 0, 0), patient_position="FFP")
    found = apply_matrix(xrays[0].setup.patient_to_room, locate_ball(xrays))
    assert np.linalg.norm(found - (3.5, -0.7, -0.8)) < 0.3


def test_vendors_files_are_read_or_refused_with_the_reason(vendor_set):
    with pytest.raises(InputError, match="no usable Patient Orientation; state PatientOrientation, or"):
        read_xrays(vendor_set("xa-philips"), stand_in_ct())
    (xray,) = read_xrays(vendor_set("xa-philips"), stand_in_ct(), stated=["PatientOrientation=L,F"])
    assert xray.camera.source_mm == pytest.approx((10, 830, 30), abs=2)
    assert xray.camera.pixel_mm((10, 20, 30)) == pytest.approx(0.3709 * 810 / 1194, abs=1e-4)
    assert xray.notes[:3] == (
        "The user stated its Patient Orientation L, F.",
        "These axes are not in its file, and were taken to be at 0°: Detector Primary Angle, Detector Secondary Angle.",
        "The beam was taken to meet the middle of the image, since DICOM does not say where it does.",
    )
    assert len(read_xrays(sorted(vendor_set("rtimage").glob("varian-kv/TX1*")))) == 2
    for paths, reason in (
        (vendor_set("rtimage").glob("mosaiq*"), "X-ray 1: Its Isocenter Position is missing"),
        (vendor_set("rtimage").glob("varian-kv/TX3*"), "different days"),
        (vendor_set("eclipse8-prostate").glob("RI*"), "X-ray 1: It is a DRR"),
    ):
        with pytest.raises(InputError, match=reason):
            read_xrays(sorted(paths))


def test_an_axis_that_a_file_leaves_out_is_at_rest_unless_it_is_stated_or_unreadable(tmp_path):
    path = write_rt_image(tmp_path / "x", TableTopRollAngle=None, TableTopEccentricAngle="1234.5")
    (resting,), (rolled,) = read_xrays(path), read_xrays(path, stated=["TableTopRollAngle=2"])
    assert (resting.setup.couch_degrees[1], rolled.setup.couch_degrees[1]) == (0, 2)
    assert resting.notes == ("These axes are not in its file, and were taken to be at 0°: Table Top Roll Angle.",)
    path.write_bytes(path.read_bytes().replace(b"1234.5", b"1234,5"))
    with pytest.raises(InputError, match="no usable Table Top Eccentric Angle"):
        read_xrays(path)


def test_an_imager_is_in_doubt_until_its_place_is_stated(tmp_path):
    path = write_rt_image(tmp_path / "x", XRayImageReceptorTranslation=None)
    assert "only if the imager was centred" in read_xrays(path)[0].doubts[0]
    assert not read_xrays(path, stated=["XRayImageReceptorTranslation=4,6,-500"])[0].doubts


def test_a_planning_drr_is_refused_even_with_a_camera(tmp_path):
    with pytest.raises(InputError, match="DRR from a planning system"):
        read_xrays(write_rt_image(tmp_path / "x", ImageType=["DERIVED", "SECONDARY", "DRR"]), cameras=[CAMERA])


def test_the_cts_patient_position_serves_where_nothing_else_gives_one(tmp_path):
    (xray,) = read_xrays(write_rt_image(tmp_path / "x", PatientPosition=None), stand_in_ct(position="FFP"))
    assert xray.setup.patient_position == "FFP"
    assert xray.notes == ("It gives no Patient Position, so the CT's was used (FFP).",)


def test_xrays_between_which_the_couch_moved_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"couch moved by 3\.0 mm"):
        read_xrays([write_rt_image(tmp_path / str(at), TableTopLateralPosition=at) for at in (0, 3)])


def test_stated_values_fill_only_what_a_file_lacks(tmp_path):
    paths = [write_rt_image(tmp_path / str(angle), PatientSupportAngle=angle) for angle in (None, 20)]
    for stated in (["PatientSupportAngle=10"], ["PatientSupportAngle=5", "1:PatientSupportAngle=10"]):
        assert [xray.setup.couch_degrees[2] for xray in read_xrays(paths, stated=stated)] == [10, 20]
    for stated, reason in (
        ("2:PatientSupportAngle=10", "already has"),
        ("3:PatientSupportAngle=10", "none of that number"),
        ("PatientSupportAngle=1,5", "one number"),
        ("PatientSupportAngle=1", "stated twice"),
        ("RTImageSID=0", "one positive number"),
        ("BeamCentre=left", "middle, or"),
        ("PatientID=1", "Only these"),
        ("10", "State a value as"),
    ):
        with pytest.raises(InputError, match=reason):
            read_xrays(paths, stated=["PatientSupportAngle=0", stated])


def test_a_stated_value_replaces_one_that_cannot_be_used_and_is_noted(tmp_path):
    path = write_rt_image(tmp_path / "x", XRayImageReceptorTranslation=None, RTImageSID=0)
    stated = ["XRayImageReceptorTranslation=4, 6, −500", "1:RTImageSID=1500", "GantryAngle=90"]
    assert shadow_mm(path, (10, 0, 0), stated=stated) == pytest.approx((11, 6), abs=1e-3)
    assert read_xrays(path, stated=stated)[0].notes == (
        "The user stated its RT Image SID 1500; X-Ray Image Receptor Translation 4, 6, -500.",
    )


def test_an_isocentre_that_may_be_the_wrong_one_has_to_be_given(tmp_path):
    plan = write_plan(tmp_path / "plan", "1.2.3", [(0, 0, 30)])
    other = {"ReferencedRTPlanSequence": [item(ReferencedSOPInstanceUID="9.9")], "FrameOfReferenceUID": "4.5"}
    for values, options, reason in (
        ({}, {"ct": stand_in_ct(), "plan": plan}, r"30\.0 mm from the plan's"),
        (other, {"ct": stand_in_ct(), "plan": plan}, "another plan"),
        ({}, {"ct": stand_in_ct("")}, "may not be in the CT's frame"),
    ):
        path = write_rt_image(tmp_path / "x", **values)
        with pytest.raises(InputError, match=reason):
            read_xrays(path, **options)
        assert read_xrays(path, **options, isocentre_mm=(1, 2, 3))[0].setup.isocentre_mm == (1, 2, 3)


def test_xrays_read_without_the_ct_must_lie_in_its_frame(tmp_path):
    with pytest.raises(InputError, match="read them with this CT"):
        isowarp.locate(stand_in_ct("4.5"), read_xrays(write_rt_image(tmp_path / "x")))


@pytest.mark.parametrize(
    ("write", "values", "named"),
    [
        (write_rt_image, {"GantryAngle": None, "RTImageSID": 0}, "Gantry Angle, RT Image SID"),
        (write_rt_image, {"RTImagePosition": None}, "RT Image Position"),
        (write_rt_image, {"RTImagePlane": "NON_NORMAL"}, "RT Image Orientation"),
        (write_rt_image, {"RTImageOrientation": [2, 0, 0, 0, -2, 0]}, "unit length"),
        (write_c_arm, {"ViewPosition": "AP", "PositionerSecondaryAngle": 20}, "usable Positioner Primary Angle"),
        (write_rt_image, {"PatientPosition": None}, "Patient Position"),
        (write_rt_image, {"PatientPosition": "SITTING"}, "one of HFS"),
        (write_rt_image, {"FrameOfReferenceUID": "4.5"}, "another frame of reference"),
        (write_rt_image, {"PatientSupportAngle": None}, "Patient Support Angle"),
        (write_rt_image, {"XRayImageReceptorAngle": None}, "Receptor Angle"),
        (write_c_arm, {"PatientOrientation": None}, "Patient Orientation"),
        (
            write_c_arm,
            {
                "ViewPosition": "AP",
                "PositionerPrimaryAngle": 0,
                "PositionerSecondaryAngle": 0,
                "PatientOrientation": ["L", "F"],
            },
            "View Position contradicts",
        ),
        (write_c_arm, {"DistanceSourceToPatient": None}, "Distance Source to Patient"),
        (write_c_arm, {"modality": "DX", "ViewPosition": ""}, "Primary Angle, .*Secondary Angle, Patient Orientation"),
        (write_c_arm, {"PatientOrientation": ["A", "F"]}, "contradicts"),
        (write_c_arm, {"DetectorPrimaryAngle": 10}, "Detector Primary Angle"),
    ],
)
def test_missing_geometry_is_named_and_not_guessed(tmp_path, write, values, named):
    path = write(tmp_path / "x", **values)
    with pytest.raises(InputError, match=named):
        read_xrays(path, stand_in_ct())
    assert read_xrays(path, stand_in_ct(), cameras=[CAMERA])[0].setup is None


def test_the_plan_gives_the_isocentre_position_and_couch_angle_of_the_images_beam(tmp_path):
    plan = write_plan(tmp_path / "plan", "1.2.3", [(1, 2, 3), (40, 50, 60)], "FFP", couch_degrees=270)
    values = {"PatientPosition": None, "IsocenterPosition": None, "PatientSupportAngle": 271.5}
    (xray,) = read_xrays(write_rt_image(tmp_path / "x", ReferencedBeamNumber=2, **values), stand_in_ct(), plan=plan)
    assert (xray.setup.isocentre_mm, xray.setup.patient_position) == ((40, 50, 60), "FFP")
    assert xray.setup.correction(np.eye(4)) == pytest.approx([0, 0, 0, 0, 0, -1.5])
    for ct, image, reason in (
        (stand_in_ct(), values, "several isocentres"),
        (stand_in_ct(), {"ReferencedBeamNumber": 1, "IsocenterPosition": [1, 2, 3]}, "FFP and HFS"),
        (stand_in_ct("7.8"), values, "not made on it"),
    ):
        with pytest.raises(InputError, match=reason):
            read_xrays(write_rt_image(tmp_path / "y", **image), ct, plan=plan)


def test_a_real_proton_plan_gives_its_beams(vendor_set):
    path = next(vendor_set("eclipse-head-phantom").glob("RN*"))
    expected = pydicom.dcmread(path).IonBeamSequence[0].IonControlPointSequence[0].IsocenterPosition
    beam = isowarp.io.rt.read_plan(path).beams[0]
    assert (beam.isocentre_mm, beam.patient_position) == (tuple(expected), "HFS")


@pytest.mark.parametrize("name", ["grey.png", "colour.png", "deep.tif", "array.npy", "plane.nii.gz"])
def test_pictures_keep_their_rows_and_columns(tmp_path, name):
    path = tmp_path / name
    if name.endswith(".npy"):
        np.save(path, NOISE)
    elif name.endswith(".nii.gz"):
        isowarp.write_image(isowarp.Image(NOISE[None], isowarp.Grid((1, *NOISE.shape))), path)
    else:
        picture = Picture.fromarray(NOISE.astype(np.uint16 if name == "deep.tif" else np.uint8))
        (picture.convert("RGB") if name == "colour.png" else picture).save(path)
    (tmp_path / "cameras.json").write_text(json.dumps([CAMERA]), encoding="utf-8-sig")
    (xray,) = read_xrays(path, cameras=tmp_path / "cameras.json")
    assert np.array_equal(xray.pixels, NOISE)
    assert xray.camera.project((9, 0, 0)) == pytest.approx((9005 / 900, 7 / 900))
    with pytest.raises(InputError, match="give its camera"):
        read_xrays(path)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("[[1, 2", "not valid JSON"),
        ("[" * 100_000, "nested more than 32 deep"),
        ('{"other": 1}', "lists of numbers"),
        ("[[[1, 2], [3]]]", "lists of numbers"),
        (json.dumps([np.eye(4).tolist()]), "3 rows of 4"),
        (json.dumps([np.ones((3, 4)).tolist()]), "singular"),
        (json.dumps([CAMERA]).replace("900", "NaN"), "holds NaN"),
        (json.dumps([CAMERA, CAMERA]), "number of cameras"),
    ],
    ids=range(8),
)
def test_a_bad_camera_file_is_refused(tmp_path, content, reason):
    (tmp_path / "cameras.json").write_text(content)
    with pytest.raises(InputError, match=reason):
        read_xrays(write_rt_image(tmp_path / "x"), cameras=tmp_path / "cameras.json")


def test_the_reg_keeps_an_images_own_coordinates_when_its_isocentre_is_overruled(tmp_path):
    write_series(Image(np.zeros((3, 4, 4)), Grid((3, 4, 4)), "CT"), tmp_path / "ct", SOMEONE)
    ct = isowarp.read(tmp_path / "ct")
    path = write_rt_image(tmp_path / "x", FrameOfReferenceUID=ct.grid.frame_of_reference, IsocenterPosition=[1, 2, 3])
    write_xray_registration(np.eye(4), ct, read_xrays(path, ct, isocentre_mm=(1, 2, 33)), tmp_path / "reg")
    (stored,) = pydicom.dcmread(tmp_path / "reg").RegistrationSequence[1].MatrixRegistrationSequence[0].MatrixSequence
    to_ct = np.reshape(stored.FrameOfReferenceTransformationMatrix, (4, 4))
    assert apply_matrix(to_ct, (1, 2, 3)) == pytest.approx((1, 2, 33))
