"""What the report says, section by section."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from html import unescape
from pathlib import Path
from typing import Any

from django.utils import dateformat, timezone
from django.utils.html import strip_tags
from PIL import Image
from reportlab.lib.colors import HexColor
from reportlab.platypus import CondPageBreak, Flowable, KeepTogether, Spacer, Table

from isowarp.measurement import Measurement
from isowarp_platform import viewing
from isowarp_platform.jobs.models import JobKind
from isowarp_platform.patients.models import Volume, readable_name
from isowarp_platform.registrations.guidance import Guidance
from isowarp_platform.registrations.models import Registration
from isowarp_platform.results.models import Computation, Result
from isowarp_platform.results.uses import Use, uses_in_words
from isowarp_platform.reviews.models import Comment, Decision, Verdict
from isowarp_web import wording
from isowarp_web.measurements import evidence, grouped, limit_in_words, short_label
from isowarp_web.report.figures import RULE, ColourBar, Panes, Swatch
from isowarp_web.report.fonts import BOLD
from isowarp_web.report.pictures import Pane, Strip, strips
from isowarp_web.report.text import BODY, SMALL, STRONG, Style, Text
from isowarp_web.templatetags.pages import summary

Section = Iterator[Flowable]
ALARM = Style(font=BOLD, colour=HexColor("#b3261e"))
TITLE = Style(11, BOLD)
LEGEND_COLUMNS = 4
MOST_HASHES = 30
MOST_UNSPLIT_ROWS = 12
_OWN_PICTURES: dict[str, tuple[str, str]] = {
    JobKind.LOCATION: ("X-ray", "With the CT's edges before the match, and after it."),
    JobKind.TRACKING: ("Worst frame", "The true frame is magenta and its estimate green; where they agree it is grey."),
}


def moment(at: datetime) -> str:
    return dateformat.format(timezone.localtime(at), "j F Y, H:i T")


def heading(words: str, room: float = 70) -> Section:
    yield from (CondPageBreak(room), Spacer(0, 11), Text(words, TITLE), Spacer(0, 2))


def table(headings: Sequence[str], rows: Sequence[list[Any]], percents: Sequence[float]) -> Table:
    style: list[Any] = [
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LINEBELOW", (0, 0), (-1, -1), 0.3, RULE),
        ("LEFTPADDING", (0, 0), (-1, -1), 0),
        ("RIGHTPADDING", (0, 0), (-1, -1), 2),
        ("BOTTOMPADDING", (0, 0), (-1, -1), 1),
    ]
    cells = [[Text(words, SMALL) for words in headings], *rows]
    return Table(cells, colWidths=[f"{percent}%" for percent in percents], repeatRows=1, style=style)


def facts(*pairs: tuple[str, object]) -> Section:
    """Those without a value are left out."""
    yield from (Text(str(value), label=label) for label, value in pairs if value)


def patient(result: Result) -> Section:
    person = result.patient
    yield from heading("Patient")
    yield Text(
        "\n".join(filter(None, map(readable_name, person.name.split("=")))) or person.display_name, STRONG, label="Name"
    )
    yield from facts(
        ("ID", person.dicom_id or "Not given"),
        ("Born", person.birth_date and dateformat.format(person.birth_date, "j F Y")),
        ("Sex", person.sex),
        ("Department", person.department),
    )


def request(computation: Computation, result: Result) -> Section:
    by = f"by {computation.job.requested_by}" if computation.job.requested_by else "automatically"
    lines = (" ".join(unescape(line).split()) for line in strip_tags(summary(computation)).splitlines())
    yield from heading("Request")
    yield from facts(
        ("Requested", f"{moment(computation.created_at)}, {by}"),
        ("What", "\n".join(filter(None, lines))),
        *((wording.in_words(role), _described(volume)) for role, volume in volumes_of(computation).items()),
        ("Region", _region(computation)),
        *(
            ("Came through", f"{one.label} {one.id.hex[:8]}: {wording.RESULT_STATES[one.standing].lower()}")
            for one in result.sources.all()
        ),
        ("Intended use", Use(result.intended_use).label if result.intended_use else "Not stated"),
        ("Accuracy needed", result.accuracy_mm and f"{wording.value_in_words(float(result.accuracy_mm))} mm"),
    )


def volumes_of(computation: Computation) -> dict[str, Volume]:
    """By the name of the field that holds each."""
    named = (field.name for field in computation._meta.fields if field.related_model is Volume)
    return {name: volume for name in named if (volume := getattr(computation, name))}


def proposal(result: Result) -> Section:
    if result.proposed_verdict:
        yield from heading("The software's proposal")
        yield Text(
            wording.VERDICTS[result.proposed_verdict],
            ALARM if result.proposed_verdict == "fail" else STRONG,
            label="Verdict",
        )
        error = None if result.predicted_error_mm is None else f"{result.predicted_error_mm:.1f} mm"
        reasons = "\n".join(f"• {reason}" for reason in result.proposal_reasons)
        yield from facts(("Estimated error", error), ("Reasons", reasons))


def signatures(decisions: Sequence[Decision]) -> Section:
    yield from heading("Signatures")
    if not decisions:
        yield Text("Nobody has signed this result.")
    for decision in decisions:
        superseded = "" if decision is decisions[0] else " (superseded)"
        by = wording.signer(decision.reviewer)
        signed = f"{decision.get_verdict_display()} by {by}, {moment(decision.created_at)}{superseded}"
        yield Text(signed, BODY if superseded else STRONG, label=f"Decision {decision.number}")
        level = "Not stated" if decision.level is None else f"{decision.level} · {decision.get_level_display()}"
        if decision.verdict != Verdict.WITHDRAWN:
            yield Text(level, label="Accuracy level")
        if decision.verdict == Verdict.ACCEPTED:
            yield Text(uses_in_words(decision.uses).capitalize(), label="Permitted for")
        yield from facts(
            ("Structures accepted", ", ".join(decision.accepted_parts)),
            ("Not accepted", ", ".join(decision.rejected_parts)),
            ("Reason for override", decision.override_reason),
            ("Comment", decision.comment),
        )
        if second := decision.second:
            yield from facts(
                (
                    "Second signature",
                    f"{wording.signer(second.reviewer)}, {moment(second.created_at)}\n{second.comment}".strip(),
                )
            )
        elif decision.needs_second:
            yield Text("Required, and not given", ALARM, label="Second signature")
        yield from (Text(decision.sha256, SMALL, label="SHA-256"), Spacer(0, 6))


def pictures(computation: Computation, result: Result, left_out: Sequence[str]) -> Section:
    """The result's own pictures or, with none, planes through its scene. Those stay on one page, to be compared."""
    own = sorted((name for name in sorted(result.file_hashes) if Path(name).match("picture-*.png")), key=len)
    for number, name in enumerate(own):
        title, caption = _OWN_PICTURES.get(result.kind, ("Picture", ""))
        views = result.details.get("views", [])
        title += f" {number + 1}: {views[number]['label']}" if number < len(views) else ""
        with Image.open(result.checked_file(name)) as picture:
            figure = Panes([Pane(picture.convert("RGBA"), "", {})], tallest=240)
        yield KeepTogether([Spacer(0, 11), Text(title, TITLE), Text(caption, SMALL), Spacer(0, 3), figure])
    cut = () if own else strips(_scene_folder(computation, result), result.viewer_folder, left_out)
    if parts := [part for strip in cut if strip.panes for part in _strip(strip)]:
        yield KeepTogether(parts)


