"""Registration as the public sees it: the engine's result, which can also save itself."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from isowarp.errors import InputError
from isowarp.geometry import Image, Landmarks, LinearTransform
from isowarp.io import itk
from isowarp.measurement import Measurement
from isowarp.registration.engine import solve
from isowarp.registration.report import Progress
from isowarp.registration.result import Solution
from isowarp.settings import Method


@dataclass(frozen=True, eq=False)
class Registration(Solution):
    def save(self, folder: str | Path, measurements: Sequence[Measurement] = ()) -> tuple[str, ...]:
        """Write `field.nii.gz`, `warped.nii.gz`, `linear.tfm` and `result.json`, marked as unreviewed.

        For one patient's DICOM images, `registration.dcm` is written too. Returns what the user should be told.
        """
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        # An earlier run's record and REG go first, so that neither can be taken for part of this result.
        for name in ("result.json", "registration.dcm"):
            (folder / name).unlink(missing_ok=True)
        with ThreadPoolExecutor(1) as pool:
            field_written = pool.submit(itk.write_field, self.field, folder / "field.nii.gz")
            itk.write_image(self.warped, folder / "warped.nii.gz")
            itk.write_transform(self.linear, folder / "linear.tfm")
            notes = (*self._notes(), *self._save_reg(folder / "registration.dcm"))
            field_written.result()
        extra = {"review": "unreviewed", "measurements": [asdict(item) for item in measurements], "notes": notes}
        (folder / "result.json").write_text(json.dumps(self.record() | extra, indent=2) + "\n")
        return notes

    def _notes(self) -> list[str]:
        images = (("Fixed", self.fixed.provenance), ("Moving", self.moving.provenance))
        cautions = [str(self.choices["caution"])] if "caution" in self.choices else []
        return cautions + [f"{role} image: {note}" for role, source in images if source for note in source.notes]

    def _save_reg(self, path: Path) -> tuple[str, ...]:
        if not (self.fixed.provenance and self.moving.provenance and self.status == "succeeded"):
            return ()
        from isowarp.io.rt import write_registration  # the DICOM libraries take a while to import

        try:
            return write_registration(self.transform, self.fixed, self.moving, path)
        except InputError as refusal:
            return (f"{path.name} was not written. {refusal}",)


def register(
    fixed: Image,
    moving: Image,
    mask: Image | None = None,
    *,
    method: Method | None = None,
    structures: Sequence[tuple[Image, Image]] = (),
    landmarks: Landmarks | None = None,
    initial: LinearTransform | None = None,
    different_patients: bool = False,
    progress: Progress | None = None,
) -> Registration:
    """Find the transform that maps points of `fixed` to the same anatomy in `moving`.

    Args:
        mask: not zero in the part of the fixed image that matters. Nothing outside it is compared.
        method: settings from `isowarp.settings`; by default linear alignment and then a deformation that does not fold.
        structures: pairs of masks, fixed and moving, whose outlines should meet.
        landmarks: pairs of points that should meet.
        initial: a rigid alignment to start from, in place of the search for one.
        different_patients: allow DICOM images of two patients, for atlas or research work.
        progress: called with the fraction done and a message. An exception from it cancels the registration.

    Raises:
        InputError: for two patients, images that do not overlap or are blank, or a job too large for the memory.
    """
    solution = solve(
        fixed,
        moving,
        mask,
        method=method,
        structures=structures,
        landmarks=landmarks,
        initial=initial,
        different_patients=different_patients,
        progress=progress,
    )
    return Registration(**vars(solution))
