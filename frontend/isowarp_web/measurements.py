"""A result's stored measurements, arranged for reading."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from isowarp.measurement import Measurement
from isowarp_web.wording import value_in_words

Stored = Iterable[Mapping[str, Any]]


@dataclass
class Group:
    """The measurements of one structure or, where `structure` is empty, of the whole region."""

    structure: str
    judged: list[Measurement] = field(default_factory=list)
    """Those that have a limit."""
    others: list[Measurement] = field(default_factory=list)

    @property
    def beyond(self) -> int:
        return sum(one.within_limit is False for one in self.judged)

    @property
    def within(self) -> int:
        return sum(one.within_limit is True for one in self.judged)


def evidence(stored: Stored) -> list[Mapping[str, Any]]:
    """Without an X-ray alignment's correction, which has a table of its own."""
    return [one for one in stored if not one["name"].startswith(("couch_", "offset_"))]


def grouped(stored: Stored) -> list[Group]:
    """The region first, and then the structures in their stored order."""
    groups = {"": Group("")}
    for one in (Measurement(**fields) for fields in stored):
        group = groups.setdefault(one.structure, Group(one.structure))
        (group.others if one.limit is None else group.judged).append(one)
    return [group for group in groups.values() if group.judged or group.others]


def side_by_side(results: Sequence[Stored]) -> list[dict[str, Any]]:
    """For each group, rows of a label and each result's measurement, which is None where it has none."""
    tables: dict[str, dict[str, dict[str, Any]]] = {"": {}}
    for column, stored in enumerate(results):
        for group in grouped(stored):
            for one in (*group.judged, *group.others):
                empty = {"label": short_label(one), "cells": [None] * len(results)}
                tables.setdefault(group.structure, {}).setdefault(one.name, empty)["cells"][column] = one
    return [{"structure": structure, "rows": list(rows.values())} for structure, rows in tables.items() if rows]


def short_label(measurement: Measurement) -> str:
    """For use under the structure's own heading."""
    return measurement.label.removesuffix(f", {measurement.structure}")


def limit_in_words(measurement: Measurement) -> str:
    """Such as "≤ 3"; empty without a limit."""
    if measurement.limit is None:
        return ""
    return f"{'≤' if measurement.limit_is == 'most' else '≥'} {value_in_words(float(measurement.limit))}"
