"""Where each kind of object shows its review state."""

from collections.abc import Mapping
from pathlib import Path
from uuid import NAMESPACE_OID, uuid5

from pydicom.dataset import Dataset

from isowarp.io.dicom import save_dataset, short_text
from isowarp.io.rt.objects import UNREVIEWED, Review, opened
from isowarp.io.rt.selecting import Selection

_CONTENT_LABELS = {"REG": "REGISTRATION", "SEG": "SEGMENTATION"}
_IMAGES = ("CT", "MR")


def save_marked(dataset: Dataset, path: str | Path, review: Review, description: str) -> None:
    """Describe the object in every field that a planning system shows for it, and write it."""
    dataset.SeriesDescription = marked = review.marked(description)
    if dataset.Modality == "RTDOSE":
        dataset.DoseComment = marked
    elif dataset.Modality == "RTSTRUCT":
        dataset.StructureSetName = marked
        dataset.StructureSetLabel = review.code(short_text(description, 16) or "Isowarp")
        _approve(dataset, review)
    elif dataset.Modality not in _IMAGES:
        dataset.ContentDescription = marked
        dataset.ContentLabel = review.code(_CONTENT_LABELS[dataset.Modality])
    save_dataset(dataset, Path(path))


def reissue(
    source: str | Path,
    path: str | Path,
    review: Review,
    *,
    key: str,
    only_for: str = "",
    structures: Selection | None = None,
    images: Mapping[str, str] | None = None,
) -> None:
    """Copy one of our own unreviewed objects under another review state. Its new UIDs depend only on `key`.

    `only_for` is a limit on its use, which goes before its description. If `structures` leaves an RTSTRUCT or a SEG
    empty, nothing is written. `images` gives new UIDs for the series and slices of an image that is part of the same
    result, so that its slices stay one series and its structures still name them.
    """
    with opened(source, "REG", "RTSTRUCT", "SEG", "RTDOSE", *_IMAGES) as dataset:
        if structures and not structures.apply(dataset):
            return
        for keyword in () if dataset.Modality in _IMAGES else ("SeriesInstanceUID", "SOPInstanceUID"):
            setattr(dataset, keyword, derived_uid(f"{keyword}/{key}"))
        if images:
            for element in dataset.iterall():
                if element.VR == "UI" and element.VM == 1:
                    element.value = images.get(element.value, element.value)
        description = dataset.SeriesDescription.removeprefix(UNREVIEWED.marked("")).strip()
        save_marked(dataset, path, review, f"FOR {only_for.upper()} ONLY {description}" if only_for else description)


def derived_uid(key: str) -> str:
    return f"2.25.{uuid5(NAMESPACE_OID, f'isowarp/{key}').int}"


def _approve(dataset: Dataset, review: Review) -> None:
    dataset.ApprovalStatus = "APPROVED" if review.state == "accepted" else "UNAPPROVED"
    if review.state == "accepted":
        dataset.ReviewDate, dataset.ReviewTime = (
            (f"{review.at:%Y%m%d}", f"{review.at:%H%M%S}") if review.at else ("", "")
        )
        dataset.ReviewerName = short_text(review.reviewer.replace("=", " "), 64)
