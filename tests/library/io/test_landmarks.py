import json

import numpy as np
import pytest

from isowarp.errors import InputError
from isowarp.io.landmarks import read_landmarks

FIXED, MOVING = [[1.5, -2, 3], [4, 5, -1206.25]], [[7, 8.5, 9], [-10, 11, 12]]
HEADER = "fixed_x,fixed_y,fixed_z,moving_x,moving_y,moving_z\n"
ROWS = "1.5,-2,3,7,8.5,9\n4,5,-1206.25,-10,11,12\n"
CLEAN = HEADER + ROWS


@pytest.fixture
def saved(tmp_path):
    def save(text, name="points.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def markups(points, labels, space, **fields):
    controls = [{"label": label, "position": point} for label, point in zip(labels, points, strict=True)]
    return json.dumps({"markups": [{"coordinateSystem": space, "controlPoints": controls, **fields}]})


def as_ras(points):
    return (np.array(points) * (-1, -1, 1)).tolist()


def assert_expected(landmarks):
    assert landmarks.fixed_mm == pytest.approx(np.array(FIXED))
    assert landmarks.moving_mm == pytest.approx(np.array(MOVING))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        ROWS,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1206", "1.206"),
        CLEAN.replace(",", "\t"),
        "# " + CLEAN.replace(",", "   "),
        "Liver, visit 2\n\n" + HEADER + "mm,mm,mm,mm,mm,mm\n" + ROWS + ",,,,,\n# checked\n",
        "Name,Moving X (mm),Moving Y (mm),Moving Z (mm),FixedX,FixedY,FixedZ\n#1,7,8.5,9,1.5,-2,3\n"
        '"b, c",-10,11,12,4,5,-1206.25\n',
        "1,1.5,-2,3,7,8.5,9\n2,4,5,-1206.25,-10,11,12\n",
        HEADER.replace(",", "_cm,").replace("\n", "_cm\n") + ".15,-.2,.3,.7,.85,.9\n.4,.5,-120.625,-1,1.1,1.2\n",
        "# RAS\n" + HEADER + "-1.5,2,3,-7,-8.5,9\n-4,-5,-1206.25,10,-11,12\n",
    ],
)
def test_every_dialect_gives_the_same_pairs(saved, text):
    assert_expected(read_landmarks(saved(text)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER, "no points"),
        (HEADER + "#N/A,2,3,4,5,6\n" + ROWS, "Line 2 .* “#N/A”"),
        (CLEAN + "1,2,3,4,5\n", "Line 4 .* nothing"),
        (HEADER + "1,5,2,3,4,5,6\n", "more values"),
        (CLEAN.replace(",", ";").replace("1.5", "1,5"), "mixes decimal points and commas"),
        ("a1,a2,a3,b1,b2,b3\n" + ROWS, "needs the columns"),
        ("x,y,z,x,y,z\n" + ROWS, "same heading"),
        (HEADER.replace("_", "_voxel_") + ROWS, "in voxels"),
        ("x,y,z\n1,2,3\n", "one image"),
        ('{"markups": 3}', "not a 3D Slicer point list"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_landmarks(saved(text))


def test_text_in_another_encoding_is_named(saved):
    with pytest.raises(InputError, match="not UTF-8"):
        read_landmarks(saved(CLEAN, encoding="utf-16"))


def test_markups_in_ras_and_lps_agree_and_pair_by_label(saved):
    fixed = saved(markups(as_ras(FIXED), "ab", "RAS"), "fixed.mrk.json")
    moving = saved(markups(MOVING[::-1], "ba", "LPS"), "moving.mrk.json")
    assert_expected(read_landmarks(fixed, moving))


@pytest.mark.parametrize(("stated", "points"), [("0", as_ras(FIXED)), ("RAS", as_ras(FIXED)), ("LPS", FIXED)])
def test_fcsv_of_old_and_new_slicer_versions(saved, stated, points):
    rows = "".join(f"{i},{x},{y},{z},0,0,0,1,1,1,0,F-{i},,,2,0\n" for i, (x, y, z) in enumerate(points))
    columns = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
    fixed = f"# Markups fiducial file version = 4.10\n# CoordinateSystem = {stated}\n# columns = {columns}\n{rows}"
    moving = "label,r,a,s,defined\n" + "".join(f"M,{x},{y},{z},1\n" for x, y, z in as_ras(MOVING))
    assert_expected(read_landmarks(saved(fixed, "fixed.fcsv"), saved(moving)))


def test_a_stated_space_cannot_be_overridden(saved):
    path = saved(markups(FIXED, "ab", "LPS"))
    with pytest.raises(InputError, match="holds LPS coordinates, not RAS"):
        read_landmarks(path, path, space="RAS")


def test_lists_of_unequal_length_are_refused(saved):
    with pytest.raises(InputError, match="2 landmarks, but the moving image has 1"):
        read_landmarks(saved(markups(FIXED, "ab", "LPS"), "f.json"), saved(markups(MOVING[:1], "a", "LPS")))


def test_public_landmarks_match_numpy(public_data):
    path = public_data / "pairs" / "lung-followup" / "landmarks.csv"
    landmarks = read_landmarks(path)
    assert (np.hstack([landmarks.fixed_mm, landmarks.moving_mm]) == np.loadtxt(path, delimiter=",", skiprows=1)).all()


def test_a_spreadsheets_totals_are_no_point(tmp_path):
    (tmp_path / "points.csv").write_text("name,x,y,z\na,1,2,3\nb,4,5,6\nTotal,5,7,9\nMean:,2.5,3.5,4.5\n")
    assert read_landmarks(tmp_path / "points.csv", tmp_path / "points.csv").fixed_mm.tolist() == [[1, 2, 3], [4, 5, 6]]
