from types import SimpleNamespace

import numpy as np
import pytest

from isowarp import InputError
from isowarp.api.trained import write_trained
from isowarp.io.models import Score
from isowarp.settings import Deformable


@pytest.mark.parametrize(("weight", "score"), [(np.nan, 1.0), (1.0, np.inf)])
def test_a_model_with_a_number_that_is_not_finite_is_not_written(tmp_path, weight, score):
    network, run = {"weight": np.full(3, weight, np.float32)}, SimpleNamespace(curves={}, steps=1, seconds=1.0)
    with pytest.raises(InputError, match="o model was written"):
        write_trained(tmp_path, network, run, Deformable(), trained_on=[], scored_on=[], scores=[Score("Error", score)])
    assert not list(tmp_path.iterdir())
