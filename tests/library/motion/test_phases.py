import numpy as np
import pytest

import isowarp
from isowarp.geometry.cine import Phases
from isowarp.motion.breathing import phase_weights


@pytest.mark.parametrize("known", [np.arange(0, 100, 10), np.array([0, 12, 25, 50, 62, 75, 88])])
def test_phases_mix_into_any_moment_of_a_smooth_breath_and_wrap_around(known):
    def depth(percent):
        return 3 + np.cos(np.pi * percent / 100) ** 4

    for percent in (5, 37.5, 97, 105):
        assert phase_weights(known, percent) @ depth(known) == pytest.approx(depth(percent), abs=0.02)


@pytest.mark.parametrize(("percents", "words"), [(range(30, 80, 10), "60% of the breath"), (range(50), "up to 40")])
def test_part_of_a_breath_or_a_whole_cine_is_refused(percents, words):
    image = isowarp.Image(np.zeros((2, 2, 2)), isowarp.Grid((2, 2, 2)))
    with pytest.raises(isowarp.InputError, match=words):
        isowarp.model_breathing(Phases((image,) * len(percents), tuple(percents)))
