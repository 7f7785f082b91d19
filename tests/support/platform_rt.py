"""A patient with two scans 6 mm apart, and the structures, doses, plans and REGs that belong to them."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydicom import uid

from isowarp.geometry import Grid, Image, LinearTransform
from isowarp.geometry.dose import Dose, PlanPart
from isowarp.geometry.tracing import trace
from isowarp.io import read_image, rt
from isowarp.io.dicom import new_dataset, new_uid, read_header, save_dataset
from isowarp.io.rt.objects import item, reference
from isowarp_platform.patients.models import Volume
from isowarp_platform.radiotherapy.models import RtObject, Structure
from isowarp_platform.registrations.models import Registration
from tests.support.platform import run_queued_jobs
from tests.support.platform_data import write_scan

GRID = Grid((20, 32, 32), (3, 3, 3), origin=(-46.5, -46.5, -28.5))
SHIFT_MM = np.array([6.0, -3.0, 3.0])
"""The anatomy lies this much further along in the moving scan."""
FIXED_TO_MOVING = LinearTransform(np.block([[np.eye(3), SHIFT_MM[:, None]], [np.zeros(3), 1]]))
BALL_MM = 13.0
UNMARKED = rt.Review("accepted")


def ramp_gy(points_mm):
    return 30 + 0.4 * points_mm[..., 0] + 0.1 * points_mm[..., 1]


@dataclass(frozen=True)
class Scan:
    folder: Path
    image: Image
    centre_mm: np.ndarray

    @classmethod
    def write(cls, folder, centre_mm=(0, 0, 0), frame="", **details):
        offsets = GRID.points() - centre_mm
        body = np.linalg.norm(offsets / (36, 30, 22), axis=-1) < 1
        voxels = np.where(body, 300 * np.cos(offsets / (7, 9, 5)).prod(axis=-1), -1000)
        grid = replace(GRID, frame_of_reference=frame or new_uid())
        write_scan(folder, Image(voxels, grid, "CT"), series_description=folder.name, **details)
        return cls(folder, read_image(folder), np.array(centre_mm))

    @property
    def volume(self):
        return Volume.objects.exclude(state="superseded").get(series__uid=self.image.provenance.series_uid)

    def _path(self):
        return self.folder.with_name(f"{new_uid()}.dcm")

    def structures(self, writer=rt.write_structures):
        """A ball around the centre, and a smaller core in it."""
        distances, path = np.linalg.norm(GRID.points() - self.centre_mm, axis=-1), self._path()
        radii = {"Ball": BALL_MM, "Core": 7.0}
        drawn = [trace(name, np.clip(0.5 + (mm - distances) / 3, 0, 1), GRID) for name, mm in radii.items()]
        writer(drawn, self.image, path, review=UNMARKED)
        return path

    def dose(self, plan=None, scale=1.0, box=np.s_[:, :, :], **part):
        grid, path = self.image.grid.cropped(box), self._path()
        parts = (PlanPart(read_header(plan).sop_instance_uid if plan else new_uid(), **part),)
        dose = Dose(Image(scale * ramp_gy(grid.points()), grid), parts=parts)
        rt.write_dose(dose, self.image, path, review=UNMARKED)
        return path

    def plan(self, structures, fractions=5):
        dataset, path = new_dataset(uid.RTPlanStorage, "RTPLAN", self.image.provenance), self._path()
        dataset.RTPlanLabel = "Course"
        dataset.FractionGroupSequence = [item(FractionGroupNumber=1, NumberOfFractionsPlanned=fractions)]
        drawn = reference(uid.RTStructureSetStorage, read_header(structures).sop_instance_uid)
        dataset.ReferencedStructureSetSequence = [drawn]
        save_dataset(dataset, path)
        return path

    def reg(self, moving, transform=FIXED_TO_MOVING, review=UNMARKED):
        path = self._path()
        rt.write_registration(transform, self.image, moving.image, path, review=review)
        return path

    def structure(self, name="Ball"):
        return Structure.objects.get(structure_set__volumes=self.volume, name=name)


def two_scans(folder, frame=""):
    return Scan.write(folder / "fixed", frame=frame), Scan.write(folder / "moving", SHIFT_MM, frame)


def staged(path):
    """The row of an uploaded file."""
    return RtObject.objects.get(instance__uid=read_header(path).sop_instance_uid, instance__replaced=False)


def registered(site, fixed, moving, *files, transform=FIXED_TO_MOVING, second_opinions=False):
    """Upload both scans, their structures and a REG, and return that as a measured registration."""
    reg = fixed.reg(moving, transform)
    site.upload(fixed.folder, moving.folder, fixed.structures(), moving.structures(), reg, *files)
    return finished(Registration.objects.get(imported_from=staged(reg)), second_opinions)


def finished(request, second_opinions=False):
    run_queued_jobs(second_opinions=second_opinions)
    request = type(request).objects.get(id=request.id)
    assert request.job.state == "succeeded", request.job.message
    return request
