import numpy as np
import pytest

from isowarp.motion.breathing import phase_weights


@pytest.mark.parametrize("known", [np.arange(0, 100, 10), np.array([0, 12, 25, 50, 62, 75, 88])])
def test_phases_mix_into_any_moment_of_a_smooth_breath_and_wrap_around(known):
    def depth(percent):
        return 3 + np.cos(np.pi * percent / 100) ** 4

    for percent in (5, 37.5, 97, 105):
        assert phase_weights(known, percent) @ depth(known) == pytest.approx(depth(percent), abs=0.02)
