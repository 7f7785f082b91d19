"""Simulated X-rays of the phantom, and DICOM files of them. Headers are written here by hand, not by the library."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
from pydicom import uid

from isowarp import phantoms
from isowarp.geometry import Grid, Image, Provenance
from isowarp.geometry.couch import Setup
from isowarp.geometry.poses import from_six
from isowarp.geometry.projection import gantry_camera
from isowarp.io import read_image
from isowarp.io.dicom import new_dataset, new_uid, save_dataset, write_series
from isowarp.io.rt.objects import item
from isowarp.xray.simulation import Acquisition, simulate

SOMEONE = Provenance("XR-1", "Phantom^Xray", "1.2.826.0.1.3680043.8.498.77", "")
SHAPE, PIXEL_MM = (192, 256), 1.552
ISOCENTRE_MM = (5.0, 25.0, -10.0)
OFFSET = (6.0, -4.0, 9.0, 2.0, -1.5, 2.5)
TRUE = from_six(OFFSET, ISOCENTRE_MM)
NOISE = np.random.default_rng(0).integers(100, 200, (48, 64))


@cache
def phantom():
    return phantoms.scan(phantoms.torso_grid((64, 80, 80)), noise=0).image


@cache
def simulated(gantry_degrees):
    """Raw counts from a linac's imager, with the phantom displaced by `TRUE`."""
    setup = Setup(ISOCENTRE_MM, "HFS")
    camera = gantry_camera(gantry_degrees, SHAPE, PIXEL_MM).after(setup.patient_to_room)
    return replace(simulate(phantom(), camera, SHAPE, TRUE, Acquisition(photons=8000), gantry_degrees), setup=setup)


def stand_in_ct(frame="1.2.3", position=""):
    """Enough of a CT to place X-rays by."""
    source = replace(SOMEONE, frame_of_reference=frame, patient_position=position)
    return Image(
        np.zeros((2, 2, 2)), Grid((2, 2, 2), origin=(9.5, 19.5, 29.5), frame_of_reference=frame), "CT", None, source
    )


def write_xray(path, modality, sop_class, pixels, source, values):
    """A value of None leaves that attribute out."""
    dataset = new_dataset(sop_class, modality, source)
    stored = np.round((pixels - pixels.min()) * (60000 / np.ptp(pixels))).astype("<u2")
    dataset.Rows, dataset.Columns = stored.shape
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation, dataset.PixelRepresentation = 1, "MONOCHROME2", 0
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit, dataset.PixelData = 16, 16, 15, stored.tobytes()
    for keyword, value in values.items():
        if value is not None:
            setattr(dataset, keyword, value)
    save_dataset(dataset, path)
    return path


def write_rt_image(path, pixels=NOISE, source=SOMEONE, **values):
    rows, columns = pixels.shape
    usual = {
        **dict.fromkeys(("GantryPitchAngle", "TableTopEccentricAngle", "TableTopPitchAngle", "TableTopRollAngle"), 0),
        "RTImagePlane": "NORMAL",
        "GantryAngle": 0,
        "RadiationMachineSAD": 1000,
        "RTImageSID": 1500,
        "ImagePlanePixelSpacing": [PIXEL_MM, PIXEL_MM],
        "RTImagePosition": [round((1 - columns) / 2 * PIXEL_MM, 4), round((rows - 1) / 2 * PIXEL_MM, 4)],
        "XRayImageReceptorAngle": 0,
        "XRayImageReceptorTranslation": [0, 0, -500],
        "PatientSupportAngle": 0,
        "PatientPosition": "HFS",
        "IsocenterPosition": [0, 0, 0],
        "FrameOfReferenceUID": "1.2.3",
    }
    return write_xray(path, "RTIMAGE", uid.RTImageStorage, pixels, source, usual | values)


def write_c_arm(path, modality="XA", **values):
    usual = {"DistanceSourceToDetector": 1200, "DistanceSourceToPatient": 800, "ImagerPixelSpacing": [2, 1]}
    usual |= {"DetectorPrimaryAngle": 0, "DetectorSecondaryAngle": 0}
    frontal = {"PositionerPrimaryAngle": 0, "PositionerSecondaryAngle": 0, "PatientOrientation": ["L", "F"]}
    angles = {} if "ViewPosition" in values else frontal
    sop_class = uid.XRayAngiographicImageStorage if modality == "XA" else uid.DigitalXRayImageStorageForPresentation
    return write_xray(path, modality, sop_class, NOISE, SOMEONE, usual | angles | values)


def write_plan(path, frame, isocentres, position="HFS", couch_degrees=0, source=SOMEONE):
    dataset = new_dataset(uid.RTPlanStorage, "RTPLAN", source)
    dataset.FrameOfReferenceUID, dataset.RTPlanLabel = frame, "Spine"
    dataset.PatientSetupSequence = [item(PatientSetupNumber=1, PatientPosition=position)]
    dataset.BeamSequence = [
        item(BeamNumber=n, ControlPointSequence=[item(IsocenterPosition=list(at), PatientSupportAngle=couch_degrees)])
        for n, at in enumerate(isocentres, start=1)
    ]
    save_dataset(dataset, path)
    return path


def write_fraction(folder):
    """The phantom's CT and plan, and two RT Images in a frame of their own whose origin is the isocentre."""
    write_series(phantom(), folder / "ct", SOMEONE)
    ct, frame = read_image(folder / "ct"), new_uid()
    plan = write_plan(folder / "ct" / "plan.dcm", ct.grid.frame_of_reference, [ISOCENTRE_MM])
    xrays = [
        write_rt_image(folder / f"{angle}.dcm", simulated(angle).pixels, GantryAngle=angle, FrameOfReferenceUID=frame)
        for angle in (0, 90)
    ]
    return SimpleNamespace(folder=folder, ct=ct, plan=plan, xrays=xrays, frame=frame)
