"""A simulated sagittal cine through the phantom's tumour, with its true motion, and ways to write it as DICOM."""

from functools import cache

import numpy as np
import pydicom
from scipy import ndimage

from isowarp import phantoms
from isowarp.geometry import Grid, Image, Provenance
from isowarp.geometry.cine import Cine
from isowarp.io.dicom import new_uid, write_series
from isowarp.settings.motion import Tracking

GRID = Grid((1, 128, 128), (5, 3, 3), (-76, -190.5, 190.5), [(-1, 0, 0), (0, 0, -1), (0, 1, 0)])
SETTINGS = Tracking(startup_s=12, components=3)
"""Three components, like a marker's three coordinates, so that cines and traces share their compiled programs."""
STEP_S = 0.25
TINY_NETWORK = (32, (4, 4, 4, 4), 1, 3, 1, 4)


def depth_mm(time_s):
    return 20 * np.sin(np.pi * np.asarray(time_s) / 3.7) ** 4


@cache
def _at_rest():
    scan = phantoms.scan(GRID, modality="MR", noise=0)
    return scan.image.voxels[0], (scan.labels.voxels[0] == phantoms.Organ.TUMOUR).astype(np.float32)


def _moved(plane, time_s, shift_mm):
    at_rest = phantoms.Breathing(float(depth_mm(time_s))).to_rest(GRID.points()[0] - shift_mm)
    return ndimage.map_coordinates(plane, np.moveaxis(GRID.to_index(at_rest), -1, 0)[1:], order=1)[None]


def frame(time_s, shift_mm=(0, 0, 0)):
    noise = np.random.default_rng(round(1000 * time_s)).normal(0, 6, GRID.shape)
    return np.rint(np.abs(_moved(_at_rest()[0], time_s, shift_mm) + noise)).astype(np.float32)


def tumour(time_s, shift_mm=(0, 0, 0)):
    return Image(_moved(_at_rest()[1], time_s, shift_mm) > 0.5, GRID)


def tumour_centre_mm(time_s, shift_mm=(0, 0, 0)):
    return GRID.to_patient(ndimage.center_of_mass(_moved(_at_rest()[1], time_s, shift_mm)))


@cache
def breathing(frames=72):
    times_s = STEP_S * np.arange(frames)
    return Cine(np.array([frame(time_s) for time_s in times_s]), GRID, times_s, "MR")


def write_dicom_cine(cine, folder, *, patient_id="CINE-1", timed=True):
    """One classic MR series, whose frames differ only in their acquisition time. Returns the files of each frame."""
    source = Provenance(
        patient_id, "Phantom^Cine", new_uid(), "", series_description="Cine", frame_of_reference=new_uid()
    )
    series_uid, written = new_uid(), []
    for index, time_s in enumerate(cine.times_s):
        written.append(write_series(cine.image(index), folder, source))
        for path in written[-1]:
            dataset = pydicom.dcmread(path)
            dataset.SeriesInstanceUID, dataset.InstanceNumber = series_uid, index + 1
            if timed:
                dataset.AcquisitionTime = f"10{int(time_s // 60):02}{time_s % 60:06.3f}"
            dataset.save_as(path)
    return written
