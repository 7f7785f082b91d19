"""Registration as the public sees it: the engine's result, which can also save itself."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from isowarp.api.records import write_result
from isowarp.errors import InputError
from isowarp.geometry import Image, Landmarks, LinearTransform
from isowarp.io import itk, kinds
from isowarp.io.records import written_as_dicom
from isowarp.io.saving import saving
from isowarp.measurement import Measurement
from isowarp.progress import Progress
from isowarp.registration.engine import solve
from isowarp.registration.prediction import Predictor
from isowarp.registration.result import Solution
from isowarp.settings import Method
from isowarp.settings.learned import Learned

if TYPE_CHECKING:
    from isowarp.io.rt import Series


@dataclass(frozen=True, eq=False)
class Registration(Solution):
    def save(
        self, folder: str | Path, measurements: Sequence[Measurement] = (), *, notes: Sequence[str] = ()
    ) -> tuple[str, ...]:
        """Write `field.nii.gz`, `warped.nii.gz`, `linear.tfm` and `result.json`, marked as unreviewed.

        For one patient's DICOM images, `registration.dcm` is written too. Returns what the user should be told, which
        is recorded and includes the caller's `notes`.
        """
        with saving(folder, kinds.REGISTRATION) as draft, ThreadPoolExecutor(1) as pool:
            field_written = pool.submit(itk.write_field, self.field, draft / "field.nii.gz")
            itk.write_image(self.warped, draft / "warped.nii.gz")
            itk.write_transform(self.linear, draft / "linear.tfm")
            told = (*unlike_training(self.unfamiliar), *self.notes, *notes, *self._save_reg(draft / "registration.dcm"))
            field_written.result()
            extra = {"measurements": [asdict(item) for item in measurements], "notes": told}
            write_result(draft, kinds.REGISTRATION, self.record() | extra)
        if Path(folder, kinds.QUALITY.record).exists():
            return (*told, f"The folder's {kinds.QUALITY.record} judged an earlier registration, not this one.")
        return told

    @property
    def notes(self) -> list[str]:
        """What the user should be told about the images and their alignment."""
        cautions = [str(self.choices["caution"])] if "caution" in self.choices else []
        return cautions + reading_notes(self.fixed, self.moving)

    def _save_reg(self, path: Path) -> tuple[str, ...]:
        if not (self.fixed.provenance and self.moving.provenance and self.status == "succeeded"):
            return ()
        from isowarp.io.rt import write_registration  # the DICOM libraries take a while to import

        return written_as_dicom("REG", lambda: write_registration(self.transform, self.fixed, self.moving, path))


def reading_notes(fixed: "Series", moving: "Series") -> list[str]:
    images = (("Fixed", fixed.provenance), ("Moving", moving.provenance))
    return [f"{role} image: {note}" for role, source in images if source for note in source.notes]


def unlike_training(unfamiliar: Sequence[str]) -> list[str]:
    """One warning with all of a result's `unfamiliar` sentences, or none."""
    return [" ".join(["The images are unlike the model's training data.", *unfamiliar])] if unfamiliar else []


def register(
    fixed: Image,
    moving: Image,
    mask: Image | None = None,
    *,
    method: Method | None = None,
    model: Predictor | None = None,
    refine: bool = True,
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
        model: from `load_registration_model`, in place of a method. See `unfamiliar` in the result.
        refine: whether the optimiser goes on from the model's prediction.
        structures: pairs of masks, fixed and moving, whose outlines should meet.
        landmarks: pairs of points that should meet.
        initial: a rigid alignment to start from, in place of the search for one.
        different_patients: allow DICOM images of two patients, for atlas or research work.
        progress: called with the fraction done and a message. An exception from it cancels the registration.

    Raises:
        InputError: for two patients, images that do not overlap or are blank, or a job too large for the memory.
    """
    if not refine and (method or not model):
        raise InputError("Only a model's prediction can be left unrefined; give a model, and no method.")
    solution = solve(
        fixed,
        moving,
        mask,
        method=method or (Learned(refine) if model else None),
        model=model,
        structures=structures,
        landmarks=landmarks,
        initial=initial,
        different_patients=different_patients,
        progress=progress,
    )
    return Registration(**vars(solution))
