"""What the demo loads but leaves for its user to run: X-rays, a 4DCT, a cine and an atlas library."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
from django.utils import timezone
from scipy import ndimage

from isowarp import phantoms
from isowarp.geometry import Grid, Image, Provenance
from isowarp.geometry.cine import Seconds
from isowarp.geometry.couch import Setup
from isowarp.geometry.poses import from_six
from isowarp.geometry.projection import gantry_camera
from isowarp.io import dicom, rt
from isowarp.phantoms import Organ
from isowarp.xray.simulation import Acquisition, simulate
from isowarp_cli import demo_courses
from isowarp_cli.importing import import_files
from isowarp_platform import storage
from isowarp_platform.accounts.models import Department
from isowarp_platform.atlases import services as atlases
from isowarp_platform.atlases.models import Library
from isowarp_platform.patients.models import Patient, Volume, VolumeState

PATIENT_ID, NAME = "PHANTOM-3", "Phantom^Motion and X-rays"
LIBRARY = "Simulated thorax"
PHASE_DEPTHS_MM = (0, 9, 18, 9)
CINE_GRID = Grid((1, 128, 128), (5, 3, 3), (-76, -190.5, 190.5), [(-1, 0, 0), (0, 0, -1), (0, 1, 0)])
FRAME_S, BREATH_S = 0.4, 3.7
DETECTOR, PIXEL_MM = (192, 256), 1.552
ISOCENTRE_MM = (5.0, 25.0, -10.0)
OFFSET = (6.0, -4.0, 9.0, 2.0, -1.5, 2.5)
"""The patient's on the couch, which the X-rays show: LPS mm, and then degrees."""


def load_patient(department: Department, grid: Grid, cine_s: float) -> None:
    if Patient.objects.filter(department=department, dicom_id=PATIENT_ID).exists():
        return
    print(f"Loading {PATIENT_ID}: a 4DCT, a cine and two X-rays, for you to run.", flush=True)
    today = timezone.localdate().strftime("%Y%m%d")

    def study(description: str) -> Provenance:
        new = Provenance(PATIENT_ID, NAME, dicom.new_uid(), "", study_date=today, study_description=description)
        return replace(new, frame_of_reference=dicom.new_uid(), patient_position="HFS")

    with tempfile.TemporaryDirectory(dir=storage.folder()) as root:
        at_rest = _write_phases(Path(root, "4dct"), grid, planning := study("Simulated 4DCT and X-rays"))
        _write_cine(Path(root, "cine"), np.arange(0, cine_s, FRAME_S), study("Simulated cine"))
        _write_xrays(Path(root), at_rest, planning)
        import_files([Path(root)], department)


def load_library(department: Department, patient_id: str) -> None:
    """That patient's contoured scans are its atlases."""
    if not Library.objects.filter(department=department, name=LIBRARY).exists():
        library = atlases.create_library(user=None, department=department, name=LIBRARY)
        volumes = Volume.objects.filter(patient__department=department, patient__dicom_id=patient_id)
        for volume in volumes.filter(state=VolumeState.READY).order_by("created_at")[:2]:
            atlases.add_patient(user=None, library=library, volume=volume, structures=demo_courses.drawn_on(volume))


def _write_phases(folder: Path, grid: Grid, source: Provenance) -> Image:
    scans = {mm: phantoms.scan(grid, phantoms.Breathing(mm), seed=mm) for mm in set(PHASE_DEPTHS_MM)}
    for phase, mm in enumerate(PHASE_DEPTHS_MM):
        words = f"Gated {100 * phase // len(PHASE_DEPTHS_MM)}% (simulated)"
        series = replace(source, series_number=str(phase + 1), series_description=words)
        paths = dicom.write_series(scans[mm].image, folder, series)
        if not phase:
            _draw_tumour(paths, scans[mm].labels)
    return scans[0].image


def _write_cine(folder: Path, times_s: Seconds, source: Provenance) -> None:
    """A sagittal plane through the tumour. Its tissue moves only within it, so one scan serves every frame."""
    at_rest, series_uid = phantoms.scan(CINE_GRID, modality="MR", noise=0), dicom.new_uid()
    points, random = CINE_GRID.points()[0], np.random.default_rng(0)
    for index, time_s in enumerate(times_s):
        came_from = CINE_GRID.to_index(phantoms.Breathing(20 * np.sin(np.pi * time_s / BREATH_S) ** 4).to_rest(points))
        plane = ndimage.map_coordinates(at_rest.image.voxels[0], np.moveaxis(came_from, -1, 0)[1:], order=1)
        frame = Image(np.rint(np.abs(plane + random.normal(0, 6, CINE_GRID.shape))), CINE_GRID, "MR")
        [path] = dicom.write_series(frame, folder, source, description="Sagittal cine (simulated)")
        dataset = pydicom.dcmread(path)
        dataset.SeriesInstanceUID, dataset.InstanceNumber = series_uid, index + 1
        dataset.AcquisitionTime = f"10{int(time_s // 60):02}{time_s % 60:06.3f}"
        dataset.save_as(path)
        if not index:
            _draw_tumour([path], at_rest.labels)


def _draw_tumour(paths: list[Path], labels: Image) -> None:
    series, target = dicom.scan_files(paths).volumes[0], paths[0].with_name("structures.dcm")
    tumour = demo_courses.outline(Organ.TUMOUR, labels)
    rt.write_structures([tumour], series, target, review=demo_courses.UNMARKED, description="Simulated tumour")


def _write_xrays(folder: Path, ct: Image, source: Provenance) -> None:
    """RT Images from a linac's imager, which name their isocentre in the CT's frame of reference."""
    (rows, columns), to_room = DETECTOR, Setup(ISOCENTRE_MM, "HFS").patient_to_room
    for angle in (0, 90):
        camera = gantry_camera(angle, DETECTOR, PIXEL_MM).after(to_room)
        counts = simulate(ct, camera, DETECTOR, from_six(OFFSET, ISOCENTRE_MM), Acquisition(8000, tool=False)).pixels
        dataset = dicom.new_dataset(pydicom.uid.RTImageStorage, "RTIMAGE", source, description="kV (simulated)")
        geometry = {
            "FrameOfReferenceUID": source.frame_of_reference,
            "PatientPosition": "HFS",
            "IsocenterPosition": list(ISOCENTRE_MM),
            "GantryAngle": angle,
            "RadiationMachineSAD": 1000,
            "RTImageSID": 1500,
            "RTImagePlane": "NORMAL",
            "ImagePlanePixelSpacing": [PIXEL_MM, PIXEL_MM],
            "RTImagePosition": [round((1 - columns) / 2 * PIXEL_MM, 4), round((rows - 1) / 2 * PIXEL_MM, 4)],
            "XRayImageReceptorTranslation": [0, 0, -500],
            **dict.fromkeys(("XRayImageReceptorAngle", "PatientSupportAngle", "GantryPitchAngle"), 0),
            **dict.fromkeys(("TableTopEccentricAngle", "TableTopPitchAngle", "TableTopRollAngle"), 0),
        }
        for keyword, value in geometry.items():
            setattr(dataset, keyword, value)
        stored = np.rint(counts * (60_000 / counts.max())).astype(np.uint16)
        dataset.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
        dicom.save_dataset(dataset, folder / f"xray-{angle}.dcm")
