import json
import logging
import os
from pathlib import Path

import numpy as np
import pydicom
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.dataset import Dataset

from isowarp.errors import InputError
from isowarp.io import limits, read_image
from isowarp.io.dicom import Header, NotDicomError, open_dataset, read_header, scan_files
from tests.support.dicom_images import make_slice, save

RAMP = np.arange(48, dtype=np.int16).reshape(6, 8)
CHARSET_SAMPLES = sorted((Path(pydicom.__file__).parent / "data" / "charset_files").glob("chr*.dcm"))


def encoded(folder, syntax):
    dataset = make_slice(0, RAMP)
    if syntax.is_compressed:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax
    return save(folder, [dataset])[0]


@pytest.mark.parametrize("implicit", [True, False])
def test_a_file_without_preamble_meta_header_or_extension_is_read(tmp_path, implicit):
    dataset = make_slice(0, RAMP)
    del dataset.file_meta
    dataset.save_as(tmp_path / "IM1", implicit_vr=implicit, little_endian=True)
    assert b"DICM" not in (tmp_path / "IM1").read_bytes()
    np.testing.assert_array_equal(read_image(tmp_path / "IM1").voxels[0], RAMP)


def test_a_big_endian_file_is_read(tmp_path):
    dataset = make_slice(0, RAMP.astype(">i2"))
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
    np.testing.assert_array_equal(read_image(save(tmp_path, [dataset])[0]).voxels[0], RAMP)


@pytest.mark.parametrize(
    "syntax",
    [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian],
    ids=lambda syntax: syntax.keyword,
)
def test_an_image_cut_at_any_byte_is_called_truncated_from_its_header_alone(tmp_path, syntax):
    path = encoded(tmp_path, syntax)
    np.testing.assert_array_equal(read_image(path).voxels[0], RAMP)
    size = path.stat().st_size - syntax.is_deflated  # a deflated stream may end in a padding byte
    for length in range(size - 1, 0, -1):
        os.truncate(path, length)
        with pytest.raises(InputError, match="truncated"):
            read_header(path)


@pytest.mark.parametrize("undefined_length", [True, False])
def test_a_structure_set_cut_inside_a_sequence_is_called_truncated(tmp_path, undefined_length):
    dataset, item = make_slice(0, SOPClassUID=uid.RTStructureSetStorage), Dataset()
    del dataset.PixelData
    item.ContourData = list(range(90))
    dataset.ROIContourSequence = [item]
    dataset["ROIContourSequence"].is_undefined_length = undefined_length
    (path,) = save(tmp_path, [dataset])
    assert read_header(path).kind == "structures"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        open_dataset(path)


def test_too_few_pixels_for_the_rows_and_columns_are_refused(tmp_path):
    with pytest.raises(InputError, match="less pixel data"):
        read_header(save(tmp_path, [make_slice(0, Rows=7)])[0])


def test_a_header_that_claims_too_many_voxels_is_refused(tmp_path):
    with pytest.raises(InputError, match="limit"):
        read_header(save(tmp_path, [make_slice(0, Rows=65535, Columns=65535)])[0])


def test_a_deflated_file_may_not_inflate_past_the_limit(tmp_path, monkeypatch):
    dataset = make_slice(0, np.zeros((512, 512), np.int16))
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    monkeypatch.setattr(limits, "MAX_INFLATED_BYTES", 100_000)
    with pytest.raises(InputError, match="limit"):
        read_header(save(tmp_path, [dataset])[0])


@pytest.mark.parametrize(
    "content", [b"", b"notes\n", b"\x89PNG\r\n" + bytes(200), bytes(4096), b"\0\0\0\1Bud1" + bytes(200)], ids=range(5)
)
def test_other_files_are_told_from_damaged_dicom(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(NotDicomError):
        open_dataset(tmp_path / "file")


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(changes=st.dictionaries(st.integers(132, 700), st.integers(0, 255), min_size=1, max_size=4))
@pytest.mark.filterwarnings("ignore")
def test_corrupt_bytes_give_an_image_or_an_input_error(tmp_path, changes):
    path = encoded(tmp_path, uid.ExplicitVRLittleEndian)
    content = bytearray(path.read_bytes())
    for place, byte in changes.items():
        content[place % len(content)] = byte
    path.write_bytes(content)
    contents = scan_files([path])
    assert len(contents.volumes) + len(contents.objects) + len(contents.set_aside) == 1
    try:
        assert read_image(path).voxels.size <= RAMP.size
    except InputError:
        return


def test_a_header_survives_json_and_a_move(tmp_path):
    header = read_header(save(tmp_path, [make_slice(3, EchoTime=4.5, AcquisitionTime="101500.25")])[0])
    restored = Header.from_record(json.loads(json.dumps(header.to_record())))
    assert restored == header
    assert restored.at("elsewhere").path == Path("elsewhere")
    assert "Phantom" not in repr(header.provenance)


@pytest.mark.parametrize("path", CHARSET_SAMPLES, ids=lambda path: path.stem)
def test_names_are_decoded_in_every_character_set(tmp_path, path):
    sample = pydicom.dcmread(path)
    dataset = make_slice(0, SpecificCharacterSet=sample.get("SpecificCharacterSet", ""))
    dataset.PatientName = sample.get("PatientName", "")
    assert read_header(save(tmp_path, [dataset])[0]).provenance.patient_name == str(sample.get("PatientName", ""))


def test_invalid_identifiers_are_kept_and_never_logged(tmp_path, caplog, recwarn):
    (path,) = save(tmp_path, [make_slice(0, StudyInstanceUID="1.2.777777", PatientID="")])
    path.write_bytes(path.read_bytes().replace(b"1.2.777777", b"deadbeef.0"))
    with caplog.at_level(logging.INFO):
        provenance = read_header(path).provenance
    assert (provenance.study_uid, provenance.patient_id) == ("deadbeef.0", "")
    assert "deadbeef" not in caplog.text
    assert not recwarn


@pytest.mark.parametrize(
    ("attributes", "modality"),
    [
        ({"ManufacturerModelName": "OBI Cone-beam CT"}, "CBCT"),
        ({"ManufacturerModelName": "XVI"}, "CBCT"),
        ({"SeriesDescription": "kV CBCT pelvis"}, "CBCT"),
        ({"ManufacturerModelName": "Mobile CT", "SeriesDescription": "Pelvis"}, "CT"),
    ],
)
def test_cone_beam_is_told_from_ct(tmp_path, attributes, modality):
    assert read_header(save(tmp_path, [make_slice(0, **attributes)])[0]).modality == modality
