import numpy as np

from isowarp.measurement import Measurement


def test_a_numpy_value_beyond_its_limit_is_plainly_false():
    assert Measurement("a", "A", "measured", np.float64(64), limit=85, limit_is="least").within_limit is False
    assert Measurement("a", "A", "measured", np.float64(2), limit=3).within_limit is True
