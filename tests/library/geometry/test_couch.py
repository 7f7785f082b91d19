import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isowarp import InputError
from isowarp.geometry import apply_matrix
from isowarp.geometry.couch import PATIENT_POSITIONS, Setup
from isowarp.geometry.poses import checked_rigid, from_six, to_six

ISOCENTRE = (30.0, -120.0, 55.0)


def turn(axis, degrees):
    """Anticlockwise as seen from the axis's positive end, which is IEC 61217's rule for every angle."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix, radians = np.eye(3), np.radians(degrees)
    matrix[first, first] = matrix[second, second] = np.cos(radians)
    matrix[second, first], matrix[first, second] = np.sin(radians), -np.sin(radians)
    return matrix


# From the foot of the couch, a supine patient's left is on the right (+X) if their head is in the gantry, and their
# back is down. So one who lies 1 mm left, 2 mm posterior and 3 mm superior must go left, out of the gantry, and up.
@pytest.mark.parametrize(
    ("position", "lateral_longitudinal_vertical"),
    [
        ("HFS", (-1, -3, 2)),
        ("FFS", (1, 3, 2)),
        ("HFP", (1, -3, -2)),
        ("FFP", (-1, 3, -2)),
        ("HFDL", (2, -3, 1)),
        ("HFDR", (-2, -3, -1)),
        ("FFDL", (-2, 3, 1)),
        ("FFDR", (2, 3, -1)),
    ],
)
def test_shifts_and_turns_are_undone_with_iec_signs(position, lateral_longitudinal_vertical):
    setup = Setup(ISOCENTRE, position)
    shifted, turned = (from_six(six, ISOCENTRE) for six in ([1, 2, 3, 0, 0, 0], [0, 0, 0, 0.1, 0.2, 0.3]))
    assert setup.correction(shifted) == pytest.approx([*lateral_longitudinal_vertical, 0, 0, 0], abs=1e-9)
    assert 10 * setup.correction(turned) == pytest.approx([0, 0, 0, *lateral_longitudinal_vertical], abs=0.02)


def test_a_head_that_lies_too_high_needs_the_gantry_end_of_the_couch_lowered():
    raised = from_six([0, 0, 0, 2, 0, 0], ISOCENTRE)
    assert apply_matrix(raised, np.add(ISOCENTRE, (0, 0, 100)))[1] < ISOCENTRE[1]
    pitch = Setup(ISOCENTRE, "HFS").correction(raised)[3]
    assert pitch == pytest.approx(-2)
    assert (turn(0, pitch) @ (0, 100, 0))[2] < 0


def test_a_turn_about_another_point_than_the_isocentre_needs_a_shift_too():
    turned = from_six([0, 0, 0, 0, 1, 0], np.add(ISOCENTRE, (0, 0, -100)))
    assert Setup(ISOCENTRE, "HFS").correction(turned)[0] == pytest.approx(-100 * np.sin(np.radians(1)))


@given(
    st.sampled_from(PATIENT_POSITIONS),
    st.lists(st.floats(-15, 15), min_size=6, max_size=6),
    st.tuples(*[st.floats(-3, 3)] * 3),
    st.sampled_from([0, 90, 315]),
)
def test_driving_the_couch_by_the_correction_puts_every_point_as_planned(position, offset, standing, planned):
    before = np.add(standing, (0, 0, planned))
    setup, motion = Setup(ISOCENTRE, position, tuple(before % 360), planned), from_six(offset, (0, 0, 0))
    points = np.random.default_rng(0).uniform(-100, 100, (5, 3))
    change = setup.correction(motion)
    pitch, roll, rotation = before + change[3:]
    on_table = apply_matrix(setup.patient_to_table @ motion, points)
    in_room = (on_table @ (turn(0, pitch) @ turn(1, roll)).T + change[:3]) @ turn(2, rotation).T
    assert in_room == pytest.approx(apply_matrix(setup.patient_to_table, points) @ turn(2, planned).T, abs=1e-6)
    assert np.abs(change[3:]).max() < 30


def test_six_numbers_survive_the_matrix():
    assert to_six(from_six([1, -2, 3, 10, -20, 30], ISOCENTRE), ISOCENTRE) == pytest.approx([1, -2, 3, 10, -20, 30])


@pytest.mark.parametrize(
    "matrix", [np.diag([1, 1, -1, 1]), np.diag([1.1, 1, 1, 1]), np.eye(3), np.full((4, 4), np.nan)]
)
def test_a_pose_that_is_not_rigid_is_refused(matrix):
    with pytest.raises(InputError, match="pose"):
        checked_rigid(matrix)
