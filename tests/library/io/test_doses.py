from dataclasses import replace

import numpy as np
import pytest

import isowarp
from isowarp.dose.contributions import Contribution, check_contributions
from isowarp.io.doses import save_dose
from tests.support.rt import GRID
from tests.support.shapes import ramp_dose


def saved(folder, dose):
    save_dose(dose, folder / "dose.nii.gz", folder / "known.nii.gz")
    return isowarp.read_dose(folder / "dose.nii.gz")


def test_plain_gy_need_no_description_and_relative_units_stay_so(tmp_path):
    saved(tmp_path, ramp_dose(GRID)).check_absolute()
    assert [path.name for path in tmp_path.iterdir()] == ["dose.nii.gz"]
    with pytest.raises(isowarp.InputError, match="relative units"):
        saved(tmp_path, replace(ramp_dose(GRID), units="RELATIVE")).check_absolute()
    with pytest.raises(isowarp.InputError, match="describes another dose"):
        saved(tmp_path, ramp_dose(GRID))


def test_eqd2_and_unknown_voxels_survive_and_a_lost_mask_is_refused(tmp_path):
    known, dose = GRID.points()[..., 0] > 0, ramp_dose(GRID)
    found = saved(tmp_path, replace(dose, image=replace(dose.image, scanned=known), dose_type="EQD2"))
    assert np.array_equal(found.known, known)
    with pytest.raises(isowarp.InputError, match="already EQD2"):
        check_contributions([Contribution(found, fractions=5)], eqd2=True)
    (tmp_path / "known.nii.gz").unlink()
    with pytest.raises(isowarp.InputError, match="is missing"):
        isowarp.read_dose(tmp_path / "dose.nii.gz")
    with pytest.raises(isowarp.InputError, match="EQD2, partly unknown"):
        isowarp.read_dose((tmp_path / "dose.nii.gz").rename(tmp_path / "downloaded.nii.gz"))
