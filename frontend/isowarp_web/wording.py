"""How stored names and numbers are put into words."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

from isowarp_platform.accounts.models import User

VERDICTS = {"fail": "Fail", "review": "Needs a look", "pass": "Pass", "none": "No verdict"}
RESULT_STATES = {
    "unreviewed": "Awaiting review",
    "awaiting_second": "Awaiting second signature",
    "accepted": "Accepted",
    "rejected": "Rejected",
    "withdrawn": "Withdrawn",
    "unaccepted": "Source not accepted",
    "queued": "Queued",
    "running": "Running",
    "failed": "Failed",
    "cancelled": "Cancelled",
}
ABBREVIATIONS = {
    "mind": "MIND",
    "ct": "CT",
    "sha256": "SHA-256",
    "cpu": "CPU",
    "gpu": "GPU",
    "svf": "SVF",
    "epdiff": "EPDiff",
}
UNIT_SUFFIXES = {"mm": "(mm)", "ms": "(ms)", "s": "(s)", "seconds": "(s)", "degrees": "(°)", "gy": "(Gy)", "cc": "(cc)"}


def in_words(name: str) -> str:
    """A stored name such as "smoothing_mm" as a label: "Smoothing (mm)"."""
    words = [ABBREVIATIONS.get(word, word) for word in name.split("_")]
    if len(words) > 1:
        words[-1] = UNIT_SUFFIXES.get(words[-1], words[-1])
    text = " ".join(words)
    return text[:1].upper() + text[1:]


def signer(user: User) -> str:
    """With the username, since a full name can change and two people can share one."""
    return f"{user.full_name} ({user.username})" if user.full_name else user.username


def dose_quantity(dose_type: str) -> str:
    return {"EQD2": "EQD2", "EFFECTIVE": "Effective dose", "ERROR": "Dose difference"}.get(dose_type, "Dose")


def ranges(numbers: Sequence[int]) -> str:
    """Such as "1–5, 7"."""
    firsts = sorted(number for number in numbers if number - 1 not in numbers)
    lasts = sorted(number for number in numbers if number + 1 not in numbers)
    return ", ".join(f"{a}–{b}" if b > a else f"{a}" for a, b in zip(firsts, lasts, strict=True))


def fractions_counted(fractions: int | None, delivered: Sequence[int] | None) -> str:
    """Which part of a dose enters a sum."""
    if delivered:
        return f"Fraction{'s' * (len(delivered) > 1)} {ranges(delivered)}, from a dose of {fractions}"
    return f"Whole, in {fractions} fraction{'s' * (fractions > 1)}" if fractions else "Whole"


def signed(value: float) -> str:
    """To a tenth, with its sign unless that rounds to zero."""
    return f"{value:+.1f}".replace("-", "−") if round(value, 1) else "0.0"


def position_in_words(position_mm: Iterable[float]) -> str:
    return f"({', '.join(str(round(part)) for part in position_mm)}) mm".replace("-", "−")


def figure(value: float) -> str:
    """At least three significant digits, never in exponent form, and never rounded to zero."""
    if not value or abs(value) >= 100:
        return str(round(value)).replace("-", "−")
    return f"{Decimal(f'{value:#.3g}'):f}".replace("-", "−")


def value_in_words(value: object) -> str:
    """Any stored value, so that a new method's settings and choices need no new template."""
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            text = figure(value)
            return text.rstrip("0").rstrip(".") if "." in text else text
        case str():
            return ABBREVIATIONS.get(value, value.replace("_", " "))
        case Mapping():
            return "\n".join(f"{in_words(name)}: {value_in_words(part)}" for name, part in value.items())
        case list() | tuple():
            return ", ".join(map(value_in_words, value)) or "none"
    return "none" if value is None else str(value)
