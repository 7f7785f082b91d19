"""The way from a request's rows to the library's X-rays."""

from collections.abc import Sequence
from dataclasses import replace

from isowarp.geometry.projection import Camera, Radiograph
from isowarp.io.placing import Placement
from isowarp.io.rt import Series, read_plan
from isowarp.io.xrays import read_radiographs
from isowarp_platform import storage
from isowarp_platform.patients.volumes import named_as
from isowarp_platform.radiotherapy.loading import checked_path
from isowarp_platform.xrays.models import Location, View


def load_xrays(location: Location, views: Sequence[View], ct: Series) -> list[Radiograph]:
    """All under the CT's spelling of the patient's name: staging settled whose they are."""
    ours, plan = ct.provenance, read_plan(checked_path(location.plan)) if location.plan else None
    if plan and ours:
        plan = replace(plan, provenance=named_as(ours, plan.provenance))
    isocentre = tuple(location.isocentre_mm) if location.isocentre_mm is not None else None
    hashes = [view.xray.sha256 for view in views]
    paths = [storage.intact(storage.original_path(location.patient.department_id, sha256), sha256) for sha256 in hashes]
    cameras = [Camera(view.camera) for view in views if view.camera] or None
    xrays = read_radiographs(paths, Placement(ct, plan, isocentre, location.patient_position), cameras, location.stated)
    return [replace(x, provenance=named_as(ours, x.provenance)) if ours and x.provenance else x for x in xrays]
