"""Marker traces from tables: a column of times, and one for each coordinate."""

import csv
import re
from bisect import bisect_left
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from isowarp.errors import InputError
from isowarp.geometry.cine import Seconds, Trace
from isowarp.io import limits
from isowarp.io.point_tables import MOST_LINES_ABOVE, Row, lines_of, numbers_in, read_text

TRACE_SUFFIXES = (".csv", ".tsv", ".txt")
MOST_COORDINATES = 12

_WHAT = "the trace file"
_TIME_WORDS = {"time", "timestamp", "t", "times", "seconds", "milliseconds"}
_AXIS_WORDS = {"x", "y", "z", "lr", "rl", "ap", "pa", "si", "cc", "lat", "lng", "vrt", "amplitude", "position"}
_SECONDS_PER_UNIT = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3, "milliseconds": 1e-3}
_MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
_NO_READING = {"", "-", "nan", "na", "n/a", "#n/a", "null"}
_MOST_DISORDER = 0.02


def read_trace(path: str | Path) -> Trace:
    """Read a table with a heading for time and one for each coordinate, such as `time (ms);x;y;z`.

    Positions are in mm unless their heading says cm or m. Rows without a reading, and the odd row whose time is out of
    order, are left out, and `Trace.notes` says so.
    """
    return trace_from(Path(path))


def trace_from(file: Path | IO[bytes]) -> Trace:
    headings, columns, rows = _table(lines_of(read_text(file, _WHAT), _WHAT, limits.MAX_TRACE_LINES))
    marks: set[str] = set()
    numbers = [numbers_in(row, columns, len(headings), marks, _WHAT, _NO_READING) for row in rows]
    values = np.reshape(numbers, (-1, len(columns)))
    lost = _lost(values)
    values = values[~lost]
    kept = _in_order(values[:, 0])
    if (disordered := len(values) - len(kept)) > _MOST_DISORDER * len(values):
        raise InputError(
            f"The trace's times must increase, and {disordered} of its {len(values)} rows break the order."
        )
    unit_s, notes = _time_unit(headings[columns[0]], values[kept, 0])
    notes += [f"Rows without a reading were left out: {lost.sum()}."] * bool(lost.any())
    notes += [f"Rows whose time is out of order were left out: {disordered}."] * bool(disordered)
    names = [headings[column] for column in columns[1:]]
    units_mm = [next((_MM_PER_UNIT[w] for w in _words(name) if w in _MM_PER_UNIT), 1.0) for name in names]
    names = [" ".join(word for word in _words(name) if word not in _MM_PER_UNIT) for name in names]
    return Trace(values[kept, 1:] * units_mm, values[kept, 0] * unit_s, tuple(names), tuple(notes))


def _lost(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Trackers write zeros when they lose the marker, or as a last row. Near the marker's path, zeros are a reading."""
    lost = np.isnan(values).any(1) | ((values == 0).all(1) & (np.arange(len(values)) > 0))
    zeros = (values[:, 1:] == 0).all(1)
    path = values[~lost & ~zeros, 1:]
    far = len(path) > zeros.sum() and (np.abs(path).min(0) > np.ptp(path, axis=0)).any()
    return np.asarray(lost | (zeros & far))


def _words(heading: str) -> list[str]:
    """`m1` is a marker, and not metres."""
    return re.findall(r"m\d+|[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())


def _cells(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError("A line of the trace file is not a row of a table.") from error
    return [cell.strip() for cell in cells]


def _table(lines: list[str]) -> tuple[list[str], list[int], list[Row]]:
    """The headings, the columns of the time and then of each coordinate, and the rows of data."""
    for first, line in enumerate(lines[:MOST_LINES_ABOVE]):
        for separator in ";\t,| ":
            headings = _cells(line.lstrip("#"), separator)
            words = [set(_words(heading)) for heading in headings]
            times = [i for i, each in enumerate(words) if each & _TIME_WORDS and len(each) <= 3]
            axes = [i for i, each in enumerate(words) if each & _AXIS_WORDS and len(each) <= 4 and i not in times]
            if not (times and axes):
                continue
            if len(times) > 1 or len({frozenset(words[i]) for i in axes}) < len(axes):
                raise InputError("Two of the trace's columns could be the time or the same coordinate; rename one.")
            if len(axes) > MOST_COORDINATES:
                raise InputError(f"A trace may have up to {MOST_COORDINATES} coordinates, and this has {len(axes)}.")
            body = ((n, _cells(text, separator)) for n, text in enumerate(lines[first + 1 :], start=first + 2))
            rows = [(n, c) for n, c in body if any(c) and c != headings and not re.match(r"#(\s|$)", c[0])]
            if rows and all(cell.strip("([])") in (*_SECONDS_PER_UNIT, *_MM_PER_UNIT, "", "-") for cell in rows[0][1]):
                units = [*rows.pop(0)[1], *[""] * len(headings)]
                headings = [f"{heading} {unit}" for heading, unit in zip(headings, units, strict=False)]
            return headings, times + axes, rows
    raise InputError("The trace file needs a row of headings with the time and the coordinates, such as time, x, y, z.")


def _in_order(times: Seconds) -> NDArray[np.intp]:
    """The longest run of rows whose times increase, so that one wrong time costs one row."""
    ends: list[int] = []
    before = []
    for index, time in enumerate(times):
        length = bisect_left(ends, time, key=lambda end: times[end])
        before.append(ends[length - 1] if length else -1)
        if length == len(ends) or time < times[ends[length]]:
            ends[length : length + 1] = [index]
    kept = ends[-1:]
    while kept and before[kept[-1]] >= 0:
        kept.append(before[kept[-1]])
    return np.array(kept[::-1], np.intp)


def _time_unit(heading: str, times: Seconds) -> tuple[float, list[str]]:
    """Breathing is sampled between about 1 and 200 times a second, so the step tells seconds from milliseconds."""
    if stated := [_SECONDS_PER_UNIT[word] for word in _words(heading) if word in _SECONDS_PER_UNIT]:
        return stated[0], []
    step = float(np.median(np.diff(times))) if len(times) > 1 else 0
    if step < 1:
        return 1.0, ["The times name no unit, and were read as seconds."]
    if 5 <= step <= 1000:
        return 1e-3, ["The times name no unit, and were read as milliseconds."]
    raise InputError(f"The trace's times step by {step:g}, in an unknown unit; head them “time (s)” or “time (ms)”.")
