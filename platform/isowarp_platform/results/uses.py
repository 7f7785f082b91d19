"""What a result may be used for, and what each kind of result is."""

from collections.abc import Iterable

from django.db import models

from isowarp.errors import InputError
from isowarp_platform.jobs.models import JobKind


class Use(models.TextChoices):
    VIEWING = "viewing", "Visual comparison"
    CONTOURING = "contouring", "Contouring"
    DOSE = "dose", "Dose warping and accumulation"
    POSITIONING = "positioning", "Positioning and motion"


CLINICAL_USES = [use for use in Use.values if use != Use.VIEWING]
"""Those that rely on the geometry. A result leaves as accepted only for one of these."""
ACCURACY_LIMITS_MM = (0.1, 50.0)

KIND_LABELS: dict[str, str] = {
    JobKind.REGISTRATION: "Registration",
    JobKind.PROPAGATION: "Propagated structures",
    JobKind.ACCUMULATION: "Accumulated dose",
    JobKind.SEGMENTATION: "Atlas segmentation",
    JobKind.TRACKING: "Cine tracking",
    JobKind.MOTION_MODEL: "4DCT model",
    JobKind.LOCATION: "X-ray alignment",
}
OWN_USE: dict[str, str] = {
    JobKind.PROPAGATION: Use.CONTOURING.value,
    JobKind.SEGMENTATION: Use.CONTOURING.value,
    JobKind.ACCUMULATION: Use.DOSE.value,
    JobKind.LOCATION: Use.POSITIONING.value,
}
"""The kinds that serve one use by their nature. Whatever they are derived from must be permitted for it."""


def kind_label(kind: str) -> str:
    return KIND_LABELS.get(kind, kind.replace("_", " ").capitalize())


def possible_uses(kind: str) -> list[str]:
    return [Use.VIEWING.value, OWN_USE[kind]] if kind in OWN_USE else list(Use.values)


def in_order(uses: Iterable[str]) -> list[str]:
    chosen = set(uses)
    if not chosen <= set(Use.values):
        raise InputError(f"A use must be one of {', '.join(Use.values)}.")
    return [use for use in Use.values if use in chosen]


def uses_in_words(uses: Iterable[str]) -> str:
    return "; ".join(str(Use(use).label).lower() for use in uses) or "nothing"


def check_needs(intended_use: str, accuracy_mm: float | None) -> None:
    """What a request says about its purpose."""
    in_order(filter(None, [intended_use]))
    least, most = ACCURACY_LIMITS_MM
    if accuracy_mm is not None and not least <= accuracy_mm <= most:
        raise InputError(f"The accuracy needed must be between {least:g} and {most:g} mm.")
