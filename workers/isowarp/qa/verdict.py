"""From measurements and their limits to a proposed verdict, with its reasons."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from isowarp.measurement import Measurement
from isowarp.qa.opinions import Opinions
from isowarp.qa.places import Place
from isowarp.settings.tolerances import Tolerances

Verdict = Literal["pass", "review", "fail"]

SMALLEST_PLACE_CC = 0.5
LARGE_PLACE_CC = 5.0
NAMED_PERCENT = 5.0
"""A larger unverified share is named even within its limit, since the verdict says nothing about that part."""
_WORST_FIRST: tuple[Verdict, ...] = ("fail", "review", "pass")
_MARKED_BY_PEOPLE = ("landmark_mean", "hausdorff_mean")


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    """The best verdict that this finding allows."""
    reason: str


def decide(findings: Iterable[Finding]) -> tuple[Verdict, tuple[str, ...]]:
    """The worst verdict, and every reason, worst first. Without any finding there is no evidence, so no pass."""
    ordered = sorted(findings, key=lambda finding: _WORST_FIRST.index(finding.verdict))
    return ordered[0].verdict if ordered else "review", tuple(finding.reason for finding in ordered)


def with_limit(measurement: Measurement, tolerances: Tolerances) -> Measurement:
    """The measurement with the limit that the profile sets on it, if it sets one."""
    criterion = measurement.name.partition(":")[0]
    limits = {
        "estimate": tolerances.error_mm,
        "bound": tolerances.bound_mm,
        "far_off": tolerances.local_percent,
        "unverified": tolerances.unverified_percent,
    }
    if measurement.structure:
        if criterion == "dice":
            return replace(measurement, limit=tolerances.dice, limit_is="least")
        limits["hausdorff_mean"] = tolerances.surface_distance_mm
    else:
        limits |= {
            "folded": tolerances.folded_percent,
            "landmark_mean": tolerances.error_mm,
            "landmark_max": tolerances.local_mm,
            "inverse_consistency_mean": tolerances.error_mm,
        }
    return replace(measurement, limit=limits.get(criterion))


def about_measurements(measurements: Sequence[Measurement], tolerances: Tolerances) -> Iterator[Finding]:
    """Anything beyond its limit needs review. Only an error that is surely too large fails."""
    values = {item.name: item.value for item in measurements}
    for item in measurements:
        if item.within_limit is False and item.value is None:
            yield Finding("review", f"{item.label} could not be measured. {item.note}".strip())
        elif item.within_limit is False:
            yield Finding("fail" if _surely_too_large(item, values, tolerances) else "review", _against_limit(item))
        elif item.within_limit and _is_worth_naming(item):
            yield Finding("pass", _against_limit(item))


def _is_worth_naming(item: Measurement) -> bool:
    if item.name.partition(":")[0] == "unverified":
        return (item.value or 0) > NAMED_PERCENT
    return item.name in ("estimate", "landmark_mean")


def _surely_too_large(item: Measurement, values: dict[str, float | None], tolerances: Tolerances) -> bool:
    if item.name == "estimate":
        return (values.get("least") or 0) > tolerances.error_mm
    # Whoever marked the points erred too, so a narrow miss is for a person to weigh.
    return item.name == "landmark_mean" and (item.value or 0) > 1.5 * tolerances.error_mm


def _against_limit(item: Measurement) -> str:
    unit = item.unit if item.unit in ("", "%") else f" {item.unit}"
    side = "within" if item.within_limit else "over" if item.limit_is == "most" else "under"
    return f"{item.label}: {_short(item.value or 0)}{unit}, {side} the limit of {_short(item.limit or 0)}{unit}."


def _short(value: float) -> str:
    """Three significant digits, never with an exponent."""
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def about_places(places: Sequence[Place], tolerances: Tolerances, *, masked: bool) -> Iterator[Finding]:
    """A mean hides a small place that is far off, so it is always named.

    In a mask, the profile's share decides whether it may pass, unless it is large. A share of the whole body says
    nothing, since the place may be the very one that is treated.
    """
    far_off = [p for p in places if p.least_mm > tolerances.local_mm and p.volume_cc >= SMALLEST_PLACE_CC]
    if far_off:
        worst, small = far_off[0], sum(place.volume_cc for place in far_off) < LARGE_PLACE_CC
        yield Finding(
            "pass" if masked and small else "review",
            f"About {_short(worst.volume_cc)} cc around LPS {worst.position_text} is off by up to "
            f"{worst.error_mm:.1f} mm, over the local limit of {tolerances.local_mm:g} mm.",
        )


def about_pair(opinions: Opinions, measurements: Sequence[Measurement], *, alike: bool) -> Iterator[Finding]:
    """What holds whichever transform is judged. `alike` is False where the files name two modalities."""
    vouched = any(item.within_limit and item.name.partition(":")[0] in _MARKED_BY_PEOPLE for item in measurements)
    if opinions.start.doubt():
        yield Finding(
            "review" if vouched else "fail",
            "However they are aligned, the images match no better than unrelated ones; "
            "they may not show the same anatomy.",
        )
    elif opinions.weak:
        yield Finding("review", "The images match only weakly, so the second opinions may all be wrong.")
    if opinions.turned:
        yield Finding("review", "The images match only when one is turned or moved; check the patient's position.")
    if not alike or (opinions.start.kind == "mind" and not opinions.start.doubt()):
        yield Finding(
            "pass" if vouched else "review",
            "The images differ in contrast, as CT and MR do, so SSIM and mutual information are no evidence. "
            "Only landmarks or contours within tolerance can pass such a pair.",
        )
