"""Staging reads each new RT object once: what it holds, what it names, or why it cannot be used."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from django.db.models import Q, QuerySet

from isowarp.errors import InputError
from isowarp.geometry.rasterising import volume_cc
from isowarp.geometry.structures import hex_colour
from isowarp.io import rt
from isowarp_platform import storage, viewing
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.patients.models import Instance, Patient, Series, Upload
from isowarp_platform.patients.services import printable
from isowarp_platform.radiotherapy import references
from isowarp_platform.radiotherapy.models import RtKind, RtObject, Structure

Reader = Callable[[RtObject, Path], list[Structure]]
"""Fills in the row from its file, puts what the viewer needs in the folder, and returns its structures."""


def touched_patients(upload: Upload) -> QuerySet[Patient]:
    series = Series.objects.filter(Q(changed_by=upload) | Q(id__in=upload.files.values("series_id")))
    return Patient.objects.filter(id__in=series.values("study__patient_id"))


def unread_instances(upload: Upload) -> QuerySet[Instance]:
    theirs = Instance.objects.filter(series__study__patient__in=touched_patients(upload), series__is_image=False)
    return theirs.filter(replaced=False, rt_object=None).select_related("series__study__patient").order_by("created_at")


def interpret(attempt: Attempt, upload: Upload, instance: Instance) -> None:
    series, (kind, read) = instance.series, _READERS[instance.header["kind"]]
    row = RtObject(instance=instance, series=series, patient=series.study.patient, kind=kind)
    folder, structures = attempt.scratch / str(row.id), []
    try:
        structures = read(row, folder)
    except InputError as error:
        row.problem = printable(str(error))
    row.label = printable(row.label or series.description or kind.label)
    with ExitStack() as stack:
        if folder.exists():
            stack.enter_context(storage.moved(folder, row.viewer_folder))
        with attempt.publishing():
            upload.department.lock()
            if not RtObject.objects.filter(instance=instance).exists():
                row.save(force_insert=True)
                Structure.objects.bulk_create(structures)
            if row.problem:
                upload.files.filter(sha256=instance.sha256).update(reason=f"Kept, but not usable. {row.problem}")


def _structures(row: RtObject, folder: Path) -> list[Structure]:
    """Their contours are written once their image is known, because its slices give them their thickness."""
    found = rt.read_structures(row.path)
    row.label, row.facts, row.references = found.label, {"structures": len(found)}, references.of_structures(found)
    return [
        Structure(
            structure_set=row,
            position=position,
            number=structure.number,
            name=printable(structure.name),
            colour=hex_colour(structure.colour) if structure.colour else "",
            interpreted_type=printable(structure.interpreted_type),
            volume_cc=volume_cc(structure),
            note=printable(structure.note),
        )
        for position, structure in enumerate(found)
    ]


def _dose(row: RtObject, folder: Path) -> list[Structure]:
    dose = rt.read_dose(row.path)
    dose.check_absolute()
    viewing.write_dose(folder, dose)
    row.notes, row.references = list(map(printable, dose.notes)), references.of_dose(dose)
    row.facts = {
        "max_gy": float(dose.image.voxels.max()),
        "dose_type": dose.dose_type,
        "summation": dose.summation,
        "beams": sorted({beam for part in dose.parts for beam in part.beams}),
        "shape": dose.grid.shape,
        "spacing_mm": dose.grid.spacing,
    }
    return []


def _plan(row: RtObject, folder: Path) -> list[Structure]:
    plan = rt.read_plan(row.path)
    groups = plan.fraction_groups
    row.label, row.references = plan.label or plan.name, references.of_plan(plan)
    row.fractions = groups[0].fractions if len(groups) == 1 else None
    row.facts = {"name": plan.name, "approval": plan.approval, "beams": sum(len(group.beams) for group in groups)}
    return []


def _registration(row: RtObject, folder: Path) -> list[Structure]:
    summary = rt.summarise_registration(row.path)
    row.label, row.references = summary.label, references.of_registration(summary)
    row.facts = {"deformable": summary.is_deformable}
    return []


_READERS: dict[str, tuple[RtKind, Reader]] = {
    "structures": (RtKind.STRUCTURES, _structures),
    "segmentation": (RtKind.STRUCTURES, _structures),
    "dose": (RtKind.DOSE, _dose),
    "plan": (RtKind.PLAN, _plan),
    "registration": (RtKind.REGISTRATION, _registration),
}
