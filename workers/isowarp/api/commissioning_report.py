"""The commissioning report, as a PDF that a physicist signs and files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.lib.units import mm
from reportlab.platypus import Flowable, Paragraph, SimpleDocTemplate, Spacer, Table

from isowarp.qa.trials import TRIALS, Outcome

_STYLES = getSampleStyleSheet()
_METHOD = (
    "Each trial simulates two scans of a digital torso with independent noise, writes them as DICOM, reads and "
    "registers them, writes the result as a DICOM REG, and compares that file with the known motion over the body. "
    "Rigid results must lie within half a voxel along each axis, and deformations within one voxel on average, after "
    "AAPM TG-132. Two trials are wrong on purpose, and quality assurance must say so. The phantom is simulated: this "
    "does not replace tests with the department's own scanners, patients and planning system."
)


def write_report(outcomes: Sequence[Outcome], system: Mapping[str, str], path: Path) -> None:
    failed = [outcome.trial.name for outcome in outcomes if not outcome.passed]
    summary = f"FAILED: {', '.join(failed)}." if failed else "Every trial that was run passed."
    story: list[Flowable] = [
        _text("Isowarp commissioning report", "Title"),
        _text(f"{summary} {len(outcomes)} of {len(TRIALS)} trials were run.", "Heading3"),
        *(_text(f"{name}: {value}") for name, value in system.items()),
        Spacer(0, 4 * mm),
        _text(_METHOD),
        Spacer(0, 4 * mm),
        _table(outcomes),
        Spacer(0, 14 * mm),
        _text("Reviewed by ______________________________      Date ________________"),
    ]
    margins: dict[str, Any] = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), 16 * mm)
    SimpleDocTemplate(str(path), pagesize=A4, title="Isowarp commissioning report", **margins).build(story)


def _text(words: str, style: str = "Normal") -> Paragraph:
    return Paragraph(escape(words), _STYLES[style])


def _table(outcomes: Sequence[Outcome]) -> Table:
    rows: list[list[object]] = [["Trial", "Figure", "Value", "Limit", ""]]
    style: list[Any] = [("FONTNAME", (0, 0), (-1, 0), "Helvetica-Bold"), ("VALIGN", (0, 0), (-1, -1), "TOP")]
    for outcome in outcomes:
        first, trial = len(rows), outcome.trial
        for label, value, limit, met in _figures(outcome):
            if met is False:
                style.append(("TEXTCOLOR", (2, len(rows)), (-1, len(rows)), colors.firebrick))
            rows.append(["", _text(label), value, limit, {True: "met", False: "NOT MET", None: ""}[met]])
        rows[first][0] = _text(f"{trial.name}: {trial.description}")
        style += [("SPAN", (0, first), (0, len(rows) - 1)), ("LINEABOVE", (0, first), (-1, first), 0.4, colors.grey)]
    return Table(rows, [width * mm for width in (50, 54, 24, 30, 20)], style=style, repeatRows=1)


def _figures(outcome: Outcome) -> list[tuple[str, str, str, bool | None]]:
    figures = [
        (
            item.label,
            "none" if item.value is None else f"{item.value:.2f} {item.unit}",
            "" if item.limit is None else f"at {item.limit_is} {item.limit:.3g}",
            item.within_limit,
        )
        for item in outcome.measurements
    ]
    if outcome.verdict:
        allowed = outcome.trial.verdicts
        figures.append(("Proposed verdict", outcome.verdict, " or ".join(allowed), outcome.verdict in allowed))
    return [*figures, (outcome.problem, "", "", False)] if outcome.problem else figures
