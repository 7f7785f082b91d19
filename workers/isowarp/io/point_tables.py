"""Tables of points as people save them: any usual separator, decimal commas, titles, comments and spare columns."""

import csv
import re
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Points
from isowarp.io import limits

Space = Literal["LPS", "RAS"]
Row = tuple[int, list[str]]
"""A line's number, and its cells."""

MOST_LINES_ABOVE = 200
"""Titles and comments, before a table's headings."""
_WHAT = "the landmark file"
ROLES = {
    **dict.fromkeys(("fixed", "fix", "f", "reference", "ref", "primary"), 0),
    **dict.fromkeys(("moving", "mov", "m", "floating", "secondary"), 1),
}
AXES = {"x": 0, "y": 1, "z": 2, "l": 0, "p": 1, "s": 2, "r": 0, "a": 1}
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0}
NOT_MILLIMETRES = {"voxel", "voxels", "vox", "pixel", "pixels", "px", "index", "ijk"}
FILLERS = {"lps", "ras", "pos", "position", "coord", "coordinate", "point", "image", "in"}
SUMMARIES = {"total", "sum", "mean", "average", "sd"}
NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
GROUPED = re.compile(r"[+-]?\d{1,3}(?P<separator>[.,'\s])\d{3}(?!(?P=separator))[.,]\d+")
"""A thousands separator, which only the decimal mark after it makes unambiguous."""


@dataclass(frozen=True)
class _Layout:
    columns: list[int]
    """x, y, z; for pairs, the fixed point's and then the moving point's."""
    mm_per_unit: list[float]
    label_column: int | None
    rows: list[Row]
    width: int
    headings: str = ""


def read_text(source: Path | IO[bytes], what: str) -> str:
    text = limits.read_bytes(source, what, limits.MAX_TABLE_BYTES).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{what.capitalize()} is not UTF-8 text; save it as “CSV UTF-8”.")
    return text


def lines_of(text: str, what: str, most: int) -> list[str]:
    too_many = max(text.count("\n"), text.count("\r")) > most
    if too_many or max(map(len, lines := text.replace("−", "-").splitlines()), default=0) > limits.MAX_LINE_LENGTH:
        raise InputError(f"{what.capitalize()} may have {most:,} lines of {limits.MAX_LINE_LENGTH:,} characters.")
    return lines


def numbers_in(row: Row, columns: list[int], width: int, marks: set[str], what: str, blanks: Set[str]) -> list[float]:
    """A cell among `blanks` is NaN. `marks` gathers the file's decimal marks, of which it may use one."""
    number, cells = row
    if any(cells[width:]):
        raise InputError(f"Line {number} of {what} has more values than the table has columns.")
    values = []
    for column in columns:
        cell = cells[column] if column < len(cells) else ""
        if grouped := GROUPED.fullmatch(cell):
            cell = cell.replace(grouped["separator"], "")
        if cell.casefold() in blanks:
            cell = "nan"
        elif not NUMBER.fullmatch(cell):
            found = f"“{cell[:20]}”" if cell else "nothing"
            raise InputError(f"Line {number} of {what} has {found} where a number should be.")
        marks.update(mark for mark in ".," if mark in cell)
        if len(marks) > 1:
            raise InputError(f"Line {number} of {what} (“{cell[:20]}”) mixes decimal points and commas; use one.")
        values.append(float(cell.replace(",", ".")))
    return values


def read_table(text: str) -> tuple[list[str], Points, Space | None]:
    """Each row's label, its three or six coordinates in mm, and the space that the file states, if it does."""
    lines = lines_of(text, _WHAT, limits.MAX_LANDMARK_LINES)
    for separator in ";\t,| ":
        layout = _layout(_split(lines, separator))
        if layout:
            break
    else:
        raise InputError(
            "The landmark file needs the columns fixed_x, fixed_y, fixed_z, moving_x, moving_y and moving_z, or x, y "
            "and z for one image's points."
        )
    if not layout.rows:
        raise InputError("The landmark file holds no points.")
    marks: set[str] = set()
    points = [numbers_in(row, layout.columns, layout.width, marks, _WHAT, set()) for row in layout.rows]
    column = layout.label_column
    labels = [cells[column] if column is not None and column < len(cells) else "" for _, cells in layout.rows]
    preamble = "\n".join(lines[: layout.rows[0][0] - 1])
    return labels, np.array(points) * layout.mm_per_unit, _space(preamble, layout.headings)


