"""Every reader, given a valid file with something wrong in it, returns a sound result or raises InputError."""

import dataclasses
import re
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom.uid import RLELossless

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField
from isowarp.io import limits, read_image
from isowarp.io.documents import UNSTORABLE
from tests.support.awkward import trying, where
from tests.support.dicom_images import make_slice, save
from tests.support.samples import FAMILIES, itk_samples

pytestmark = pytest.mark.filterwarnings("ignore")


def unsound(value, name="result"):
    """The parts of a result that hold a number that is not finite, or text that no database takes."""
    if isinstance(value, DisplacementField):  # NaN marks where it is undefined
        return unsound(value.grid, "grid") + ["displacement_mm"] * bool(np.isinf(value.displacement_mm).any())
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return [part for key, inner in value.items() for part in unsound(inner, key)]
    if isinstance(value, list | tuple | frozenset):
        return [part for inner in value for part in unsound(inner, name)]
    if isinstance(value, str):
        return [name] * bool(UNSTORABLE.search(value))
    return [name] * (isinstance(value, float | np.ndarray) and not np.isfinite(value).all())


def fault_in_reading(sample):
    try:
        parts = unsound(sample.read(sample.path))
    except InputError as refusal:
        said = str(refusal)
        return None if re.fullmatch(r"[^\0-\x1f\x7f]{10,500}\.", said) else f"Unclear: {said[:80]!r}"
    except Exception as error:
        return f"{where(error)}: {error!s:.60}"
    return f"Unsound: {parts[0]}" if parts else None


@pytest.mark.parametrize("family", FAMILIES)
def test_a_damaged_file_is_read_soundly_or_refused_in_one_sentence(tmp_path, monkeypatch, family):
    monkeypatch.setattr(limits, "MAX_VOXELS", 2**20)  # so that a damaged size within the real limit costs no minutes
    samples, faults = family(tmp_path), set()
    wholes = {name: sample.path.read_bytes() for name, sample in samples.items()}
    assert [name for name, sample in samples.items() if unsound(sample.read(sample.path))] == []

    @trying(15)
    @given(st.randoms(use_true_random=True))
    def damage_each(chance):
        for name, sample in samples.items():
            sample.path.write_bytes(chance.choice(sample.damages)(wholes[name], chance))
            if fault := fault_in_reading(sample):
                faults.add(f"{name}: {fault}")
            sample.path.write_bytes(wholes[name])

    damage_each()
    assert not faults, "\n".join(sorted(faults))


@pytest.mark.parametrize(
    ("name", "right", "wrong", "reason"),
    [
        ("image.mha", b"NDims = 3", b"NDims = -1e308", "impossible size"),  # ITK's reader would crash
        ("image.mha", b"Matrix = 1 0 0 0", b"Matrix = 1 0 0 -1e308", "not a usable number"),  # or never return
        ("image.mha", b"DimSize = 8 6 4", b"DimSize = 900 900 900", "truncated"),  # or set 3 GB aside
        ("field.nrrd", b"space origin", b"x" * 3000, "is no field"),
        ("image.mhd", b"image.raw", b"%s%s%s 1 4 1", "list of files"),
        ("spline.tfm", b"FixedParameters: 4 4 4", b"FixedParameters: 900 900 900", "fewer parameters"),
    ],
)
def test_a_header_that_would_harm_itk_never_reaches_it(tmp_path, name, right, wrong, reason):
    sample = itk_samples(tmp_path)[name]
    sample.path.write_bytes(sample.path.read_bytes().replace(right, wrong))
    with pytest.raises(InputError, match=reason):
        sample.read(sample.path)


def test_a_run_that_overflows_its_rle_frame_is_refused_and_a_lack_of_memory_is_not(tmp_path):
    dataset = make_slice(0, np.zeros((6, 8), np.int16))
    dataset.compress(RLELossless)
    with patch("isowarp.io.dicom.pixels.iter_pixels", side_effect=MemoryError), pytest.raises(MemoryError):
        read_image(save(tmp_path, [dataset])[0])
    dataset.Rows = 1
    with pytest.raises(InputError, match="cannot be decoded"):
        read_image(save(tmp_path, [dataset])[0])
