"""X-ray to CT registration as the public sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from isowarp.api.fusion import write_fusion
from isowarp.api.records import write_result
from isowarp.errors import InputError
from isowarp.geometry import Image
from isowarp.geometry.projection import Radiograph
from isowarp.geometry.structures import Structure
from isowarp.io import kinds
from isowarp.io.records import written_as_dicom
from isowarp.io.rt.objects import check_same_patient
from isowarp.io.rt.reg_writing import write_xray_registration
from isowarp.io.saving import saving
from isowarp.progress import Progress
from isowarp.settings.xray import Locating
from isowarp.xray.location import Pose, find_pose
from isowarp.xray.matching import Correspondences, Matcher, match_patches
from isowarp.xray.model import Model

POSE_FILE, REG_FILE = kinds.LOCATION.record, "registration.dcm"


@dataclass(frozen=True, eq=False)
class Location(Pose):
    def save(
        self,
        folder: str | Path,
        structures: Sequence[Structure] = (),
        *,
        layers: Path | None = None,
        notes: Sequence[str] = (),
    ) -> tuple[str, ...]:
        """Write `pose.json` and `picture-N.png`, marked as unreviewed. Returns what the user should be told.

        For one patient's DICOM images, and a pose that did not fail, `registration.dcm` is written too. `structures`
        are outlined in the pictures, and `layers` is a folder for the review page's files. `notes` are recorded.
        """
        for structure in structures:
            structure.check_frame(self.model.ct.grid)
        with saving(folder, kinds.LOCATION) as draft:
            write_fusion(self, structures, draft, layers)
            told = (*self.notes, *notes, *self._save_reg(draft / REG_FILE))
            write_result(draft, kinds.LOCATION, self.record() | {"notes": told})
        return told

    def _save_reg(self, path: Path) -> tuple[str, ...]:
        if not (self.model.ct.provenance and all(xray.provenance for xray in self.xrays)):
            return ()
        if self.verdict == "fail":
            return ("No REG and no couch correction were written, because the match failed.",)
        return written_as_dicom("REG", lambda: write_xray_registration(self.matrix, self.model.ct, self.xrays, path))


def locate(
    ct: Image | Model,
    xrays: Radiograph | Sequence[Radiograph],
    mask: Image | None = None,
    *,
    settings: Locating | None = None,
    start: ArrayLike | None = None,
    correspondences: Correspondences = match_patches,
    model: Matcher | None = None,
    different_patients: bool = False,
    progress: Progress | None = None,
) -> Location:
    """Find the rigid motion that takes the CT to where the X-rays show the patient.

    Args:
        ct: an image, or what `prepare_ct` made of one beforehand.
        xrays: from `read_xrays`, or built from pixels and a `Camera`. All show one position of the patient.
        mask: not zero around the bone to match, where the rest of the skeleton may have moved against it.
        start: a 4×4 pose to search around, in place of the identity.
        correspondences: where the contour points lie in the X-ray, and their weights; see `xray.matching`.
        model: from `train_xray` or `load_xray_model`, whose pose competes with the search's.
        different_patients: allow DICOM images of two patients, as for a phantom. No REG is then written.
        progress: called with the fraction done and a message. An exception from it cancels the work.

    Raises:
        InputError: for two patients, a blank X-ray, a CT without bone, or X-rays that look past the CT.
    """
    xrays = [xrays] if isinstance(xrays, Radiograph) else xrays
    image = ct.ct if isinstance(ct, Model) else ct
    for number, xray in enumerate(() if different_patients else xrays, start=1):
        check_same_patient(image.provenance, xray.provenance, f"X-ray {number} and the CT are of different patients.")
    if model and correspondences is not match_patches:
        raise InputError("A model is a source of correspondences, so give only one of the two.")
    found = find_pose(
        ct, xrays, mask, settings=settings, start=start, matcher=model or Matcher(correspondences), progress=progress
    )
    return Location(**vars(found))