def _split(lines: list[str], separator: str) -> list[Row]:
    rows = []
    for number, line in enumerate(lines, start=1):
        # Slicer's .fcsv and NumPy's savetxt put the headings in a comment.
        uncommented = re.sub(r"^\s*#\s+(columns\s*=)?", "", line)
        text = uncommented.strip() if separator == " " else uncommented
        try:
            cells = [cell.strip() for cell in next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])]
        except csv.Error as error:
            raise InputError(f"Line {number} of the landmark file is not a row of a table.") from error
        # "#N/A" and "#1" begin rows of data, which must not pass for comments.
        is_comment = uncommented != line or (line.startswith("#") and len(_numeric(cells)) < 2)
        is_units = all(cell.strip("([])") in ("mm", "", "-") for cell in cells)
        # A spreadsheet's row of totals would pass for one more point.
        is_summary = any(cell.casefold().rstrip(":") in SUMMARIES for cell in cells) and len(_numeric(cells)) >= 3
        if not (is_units or is_summary) and (not is_comment or _coordinate_columns(cells)):
            rows.append((number, cells))
    return rows


def _layout(rows: list[Row]) -> _Layout | None:
    for position, (_, cells) in enumerate(rows[:MOST_LINES_ABOVE]):
        if found := _coordinate_columns(cells):
            names = [cell.casefold() for cell in cells]
            label = next((names.index(name) for name in ("label", "name", "id") if name in names), None)
            units = [next((MM_PER_UNIT[w] for w in _words(cells[i]) if w in MM_PER_UNIT), 1.0) for i in found]
            body = [row for row in rows[position + 1 :] if row[1] != cells]
            # Slicer appends fields that its own heading line does not name.
            width = 1_000 if "associatednodeid" in names else len(cells)
            return _Layout(found, units, label, body, width, " ".join(cells[i] for i in found))
        numeric = _numeric(cells)
        if len(numeric) < 3:
            continue
        if position and sum(map(bool, rows[position - 1][1])) >= len(numeric):
            # Headings that we do not know may put the moving image first, or name other units.
            return None
        label = next((i for i, cell in enumerate(cells) if cell and i not in numeric), None)
        firsts = [row[numeric[0]] if len(row) > numeric[0] else "" for _, row in rows[position:]]
        if len(numeric) in (4, 7) and all(map(str.isdecimal, firsts)) and len(set(firsts)) == len(firsts):
            label = numeric.pop(0)
        if len(numeric) not in (3, 6):
            return None
        return _Layout(numeric, [1.0] * len(numeric), label, rows[position:], len(cells))
    return None


def _numeric(cells: list[str]) -> list[int]:
    return [i for i, cell in enumerate(cells) if NUMBER.fullmatch(cell) or GROUPED.fullmatch(cell)]


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def _coordinate_columns(headings: list[str]) -> list[int] | None:
    found: dict[tuple[int | None, int], list[int]] = {}
    for column, heading in enumerate(headings):
        words = [word for word in _words(heading) if word not in FILLERS and word not in MM_PER_UNIT]
        axes, others = [w for w in words if w in AXES], [w for w in words if w not in AXES]
        if len(axes) == 1 and NOT_MILLIMETRES.intersection(others) and len(words) <= 3:
            found.setdefault((-1, AXES[axes[0]]), []).append(column)
        elif len(axes) == 1 and len(others) <= 1 and all(word in ROLES for word in others):
            found.setdefault((ROLES[others[0]] if others else None, AXES[axes[0]]), []).append(column)
    for roles in ((0, 1), (None,), (0,), (1,), (-1,)):
        keys = [(role, axis) for role in roles for axis in range(3)]
        if all(key in found for key in keys):
            if roles == (-1,):
                raise InputError("The landmarks are in voxels; save them in mm.")
            if any(len(found[key]) > 1 for key in keys):
                raise InputError("Two landmark columns have the same heading; name them fixed_x, moving_x and so on.")
            if len(roles) == 1 and roles[0] is not None and any(role == 1 - roles[0] for role, _ in found):
                return None
            return [found[key][0] for key in keys]
    return None


def _space(preamble: str, headings: str) -> Space | None:
    if "markups fiducial file" in preamble.casefold():
        # Slicer wrote RAS, as 0 or by saying nothing, until version 4.11.
        stated = re.search(r"CoordinateSystem\s*=\s*(\w+)", preamble)
        words = {{"0": "ras", "1": "lps", "2": "ijk"}.get(stated[1], stated[1].casefold()) if stated else "ras"}
    else:
        words = {word for word in _words(preamble) if word in ("ras", "lps")}
        letters = set(_words(headings))
        words |= {space for space in ("ras", "lps") if letters.intersection(space[:2])}
    if words == {"ras", "lps"}:
        raise InputError("The landmark file mentions both RAS and LPS; leave only the one that it holds.")
    if words - {"ras", "lps"}:
        raise InputError("The landmarks are in voxels; save them in mm.")
    return "RAS" if "ras" in words else "LPS" if words else None
