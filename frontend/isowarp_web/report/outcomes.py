"""What a result of each kind found: the figures that its user came for."""

from collections.abc import Callable, Mapping, Sequence
from html import unescape
from typing import Any, cast

from reportlab.platypus import KeepTogether, Spacer

from isowarp_platform.derivations.models import Derivation
from isowarp_platform.derivations.selectors import read_histograms
from isowarp_platform.jobs.models import JobKind
from isowarp_platform.motion import player
from isowarp_platform.results.computations import computation_of
from isowarp_platform.results.models import Result
from isowarp_platform.viewing.manifests import read_json
from isowarp_web import wording
from isowarp_web.poses import rigid_motion
from isowarp_web.report.charts import MOST_LINES, Chart, Line
from isowarp_web.report.sections import ALARM, TITLE, Section, facts, heading, table
from isowarp_web.report.text import SMALL, Text
from isowarp_web.views import motion_charts

MOST_PLACES = 5
DOSE_FIGURES = ("volume", "unknown", "mean", "min", "d98", "d95", "d50", "d2", "max")


def outcome(result: Result) -> Section:
    return OUTCOMES[result.kind](result) if result.kind in OUTCOMES else iter(())


def histograms(result: Result) -> Section:
    if not (curves := read_histograms(result)):
        return
    quantity, known = wording.dose_quantity(result.details.get("dose_type", "")), [c for c in curves if c["dose_gy"]]
    note = "Cumulative, of the part whose dose is known." + " Thin lines are what the 90% bound allows." * (
        "band" in curves[0]
    )
    for start in range(0, len(known), MOST_LINES):
        lines = [_cumulative(curve, curve["volume_cc"]) for curve in known[start : start + MOST_LINES]]
        yield from _chart("Dose-volume histograms", note, Chart(lines, f"{quantity} (Gy)", "Volume (%)"))
    shown = [[one for one in curve["measurements"] if one["name"] in DOSE_FIGURES] for curve in curves]
    headings = ["Structure", *(f"{one['label']}\n({one['unit']})" for one in shown[0])]
    rows = [[Text(curve["name"]), *map(_dose_figure, figures)] for curve, figures in zip(curves, shown, strict=True)]
    yield table(headings, rows, [22, *[78 / len(shown[0])] * len(shown[0])])


def _registration(result: Result) -> Section:
    if motion := rigid_motion(result):
        rows = [["Shift (mm)", *motion.shifts_mm], ["Turn (°)", *motion.turns_degrees]]
        yield from heading(motion.title)
        yield table(["", "Left", "Posterior", "Superior"], [list(map(Text, row)) for row in rows], [25] * 4)
        yield Text(motion.note, SMALL)
    if places := result.details.get("worst_places"):
        rows = [
            [
                wording.position_in_words(place["position_mm"]),
                *(f"{place[name]:.1f} mm" for name in ("error_mm", "bound_mm")),
                f"{wording.figure(place['volume_cc'])} cc",
            ]
            for place in places[:MOST_PLACES]
        ]
        yield from heading("Worst places", room=120)
        yield table(["LPS", "Estimated error", "90% bound", "Size"], [list(map(Text, row)) for row in rows], [25] * 4)


def _accumulation(result: Result) -> Section:
    yield from heading("Doses")
    for number, term in enumerate(cast(Derivation, computation_of(result.job)).terms.all(), start=1):
        way = f"warped from {term.registration.moving.label}" if term.registration else "not warped"
        counted = wording.fractions_counted(term.fractions, term.delivered)
        yield Text(f"{term.dose.label}\n{counted}; {way}", label=f"Dose {number}")
    if general_gy := result.settings["alpha_beta_gy"]:
        own = (f"{one['alpha_beta_gy']:g} Gy in {one['structure']}" for one in result.settings["alpha_beta_in"])
        yield from facts(("Alpha/beta", "; ".join([f"{general_gy:g} Gy", *own])))


def _location(result: Result) -> Section:
    pose = result.details
    if pose["verdict"] == "fail":
        yield from (*heading("Couch correction"), Text("The match failed, so there is no correction.", ALARM))
        return
    rows = [
        [
            Text(wording.in_words(axis["name"])),
            Text(f"{wording.signed(axis['value'])} {axis['unit']}"),
            Text(f"± {axis['uncertainty']:.2f} {axis['unit']}"),
            Text("Weakly determined" * axis["weak"], ALARM),
        ]
        for axis in pose["couch"] or pose["offset"]
    ]
    if pose["couch"]:
        about = f"{pose['setup']['patient_position']}, about the isocentre at LPS "
        note = f"Add these to the couch's readings. IEC 61217, {about}"
    else:
        note = "These X-rays do not describe a couch. The turns are about LPS "
    centre_mm = pose["setup"]["isocentre_mm"] if pose["couch"] else pose["pivot_mm"]
    yield from heading("Couch correction" if pose["couch"] else "The patient's offset from the CT", room=150)
    yield table(["Axis", "Value", "95% interval", ""], rows, [25] * 4)
    yield Text(f"{note}{wording.position_in_words(centre_mm)}.", SMALL)


def _tracking(result: Result) -> Section:
    if series := read_json(result.viewer_folder / player.SERIES):
        figure = motion_charts.trajectories(series)
        low, high, forecast, tracked = (Line(one.get("name", ""), one["x"], one["y"]) for one in figure["data"][:4])
        lines = [tracked, *([Line(forecast.name, forecast.x, forecast.y, (low, high))] if forecast.points else [])]
        [menu] = figure["layout"]["updatemenus"]
        note = f"{unescape(menu['buttons'][menu['active']]['label'])}. Thin lines are the forecast's 90% band."
        yield from _chart("Trajectory", note, Chart(lines, "Time (s)", "Position (mm)"))


def _breathing(result: Result) -> Section:
    for name, figure in motion_charts.through_the_breath(result.details):
        lines = [Line(one["name"], one["x"], one["y"]) for one in figure["data"]]
        yield from _chart("Path through one breath", name, Chart(lines, "Phase (%)", "From mid-position (mm)"))


def _chart(title: str, note: str, chart: Chart) -> Section:
    yield KeepTogether([Spacer(0, 11), Text(title, TITLE), Text(note, SMALL), Spacer(0, 3), chart])


def _cumulative(curve: Mapping[str, Any], volume_cc: float) -> Line:
    percents: Sequence[float] = [100 * cc / volume_cc for cc in (curve["at_least_cc"][0], *curve["at_least_cc"])]
    edges = [_cumulative(edge, volume_cc) for edge in curve.get("band", []) if edge["dose_gy"]]
    return Line(curve["name"], [0, *curve["dose_gy"]], percents, edges)


def _dose_figure(one: Mapping[str, Any]) -> Text:
    if one["value"] is None:
        return Text("unknown", SMALL)
    words = f"{one['value']:.2f}" if one["unit"] == "Gy" else wording.figure(one["value"])
    return Text(words, ALARM) if one["name"] == "unknown" and one["value"] else Text(words)


OUTCOMES: dict[str, Callable[[Result], Section]] = {
    JobKind.REGISTRATION: _registration,
    JobKind.ACCUMULATION: _accumulation,
    JobKind.LOCATION: _location,
    JobKind.TRACKING: _tracking,
    JobKind.MOTION_MODEL: _breathing,
}
