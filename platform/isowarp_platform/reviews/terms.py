"""The terms of an acceptance, and the rules that they must meet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from isowarp.errors import InputError
from isowarp_platform.results.models import (
    REFUSED_MODEL,
    REPLACED_INPUT,
    ProposedVerdict,
    Result,
    ResultStatus,
    ReviewState,
)
from isowarp_platform.results.services import checked_words
from isowarp_platform.results.uses import OWN_USE, Use, in_order, possible_uses, uses_in_words
from isowarp_platform.reviews.models import Level

MAX_COMMENT_LENGTH = 10_000


@dataclass(frozen=True)
class Terms:
    """What is None was not stated."""

    level: int | None = None
    permitted_uses: Sequence[str] | None = None
    override_reason: str = ""
    accepted_parts: Sequence[str] | None = None


def why_not_acceptable(result: Result) -> str:
    """What no terms could make good."""
    sources = list(result.sources.all())
    if result.status != ResultStatus.SUCCEEDED:
        return "A result whose solver diverged cannot be accepted."
    if any(source.standing != ReviewState.ACCEPTED for source in sources):
        return "Every registration that this result came through must be accepted first."
    if (use := OWN_USE.get(result.kind)) and any(use not in source.permitted_uses for source in sources):
        return f"A registration that this result came through is not permitted for {uses_in_words([use])}."
    if result.rests_on_refused_model():
        return REFUSED_MODEL
    return REPLACED_INPUT if result.rests_on_replaced_files() else ""


def usual_uses(result: Result) -> list[str]:
    """What an acceptance permits unless it says otherwise: what was asked for, or with nothing asked, all it can."""
    asked = OWN_USE.get(result.kind) or result.intended_use
    return [use for use in _open_uses(result) if not asked or use in (Use.VIEWING, asked)]


def completed(result: Result, terms: Terms) -> Terms:
    """The terms as they are signed. Raises InputError for any that the result does not allow."""
    if why := why_not_acceptable(result):
        raise InputError(why)
    if terms.level == Level.UNUSABLE:
        raise InputError("Level 4 means that the result is not usable, so it cannot be accepted.")
    reason = checked_words(terms.override_reason, "reason", MAX_COMMENT_LENGTH)
    if result.proposed_verdict != ProposedVerdict.FAIL:
        if reason:
            raise InputError("The verdict is not a failing one, so there is nothing to override; use the comment.")
    elif not reason:
        raise InputError("The software's verdict is “fail”; give your reason for accepting against it.")
    parts = _parts(result, terms.accepted_parts)
    return replace(terms, permitted_uses=_uses(result, terms), override_reason=reason, accepted_parts=parts)


def _open_uses(result: Result) -> list[str]:
    accepted = [source for source in result.sources.all() if source.permitted_uses]
    return [use for use in possible_uses(result.kind) if all(use in source.permitted_uses for source in accepted)]


def _uses(result: Result, terms: Terms) -> list[str]:
    """Whatever may be relied on may also be looked at."""
    viewing_only = terms.level == Level.VIEWING_ONLY
    if terms.permitted_uses is None:
        return [Use.VIEWING.value] if viewing_only else usual_uses(result)
    if not terms.permitted_uses and not viewing_only:
        raise InputError("Choose at least one permitted use.")
    uses = in_order([Use.VIEWING.value, *terms.permitted_uses])
    if viewing_only and uses != [Use.VIEWING]:
        raise InputError("Level 3 permits only visual comparison.")
    if beyond := [use for use in uses if use not in _open_uses(result)]:
        raise InputError(f"This result, or one that it came through, cannot serve for {uses_in_words(beyond)}.")
    return uses


def _parts(result: Result, chosen: Sequence[str] | None) -> list[str]:
    if chosen is None:
        return list(result.parts)
    if not set(chosen) <= set(result.parts):
        raise InputError("A structure to accept is not one of the result's parts.")
    if result.parts and not chosen:
        raise InputError("Accept at least one structure, or reject the result.")
    return list(chosen)
