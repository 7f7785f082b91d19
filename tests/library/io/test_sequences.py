import struct
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from isowarp import Cine, InputError, read_cine, read_phases
from isowarp.io.itk import write_frames
from tests.support.cine import GRID, write_dicom_cine

SMALL = Cine(np.arange(5 * 48).reshape(5, 1, 6, 8), replace(GRID, shape=(1, 6, 8)), [0, 0.2, 0.45, 0.6, 1.5], "MR")


def nifti(folder, step=0.2, units=10, frames=SMALL.frames):
    write_frames(frames, SMALL.grid, 1, path := folder / "cine.nii")
    data = bytearray(path.read_bytes())
    struct.pack_into("<f", data, 92, step)
    data[123] = units
    path.write_bytes(data)
    return path


@pytest.mark.parametrize(("step", "units"), [(0.2, 2 | 8), (200, 2 | 16), (2e5, 2 | 24), (0.2, 0)])
def test_a_4d_file_gives_its_times_in_seconds(tmp_path, step, units):
    found = read_cine(nifti(tmp_path, step, units))
    assert found.times_s == pytest.approx(0.2 * np.arange(5))
    assert np.array_equal(found.frames, SMALL.frames)
    assert found.grid.matches(SMALL.grid)


def test_itk_places_a_written_frame_where_the_grid_does(tmp_path):
    image = sitk.ReadImage(nifti(tmp_path))
    assert image.TransformIndexToPhysicalPoint((7, 2, 0, 3)) == pytest.approx((*SMALL.grid.to_patient((0, 2, 7)), 0.6))


@pytest.mark.parametrize(("step", "units"), [(0, 10), (1, 0), (200, 2), (np.nan, 10)])
def test_a_4d_file_without_times_needs_them_given(tmp_path, step, units):
    with pytest.raises(InputError, match="does not say when"):
        read_cine(nifti(tmp_path, step, units))
    assert read_cine(nifti(tmp_path, step, units), frame_ms=250).times_s[-1] == 1


@pytest.mark.parametrize(("count", "words"), [(1, "one volume"), (3, "at least 4 frames, and there are 3")])
def test_too_few_frames_are_refused(tmp_path, count, words):
    with pytest.raises(InputError, match=words):
        read_cine(nifti(tmp_path, frames=SMALL.frames[:count]))


def test_a_dicom_cine_keeps_its_uneven_times(tmp_path):
    write_dicom_cine(SMALL, tmp_path)
    found = read_cine(tmp_path)
    assert found.times_s == pytest.approx(SMALL.times_s)
    assert np.array_equal(found.frames, SMALL.frames)
    assert found.grid.matches(SMALL.grid)
    write_dicom_cine(SMALL.part(slice(4)), tmp_path)
    with pytest.raises(InputError, match="Choose one sequence"):
        read_cine(tmp_path)
    assert {len(read_cine(tmp_path, number)) for number in (1, 2)} == {4, 5}


def test_a_dicom_cine_without_times_is_refused(tmp_path):
    write_dicom_cine(SMALL, tmp_path, timed=False)
    with pytest.raises(InputError, match="a time of its own"):
        read_cine(tmp_path)
    assert np.array_equal(read_cine(tmp_path, frame_ms=100).frames, SMALL.frames)


@pytest.mark.parametrize("moves", [{2: (5, 0, 0)}, {2: (0, 9, 0)}, {k: (5 * k, 0, 0) for k in range(5)}])
def test_mixed_slice_positions_are_refused(tmp_path, moves):
    files = write_dicom_cine(SMALL, tmp_path)
    for index, move_mm in moves.items():
        dataset = pydicom.dcmread(files[index][0])
        dataset.ImagePositionPatient = np.add(dataset.ImagePositionPatient, move_mm).tolist()
        dataset.save_as(files[index][0])
    with pytest.raises(InputError, match="mixed slice positions"):
        read_cine(tmp_path)


def test_a_4dct_with_a_series_for_each_phase_is_read_in_order(vendor_set):
    phases = read_phases(vendor_set("popi-4dct"))
    assert phases.percents == tuple(range(0, 100, 10))
    assert [image.provenance.series_description for image in phases.images[:2]] == ["0.0%", "10.0%"]


@pytest.mark.parametrize("frame_ms", [None, 300])
def test_trigger_times_that_start_again_at_each_beat_never_shuffle_the_frames(tmp_path, frame_ms):
    for (path,), time_s in zip(write_dicom_cine(SMALL, tmp_path), SMALL.times_s, strict=True):
        dataset = pydicom.dcmread(path)
        dataset.TriggerTime = round(1000 * time_s) % 520
        dataset.save_as(path)
    with pytest.raises(InputError, match="several heartbeats"):
        read_cine(tmp_path, frame_ms=frame_ms)
