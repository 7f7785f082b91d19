import numpy as np
import pydicom
import pytest

from isowarp.errors import InputError
from isowarp.geometry import Grid, Image
from isowarp.geometry.tracing import trace
from isowarp.io import read_image, rt
from isowarp.io.rt.marking import derived_uid
from isowarp.io.rt.selecting import Selection
from tests.support.platform_data import write_scan


def test_segments_whose_frames_do_not_end_on_a_byte_keep_their_voxels(tmp_path):
    write_scan(tmp_path / "ct", Image(np.zeros((4, 9, 7)), Grid((4, 9, 7), (3, 1, 1)), "CT"))
    image, masks = read_image(tmp_path / "ct"), np.zeros((3, 4, 9, 7), dtype=np.float32)
    masks[0, 1:3, 1:4, 1:4] = masks[1, 2:4, 3:8, 2:6] = 1
    structures = [trace(name, mask, image.grid) for name, mask in zip("ABC", masks, strict=True)]
    rt.write_segmentation(structures, image, source := tmp_path / "seg.dcm")
    for name, others in (("B", "AC"), ("C", "AB")):
        rt.reissue(
            source, tmp_path / f"{name}.dcm", rt.Review("accepted"), key=name, structures=Selection(name, others)
        )
    np.testing.assert_array_equal(pydicom.dcmread(tmp_path / "B.dcm").pixel_array, masks[1, 2:4])
    assert not (tmp_path / "C.dcm").exists()
    with pytest.raises(InputError, match="cannot tell apart"):
        Selection(["x" * 64 + " left"], ["x" * 64 + " right"]).apply(pydicom.dcmread(source))


def test_a_reissued_image_stays_one_series_that_its_structures_name(tmp_path):
    slices = write_scan(tmp_path / "ct")
    image = read_image(tmp_path / "ct")
    rt.write_structures([trace("A", np.ones(image.grid.shape), image.grid)], image, drawn := tmp_path / "drawn.dcm")
    uids = [image.provenance.series_uid, *(one.sop_instance_uid for one in image.provenance.slices)]
    options = {"structures": Selection("A", "B"), "images": {uid: derived_uid(uid) for uid in uids}}
    for path in (*slices, drawn):
        rt.reissue(path, tmp_path / "out" / path.name, rt.Review("unaccepted"), key=path.name, **options)
    copy, structures = read_image(tmp_path / "out"), rt.read_structures(tmp_path / "out" / drawn.name)
    assert structures.series_uids == (copy.provenance.series_uid,) != (uids[0],)
    assert set(structures.image_uids) == {one.sop_instance_uid for one in copy.provenance.slices}
    assert copy.provenance.series_description.startswith("UNACCEPTED")