def _strip(strip: Strip) -> Section:
    yield from (Spacer(0, 11), Text(strip.title, TITLE))
    if strip.caption:
        yield Text(strip.caption, SMALL)
    yield from (Spacer(0, 3), Panes(strip.panes))
    if strip.scale:
        yield ColourBar(strip.scale)
    if swatches := [Swatch(name, colour) for name, colour in strip.legend]:
        rows = [swatches[start : start + LEGEND_COLUMNS] for start in range(0, len(swatches), LEGEND_COLUMNS)]
        cells = [[*row, *[""] * (LEGEND_COLUMNS - len(row))] for row in rows]
        yield Table(cells, colWidths=["25%"] * LEGEND_COLUMNS, rowHeights=13)


def measurements(result: Result) -> Section:
    if not result.measurements:
        return
    rows: list[list[object]] = []
    whole: list[Any] = []
    for group in grouped(evidence(result.measurements)):
        figures = [_row(one) for one in (*group.judged, *group.others)]
        if group.structure:  # On another page, its figures would have no name.
            rows.append([Text(group.structure, STRONG), "", "", ""])
            whole.append(("NOSPLIT", (0, len(rows)), (-1, len(rows) + min(len(figures), MOST_UNSPLIT_ROWS))))
        rows += figures
    listed = table(("Measurement", "Value", "Tolerance", "Outcome"), rows, (57, 16, 15, 12))
    listed.setStyle(whole)
    yield from (*heading("Measurements", room=100), listed)


