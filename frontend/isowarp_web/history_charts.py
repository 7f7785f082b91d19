"""The history's Plotly figures. Series differ in pattern or dash as well as in colour."""

from dataclasses import dataclass
from typing import Any

from isowarp_platform.history.roc import Roc
from isowarp_platform.history.trends import Trends

Figure = dict[str, Any]
HEIGHT = 240
BLUE, ORANGE, GREY = "#56b4e9", "#e69f00", "#9aa8ba"
LEGEND = {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"}
MOST_TICKS = 6


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    figure: Figure | None
    """None where there is nothing to draw."""


def trend_charts(trends: Trends) -> list[Chart]:
    def series(column: str, name: str, **style: object) -> Figure:
        values = [getattr(period.tally, column) for period in trends.periods]
        return {"name": name, "x": [period.start.isoformat() for period in trends.periods], "y": values, **style}

    def bars(column: str, name: str, colour: str, pattern: str = "") -> Figure:
        return series(
            column, name, type="bar", marker={"color": colour, "pattern": {"shape": pattern, "solidity": 0.7}}
        )

    def line(column: str, name: str, colour: str = BLUE, dash: str = "solid") -> Figure:
        return series(
            column,
            name,
            mode="lines+markers",
            line={"color": colour, "dash": dash},
            yhoverformat=".3~r",
            cliponaxis=False,
        )

    def spread(column: str) -> list[Figure]:
        return [line(f"median_{column}", "Median"), line(f"p90_{column}", "90th percentile", ORANGE, "dot")]

    def figure(traces: list[Figure], unit: str, **y_axis: object) -> Figure | None:
        if all(value is None for trace in traces for value in trace["y"]):
            return None
        layout = {"height": HEIGHT, "barmode": "stack", "hovermode": "x unified", "showlegend": True, "legend": LEGEND}
        layout["bargap"] = max(0.2, 1 - len(trends.periods) / 8)
        y_axis |= {"title": {"text": unit}, "rangemode": "tozero", "autorangeoptions": {"include": 1}}
        return {"data": traces, "layout": {**layout, "xaxis": _time_axis(trends), "yaxis": y_axis, "margin": {"b": 32}}}

    counts = [bars("accepted", "Accepted", BLUE), bars("rejected", "Rejected", ORANGE, "/")]
    counts.append(bars("withdrawn", "Withdrawn", GREY, "."))
    rates = [line("accepted_percent", "Accepted, of all decided")]
    rates.append(line("override_percent", "Overrides, of all accepted", ORANGE, "dot"))
    return [
        Chart("Decisions", f"By {trends.step}", figure(counts, "Decisions", tickformat=",d", **_whole_steps(trends))),
        Chart("Acceptance and overrides", "An override accepts a failing result", figure(rates, "%", range=[-4, 104])),
        Chart("Estimated error", "Of each result, at its first decision", figure(spread("error_mm"), "mm")),
        Chart("Turnaround", "From the result to its first decision", figure(spread("turnaround_h"), "Hours")),
    ]


def roc_chart(roc: Roc) -> Figure:
    curve = {
        "x": [0, *roc.accepted_flagged],
        "y": [0, *roc.refused_flagged],
        "text": ["Flagging nothing", *(f"Flagging from {threshold:.2f} mm" for threshold in roc.thresholds_mm)],
        "mode": "lines",
        "line": {"color": BLUE},
        "hovertemplate": "%{text}<br>catches %{y:.0%} of the refused<br>and %{x:.0%} of the accepted<extra></extra>",
    }
    chance = {"x": [0, 1], "y": [0, 1], "mode": "lines", "line": {"color": GREY, "dash": "dot"}, "hoverinfo": "skip"}
    axis = {"range": [-0.02, 1.02], "tickformat": ".0%", "constrain": "domain", "dtick": 0.25}
    layout = {
        "height": 340,
        "showlegend": False,
        "xaxis": {**axis, "title": {"text": "Accepted results flagged"}},
        "yaxis": {**axis, "title": {"text": "Refused results flagged"}, "scaleanchor": "x"},
    }
    return {"data": [chance, curve], "layout": layout}


def _time_axis(trends: Trends) -> Figure:
    """Ticks only where a period starts: left to itself, Plotly divides a single day into milliseconds."""
    starts = [period.start.isoformat() for period in trends.periods]
    wording = "%b %Y" if trends.step == "month" else "%-d %b %Y"
    return {"type": "date", "tickvals": starts[:: len(starts) // MOST_TICKS + 1], "tickformat": wording}


def _whole_steps(trends: Trends) -> Figure:
    tallies = [period.tally for period in trends.periods]
    return {"dtick": 1} if all(one.accepted + one.rejected + one.withdrawn < MOST_TICKS for one in tallies) else {}
