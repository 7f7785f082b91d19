"""The model of a 4DCT, as the public sees it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from isowarp.api.records import write_result
from isowarp.api.structures import write_outlines
from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.geometry.cine import Phases
from isowarp.geometry.structures import Structure, StructureSet
from isowarp.io import dicom, itk, kinds, rt
from isowarp.io.records import written_as_dicom
from isowarp.io.rt.objects import UNREVIEWED, check_same_patient
from isowarp.io.saving import saving
from isowarp.motion.breathing import PERCENTS, Breath
from isowarp.progress import Progress, between


@dataclass(frozen=True, eq=False)
class BreathingModel(Breath):
    @property
    def outlines(self) -> StructureSet:
        """Each structure's envelope and mid-position."""
        return StructureSet(tuple(s for each in self.structures for s in (each.envelope, each.mid_position)), "Motion")

    def record(self) -> dict[str, Any]:
        return {
            "phases_percent": self.phases.percents,
            "reference_percent": self.phases.percents[self.reference],
            "trajectory_percent": PERCENTS.tolist(),
            "structures": [{"name": s.name, "centres_mm": s.centres_mm.round(3).tolist()} for s in self.structures],
        }

    def save(self, folder: str | Path) -> tuple[str, ...]:
        """Write `mid-position.nii.gz`, a field for each phase, the envelopes' masks and `result.json`.

        For DICOM phases also the mid-position image as a series, with the structures on it and on the reference phase.
        Returns what the user should be told.
        """
        image = self.phases.images[self.reference]
        with saving(folder, kinds.BREATHING) as draft:
            itk.write_image(self.mid_position, draft / "mid-position.nii.gz")
            for percent in self.phases.percents:
                itk.write_field(self.field_at(percent), draft / "fields" / f"phase-{percent:g}.nii.gz")
            notes = write_outlines(self.outlines, image, draft) if self.structures else ()
            if image.provenance and image.modality in ("CT", "CBCT", "MR"):
                notes += self.save_mid_position(draft / "mid-position")
            extra = {"measurements": [asdict(item) for item in self.measurements], "notes": notes}
            write_result(draft, kinds.BREATHING, Format.MOTION.stamped(self.record()) | extra)
        return notes

    def save_mid_position(self, folder: Path) -> tuple[str, ...]:
        """A DICOM series in the phases' study and frame, and `structures.dcm` on its slices. Returns any refusal."""
        return written_as_dicom("mid-position series", lambda: self._write_series(folder))

    def _write_series(self, folder: Path) -> tuple[str, ...]:
        source = self.phases.images[self.reference].provenance
        paths = dicom.write_series(self.mid_position, folder, source, description=UNREVIEWED.marked("Mid-position"))
        if not self.structures:
            return ()
        on_series = (self.outlines, dicom.scan_files(paths).volumes[0], folder / "structures.dcm")
        return written_as_dicom(
            "mid-position RTSTRUCT", lambda: rt.write_structures(*on_series, description="Mid-position")
        )


def model_breathing(
    phases: Phases,
    structures: Iterable[Structure] = (),
    *,
    reference_percent: float | None = None,
    progress: Progress | None = None,
) -> BreathingModel:
    """Model one breath from its phases.

    The structures were drawn on the reference phase. It must be given, unless they are a set that names it.
    """
    drawn = list(structures)
    if drawn:
        whole = structures if isinstance(structures, StructureSet) else StructureSet(tuple(drawn), "")
        reference_percent = drawn_phase(whole, phases, reference_percent)
    reference = 0 if reference_percent is None else phases.index_of(reference_percent)
    for structure in drawn:
        structure.check_frame(phases.images[reference].grid)
    breath = Breath.register(phases, reference, between(progress, 0, 0.7))
    return BreathingModel(**vars(breath.carrying(drawn, between(progress, 0.7, 1))))


def drawn_phase(structures: StructureSet, phases: Phases, stated: float | None) -> float:
    """The phase that the structures were drawn on. A guess would put the whole envelope in the wrong place."""
    source = phases.images[0].provenance
    check_same_patient(structures.provenance, source, "The structures are another patient's.")
    named = [
        percent
        for percent, image in zip(phases.percents, phases.images, strict=True)
        if structures.names_slices_of(image.provenance)
    ]
    if stated is None and len(named) != 1:
        raise InputError("The structures do not say which phase they were drawn on; give it (--reference-phase).")
    if stated is not None and named and stated not in named:
        raise InputError(f"The structures were drawn on phase {named[0]:g}%, not on {stated:g}%.")
    return named[0] if stated is None else stated
