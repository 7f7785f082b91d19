"""The planes that the cine player is given."""

import json

import numpy as np
import pytest

from isowarp.geometry import Grid
from isowarp_platform.motion.player import write_player
from isowarp_platform.viewing.orientation import Upright


@pytest.mark.parametrize(
    ("shape", "axis", "planes"),
    [((1, 20, 24), 0, [0]), ((20, 24, 3), 2, [0, 1, 2]), ((20, 21, 24), 1, [10])],
)
def test_each_plane_of_a_thin_stack_and_the_middle_of_a_volume_is_played(tmp_path, shape, axis, planes):
    grid, frames = Grid(shape), np.random.default_rng(0).choice([0.0, 1.0], (2, 3, *shape))
    write_player(tmp_path, grid, [(three, []) for three in frames], (0, 1), grid.centre, {})
    assert json.loads((tmp_path / "cine.json").read_text())["planes"] == len(planes)
    for order, plane in enumerate(planes):
        expected = [Upright.of(grid).turn(frame).take(plane, axis) for three in frames for frame in three]
        assert (tmp_path / f"plane-{order}-0.bin").read_bytes() == (255 * np.array(expected, np.uint8)).tobytes()
