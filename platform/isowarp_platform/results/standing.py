"""Where a result stands follows from its decisions and its sources'. Its row mirrors that, so that lists are quick."""

from typing import NamedTuple

from isowarp.errors import InputError
from isowarp_platform.results.models import REFUSED, Result, ReviewState
from isowarp_platform.results.uses import OWN_USE


class Position(NamedTuple):
    review_state: str
    undermined: bool
    permitted_uses: list[str]


def position_of(result: Result) -> Position:
    """Worked out from the decisions alone."""
    decision = next(iter(result.decisions.all()), None)
    state = decision.review_state if decision else ReviewState.UNREVIEWED.value
    sources = [position_of(source) for source in result.sources.all()]
    undermined = result.rests_on_refused_model() or any(_undermines(source, result.kind, state) for source in sources)
    if not decision or state != ReviewState.ACCEPTED or undermined:
        return Position(state, undermined, [])
    return Position(state, False, [use for use in decision.uses if all(use in one.permitted_uses for one in sources)])


def _bring_up_to_date(result: Result) -> None:
    result.review_state, result.undermined, result.permitted_uses = position_of(result)


def check_signed(result: Result) -> None:
    """Before anything leaves under a reviewer's name: go by the decisions, and not by the columns that mirror them."""
    decision = result.decisions.first()
    if decision and decision.result_sha256 != result.sha256:
        raise InputError("The result is not what its reviewer decided on; `isowarp verify` names the change.")
    _bring_up_to_date(result)


def settle(result: Result) -> list[Result]:
    """Update the rows of a result and of all that was derived from it, and return those that this flags.

    Call it in a transaction that holds the department's lock.
    """
    flagged = []
    for one in (result, *descendants(result)):
        was_flagged = one.undermined
        _bring_up_to_date(one)
        one.save(update_fields=Position._fields)
        if one.undermined and not was_flagged:
            flagged.append(one)
    return flagged


def descendants(result: Result) -> list[Result]:
    """All that was derived from it, through any number of steps."""
    found: list[Result] = []
    latest = [result]
    while latest := list(Result.objects.filter(sources__in=latest).select_related("job").distinct()):
        found += latest
    return sorted(set(found), key=lambda one: one.created_at)


def _undermines(source: Position, kind: str, state: str) -> bool:
    if source.undermined or source.review_state in REFUSED:
        return True
    if source.review_state == ReviewState.ACCEPTED:
        return kind in OWN_USE and OWN_USE[kind] not in source.permitted_uses
    return state == ReviewState.ACCEPTED
