"""Files past each limit, for limits.py. Large ones are sparse, or only claim their size."""

import gzip
import io
import os
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from PIL import Image as Picture

from benchmarks.limits import Attempt, Case
from isowarp.api.atlas_folders import list_cases
from isowarp.api.xray_reading import read_xrays
from isowarp.geometry import Grid, Image
from isowarp.geometry.labels import MOST_LABELS, present_labels
from isowarp.io import itk, limits, read_image, rt
from isowarp.io.calibrations import read_calibration
from isowarp.io.dicom.projections import MOST_PIXELS
from isowarp.io.landmarks import read_landmarks
from isowarp.io.models import CARD_FILE, read_card
from isowarp.io.rt.objects import item
from isowarp.io.rt.structure_reading import MAX_STRUCTURES
from isowarp.io.traces import MOST_COORDINATES, read_trace
from isowarp.settings.segmentation import MOST_ATLASES
from isowarp.settings.xray import MOST_VIEWS
from tests.support.dicom_images import make_slice, save
from tests.support.xrays import write_rt_image

Reader = Callable[[Path], object]
Preparing = Callable[[Path], Attempt]


def file_of(name: str, content: Callable[[], bytes], read: Reader = read_image, size: int = 0) -> Preparing:
    def prepare(folder: Path) -> Attempt:
        (folder / name).write_bytes(content())
        if size:
            os.truncate(folder / name, size)
        return partial(read, folder / name)

    return prepare


def dicom(**values: Any) -> bytes:
    make_slice(0, **values).save_as(written := io.BytesIO(), enforce_file_format=True)
    return written.getvalue()


def deflated_zeros(mebibytes: int) -> bytes:
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    return (deflater.compress(bytes(2**20)) + deflater.flush(zlib.Z_FULL_FLUSH)) * mebibytes


def deflated_dicom() -> bytes:
    dataset = make_slice(0)
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(written := io.BytesIO(), enforce_file_format=True)
    content = written.getvalue()
    return content[: 144 + int.from_bytes(content[140:144], "little")] + deflated_zeros(8 * 1024)


def archive(names: Iterable[str], content: bytes = b"", claimed_bytes: int = 0) -> bytes:
    with zipfile.ZipFile(written := io.BytesIO(), "w") as opened:
        for name in names:
            opened.writestr(name, content)
            opened.filelist[-1].file_size = claimed_bytes or len(content)
    return written.getvalue()


def nested_archives(depth: int) -> bytes:
    return archive(["a.zip"], nested_archives(depth - 1)) if depth else b""


def many_files(folder: Path) -> Attempt:
    for number in range(limits.MAX_FILES + 1):
        os.mknod(folder / str(number))
    return partial(read_image, folder)


def huge_nifti(folder: Path) -> Attempt:
    itk.write_image(Image(np.zeros((2, 2, 2), np.float32), Grid((2, 2, 2))), folder / "a.nii")
    header = bytearray((folder / "a.nii").read_bytes())
    struct.pack_into("<3h", header, 42, 1024, 1024, 1025)
    return file_of("a.nii.gz", lambda: gzip.compress(header))(folder)


def meta_image(side: int) -> bytes:
    return b"NDims = 3\nDimSize = %d %d %d\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n" % ((side,) * 3)


def many_structures(folder: Path) -> Attempt:
    dataset = make_slice(0, SOPClassUID=pydicom.uid.RTStructureSetStorage, Modality="RTSTRUCT")
    dataset.StructureSetROISequence = [item(ROINumber=number) for number in range(MAX_STRUCTURES + 1)]
    return partial(rt.read_structures, save(folder, [dataset])[0])


def huge_picture(folder: Path) -> Attempt:
    Picture.new("1", (8193, MOST_PIXELS // 8192)).save(folder / "a.png")
    return partial(read_xrays, folder / "a.png", cameras=np.eye(3, 4))


def many_atlases(folder: Path) -> Attempt:
    for part in ("images", "labels"):
        (folder / part).mkdir()
    for number in range(MOST_ATLASES + 1):
        (folder / "images" / f"{number}.nii").touch()
    return partial(list_cases, folder)


def text(content: str, count: int, read: Reader, heading: str = "") -> Preparing:
    return file_of("table", lambda: (heading + content * count).encode(), read)


def zipped(*arguments: Any) -> Preparing:
    return file_of("a.zip", partial(archive, *arguments))


CASES: dict[str, Case] = {
    "files in a folder": ("100,000 files", many_files),
    "files in a zip": ("100,000 files", zipped(map(str, range(limits.MAX_FILES + 1)))),
    "a zip's list of files": ("32 MiB", zipped(f"{number:060000}" for number in range(600))),
    "bytes in a zip": ("32 GiB", zipped("abcde", b"", 7 * limits.GIB)),
    "bytes in a zip's entry": ("8 GiB", zipped("a", b"", limits.MAX_FILE_BYTES + 1)),
    "zips within zips": ("3 deep", file_of("a.zip", partial(nested_archives, limits.MAX_ARCHIVE_DEPTH + 1))),
    "folders in a zip": ("64 folders", zipped(["a/" * limits.MAX_FOLDER_DEPTH + "a"])),
    "bytes in a file": ("8 GiB", file_of("a.dcm", dicom, size=limits.MAX_FILE_BYTES + 1)),
    "a deflated DICOM file, by 8 GiB of zeros": ("512 MiB", file_of("a.dcm", deflated_dicom)),
    "voxels in DICOM": ("voxels", file_of("a.dcm", partial(dicom, Rows=65535, Columns=65535))),
    "frames in DICOM": ("100,000", file_of("a.dcm", partial(dicom, NumberOfFrames=limits.MAX_FRAMES + 1))),
    "voxels in NIfTI": ("voxels", huge_nifti),
    "voxels in MetaImage": ("voxels", file_of("a.mha", partial(meta_image, 1025))),
    "voxels that the file cannot hold": ("truncated", file_of("a.mha", partial(meta_image, 1000))),
    "structures in a file": ("5,000", many_structures),
    "labels in a map": ("1,000", lambda _: partial(present_labels, np.arange(MOST_LABELS + 2, dtype=np.float32))),
    "pixels in an X-ray": ("pixels", huge_picture),
    "X-rays": ("16", lambda folder: partial(read_xrays, [write_rt_image(folder / "a")] * (MOST_VIEWS + 1))),
    "atlases in a folder": ("500", many_atlases),
    "bytes of landmarks": ("20 MB", file_of("a.csv", bytes, read_landmarks, limits.GIB)),
    "lines of landmarks": ("50,000 lines", text("1\n", 9_000_000, read_landmarks)),
    "a table's line": ("10,000 characters", text("1,", 9_000_000, read_landmarks)),
    "bytes of a trace": ("20 MB", file_of("a.csv", bytes, read_trace, limits.GIB)),
    "lines of a trace": ("1,000,000 lines", text("1,2\n", 4_000_000, read_trace, "time,x\n")),
    "a trace's coordinates": ("12", text("".join(f",x{n}" for n in range(MOST_COORDINATES + 1)), 1, read_trace, "t")),
    "bytes of settings": ("1 MB", file_of("a.json", bytes, read_calibration, limits.GIB)),
    "nesting in a JSON file": ("32 deep", text("[", 900_000, read_calibration)),
    "a model's card": ("20 MB", file_of(CARD_FILE, bytes, lambda path: read_card(path.parent), limits.GIB)),
}