def remarks(result: Result, comments: Sequence[Comment]) -> Section:
    if result.notes:
        yield from heading("Notes")
        yield from map(Text, result.notes)
    if comments:
        yield from heading("Comments")
    for comment in comments:
        yield from (Text(f"{comment.author}, {moment(comment.created_at)}", SMALL), Text(comment.text), Spacer(0, 4))


def record(result: Result) -> Section:
    settings = dict(result.settings)
    yield from heading("Method, and what a signature binds", room=150)
    yield from facts(
        ("Method", wording.in_words(str(settings.pop("name", "")))),
        ("Settings", wording.value_in_words(settings).replace("\n", "; ")),
        ("Software", f"Isowarp {result.software_version}, on {result.device}"),
        *((wording.in_words(name), version) for name, version in result.versions.items()),
    )
    yield Text(result.sha256, SMALL, label="Result (SHA-256)")
    for label, hashes in (("Inputs", result.input_hashes), ("Files", result.file_hashes)):
        if len(hashes) > MOST_HASHES:
            yield Text(f"{len(hashes)}, each of whose hashes the result's own covers", SMALL, label=label)
        elif hashes:
            yield Text("\n".join(f"{name}  {sha256}" for name, sha256 in hashes.items()), SMALL, label=label)


def _region(computation: Computation) -> str:
    if not isinstance(computation, Registration):
        return ""
    region = Guidance.from_record(computation.guidance).region
    return region.label if region else "The whole body"


def _described(volume: Volume) -> str:
    day = dateformat.format(volume.series.date, "j F Y") if volume.series.date else "no date"
    size, spacing = (
        " × ".join(map(wording.value_in_words, reversed(one))) for one in (volume.shape, volume.spacing_mm)
    )
    return f"{volume.label}, {day}; {size} voxels of {spacing} mm"


def _scene_folder(computation: Computation, result: Result) -> Path:
    """Its own scene, or else that of the volume on which its contours or dose lie."""
    if viewing.read_manifest(result.viewer_folder) or not (volumes := volumes_of(computation)):
        return result.viewer_folder
    return next(iter(volumes.values())).viewer_folder


def _row(one: Measurement) -> list[object]:
    missing = "Failed" if one.state == "failed" else "Not applicable"
    value = missing if one.value is None else f"{wording.figure(one.value)} {one.unit}"
    limit = f"{limit_in_words(one)} {one.unit}" if one.limit is not None else ""
    outcome = {True: Text("Within"), False: Text("Not met", ALARM), None: Text("")}[one.within_limit]
    return [[Text(short_label(one)), *([Text(one.note, SMALL)] if one.note else [])], Text(value), Text(limit), outcome]
