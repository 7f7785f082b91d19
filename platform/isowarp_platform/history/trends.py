"""The history in figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal

import numpy as np
from django.utils import timezone
from numpy.typing import NDArray

from isowarp_platform.history.facts import Columns
from isowarp_platform.history.roc import Roc, roc
from isowarp_platform.history.selectors import SECONDS_IN_AN_HOUR
from isowarp_platform.periods import moment
from isowarp_platform.results.models import ProposedVerdict
from isowarp_platform.reviews.models import Verdict

Step = Literal["day", "week", "month"]
MOST_DAYS, MOST_WEEKS = 45, 53


@dataclass(frozen=True)
class Tally:
    """Every decision counts as it was made. Errors and turnaround count once for each result, at its first decision."""

    accepted: int
    rejected: int
    withdrawn: int
    overrides: int
    accepted_percent: float | None
    """Of acceptances and rejections."""
    override_percent: float | None
    """Of acceptances."""
    median_error_mm: float | None
    p90_error_mm: float | None
    median_turnaround_h: float | None
    p90_turnaround_h: float | None


@dataclass(frozen=True)
class Period:
    start: date
    tally: Tally


@dataclass(frozen=True)
class Agreement:
    """The standing decisions on the results for which the software proposed one verdict."""

    proposed_verdict: str
    accepted: int
    refused: int


@dataclass(frozen=True)
class Trends:
    decisions: int
    total: Tally
    step: Step
    periods: list[Period]
    agreement: list[Agreement]
    roc: Roc | None


def trends_of(facts: Columns) -> Trends:
    step, starts = _periods(facts["at"])
    period = np.searchsorted([moment(start).timestamp() for start in starts], facts["at"], side="right") - 1
    stands, refused = facts["superseded"] == 0, facts["verdict"] != Verdict.values.index(Verdict.ACCEPTED)
    scored = stands & np.isfinite(facts["error_mm"])
    proposed = {verdict: stands & (facts["proposed"] == code) for code, verdict in enumerate(ProposedVerdict.values)}
    return Trends(
        decisions=len(period),
        total=_tally(facts),
        step=step,
        periods=[
            Period(start, _tally({name: column[period == index] for name, column in facts.items()}))
            for index, start in enumerate(starts)
        ],
        agreement=[
            Agreement(verdict, int((among & ~refused).sum()), int((among & refused).sum()))
            for verdict, among in proposed.items()
        ],
        roc=roc(facts["error_mm"][scored], refused[scored]),
    )


def _tally(facts: Columns) -> Tally:
    counts = {verdict: int((facts["verdict"] == code).sum()) for code, verdict in enumerate(Verdict.values)}
    accepted, rejected, overrides = counts[Verdict.ACCEPTED], counts[Verdict.REJECTED], int(facts["override"].sum())
    first = facts["number"] == 1
    return Tally(
        accepted,
        rejected,
        counts[Verdict.WITHDRAWN],
        overrides,
        100 * accepted / (accepted + rejected) if accepted + rejected else None,
        100 * overrides / accepted if accepted else None,
        *_median_and_p90(facts["error_mm"][first]),
        *_median_and_p90((facts["at"] - facts["ready_at"])[first] / SECONDS_IN_AN_HOUR),
    )


def _median_and_p90(values: NDArray[np.float64]) -> tuple[float | None, float | None]:
    if not (known := values[np.isfinite(values)]).size:
        return None, None
    median, p90 = np.percentile(known, [50, 90])
    return float(median), float(p90)


def _periods(times: NDArray[np.float64]) -> tuple[Step, list[date]]:
    """Days, weeks from Monday or months: the shortest of which a chart can show them all."""
    if not times.size:
        return "day", []
    first, last = (
        datetime.fromtimestamp(at, timezone.get_current_timezone()).date() for at in (times.min(), times.max())
    )
    days = (last - first).days
    if days < MOST_DAYS:
        return "day", [first + timedelta(days=day) for day in range(days + 1)]
    if days < 7 * MOST_WEEKS:
        return "week", [first + timedelta(days=day) for day in range(-first.weekday(), days + 1, 7)]
    return "month", list(_months(first, last))


def _months(first: date, last: date) -> Iterator[date]:
    for month in range(12 * first.year + first.month - 1, 12 * last.year + last.month):
        yield date(month // 12, month % 12 + 1, 1)
