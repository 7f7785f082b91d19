"""What may be added to what: the bookkeeping of an accumulation. Free of JAX, so that a form can check it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Transform
from isowarp.geometry.dose import Dose

MAX_FRACTIONS = 200
MAX_DOSES = 200


@dataclass(frozen=True, eq=False)
class Contribution:
    """One dose in a sum.

    A plan of 25 fractions, delivered whole: `Contribution(dose, fractions=25)`. Its third fraction alone, on that day's
    anatomy: `Contribution(dose, fixed_to_moving, fractions=25, delivered=(3,))`, which adds a twenty-fifth of the dose.
    """

    dose: Dose
    fixed_to_moving: Transform | None = None
    """From the image that the sum lies on to the dose's image. None when they are the same."""
    fractions: int | None = None
    """How many equal fractions the stored values add up to. EQD2 and `delivered` need it."""
    delivered: tuple[int, ...] | None = None
    """The fractions to count, numbered through the whole course. None counts the dose as it is stored."""

    def __post_init__(self) -> None:
        self.dose.check_absolute()
        if self.fractions is not None and not 1 <= self.fractions <= MAX_FRACTIONS:
            raise InputError(f"A dose covers between 1 and {MAX_FRACTIONS} fractions, not {self.fractions}.")
        if self.delivered is None:
            return
        if self.fractions is None:
            raise InputError("To count only some fractions of a dose, give the number of fractions that it covers.")
        if not self.delivered or min(self.delivered) < 1 or max(self.delivered) > MAX_FRACTIONS:
            raise InputError(f"Delivered fractions are numbered from 1 to {MAX_FRACTIONS}.")
        number, count = Counter(self.delivered).most_common(1)[0]
        if count > 1:
            raise InputError(f"Fraction {number} is counted twice.")
        if len(self.delivered) > self.fractions > 1:
            raise InputError(f"A dose of {self.fractions} fractions cannot stand for {len(self.delivered)}.")

    @property
    def weight(self) -> float:
        return len(self.delivered) / self.fractions if self.delivered and self.fractions else 1.0


def fraction_numbers(typed: str) -> tuple[int, ...]:
    """The fractions that a person means by text such as "1-5, 7"."""
    numbers: list[int] = []
    for part in typed.split(",", MAX_FRACTIONS):
        span = re.fullmatch(r"\s*(\d{1,3})\s*(?:[-–]\s*(\d{1,3})\s*)?", part)
        if not span or int(span[2] or span[1]) < int(span[1]):
            raise InputError("Write the delivered fractions as numbers and ranges, such as 1-5,7.")
        numbers += range(int(span[1]), int(span[2] or span[1]) + 1)
    return tuple(numbers)


def check_dose_count(count: int) -> None:
    if not count:
        raise InputError("Give at least one dose.")
    if count > MAX_DOSES:
        raise InputError(f"A sum holds at most {MAX_DOSES} doses.")


def check_contributions(contributions: Sequence[Contribution], *, eqd2: bool = False) -> None:
    """Refuse a sum that would count any dose twice, or add unlike quantities."""
    check_dose_count(len(contributions))
    converted = [item.dose.dose_type == "EQD2" for item in contributions]
    if any(converted) and (eqd2 or not all(converted)):
        raise InputError(f"Dose {converted.index(True) + 1} is already EQD2, so it can only be added to other EQD2.")
    for (first, a), (second, b) in combinations(enumerate(contributions, start=1), 2):
        _check_pair(a, b, f"Doses {first} and {second}")
    for number, item in enumerate(contributions, start=1):
        if eqd2 and item.fractions is None:
            raise InputError(f"EQD2 needs the number of fractions that dose {number} covers.")


def sessions(contributions: Sequence[Contribution]) -> Counter[tuple[int, ...]]:
    """For each set of contributions that were delivered together, such as a plan's beams, how many times they were."""
    members: defaultdict[tuple[int | None, int], list[int]] = defaultdict(list)
    for index, item in enumerate(contributions):
        course = next(i for i, other in enumerate(contributions) if i == index or _fellow_beams(item.dose, other.dose))
        for number in item.delivered or range(item.fractions or 1):
            members[None if item.delivered else course, number].append(index)
    return Counter(map(tuple, members.values()))


def _check_pair(a: Contribution, b: Contribution, both: str) -> None:
    shared = set(a.delivered or ()) & set(b.delivered or ())
    if a.delivered and b.delivered and not shared:
        return
    if _same_dose(a.dose, b.dose):
        cause = "hold the same dose"
    elif overlapping := [(p, q) for p in a.dose.parts for q in b.dose.parts if p.overlaps(q)]:
        p, q = overlapping[0]
        if bool(p.beams) != bool(q.beams):
            raise InputError(f"{both} are a beam and its own plan, which already includes it.")
        cause = f"both hold beam {min(p.beams & q.beams)} of one plan" if p.beams else "belong to the same plan"
    elif _fellow_beams(a.dose, b.dose):
        if a.fractions != b.fractions or bool(a.delivered) != bool(b.delivered):
            raise InputError(f"{both} are beams of one plan, so their fractions must be given alike.")
        return
    elif not shared:
        return
    if shared:
        raise InputError(f"{both} both count fraction {min(shared)}.")
    raise InputError(f"{both} {cause}, so a fraction would be counted twice; say which fractions each stands for.")


def _same_dose(a: Dose, b: Dose) -> bool:
    """A second export of a dose has a new UID, so the values are compared too."""
    if set(a.uids) & set(b.uids):
        return True
    return a.grid.matches(b.grid) and bool(a.image.voxels.any()) and np.array_equal(a.image.voxels, b.image.voxels)


def _fellow_beams(a: Dose, b: Dose) -> bool:
    return any(p.beams and q.beams and p.same_sessions(q) for p in a.parts for q in b.parts)
