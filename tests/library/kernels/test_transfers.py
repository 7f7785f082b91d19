"""An accelerator's path, with its padded arrays, run on whatever device there is and compared with the host's."""

import numpy as np
import pytest

from isowarp import Grid
from isowarp.kernels import device
from isowarp.kernels.layers import Layer
from isowarp.kernels.transfers import to_device, to_host
from isowarp.registration import fields

GRID = Grid((11, 13, 15), (3, 2, 1), (4, -5, 6))
VOLUME = np.random.default_rng(0).random(GRID.shape, np.float32)
BOX = (slice(1, None), slice(None), slice(0, 14))


@pytest.fixture
def both_ways(monkeypatch):
    def run(compute):
        for accelerated in (False, True):
            for module in (device, fields):
                monkeypatch.setattr(module, "is_accelerator", lambda answer=accelerated: answer)
            yield compute()

    return run


def test_a_part_of_a_volume_comes_back_unchanged():
    padded = to_device(VOLUME, BOX)
    assert padded.shape == (12, 16, 16)
    np.testing.assert_array_equal(to_host(padded, VOLUME[BOX].shape), VOLUME[BOX])


def test_padding_never_reaches_a_moved_layer(both_ways):
    beyond = Grid((7, 20, 5), (7, 1.5, 4), (1, -7, 3))
    host, padded = both_ways(lambda: Layer.placed(VOLUME, GRID, BOX).on(beyond, cubic=True, cut=True))
    assert padded.array.shape == (8, 24, 6)
    assert not host.values[-1].any()
    np.testing.assert_allclose(padded.values, host.values, atol=1e-5)


def test_the_dense_field_is_the_same(both_ways):
    nodes, matrix = GRID.resized((4, 4, 6)), np.eye(4)
    matrix[:3] += np.random.default_rng(1).normal(0, 0.1, (3, 4))
    values = np.random.default_rng(2).normal(0, 2, (3, *nodes.shape)).astype(np.float32)
    host, padded = both_ways(lambda: fields.densify(values, nodes, matrix, GRID).displacement_mm)
    np.testing.assert_allclose(padded, host, atol=1e-4)
