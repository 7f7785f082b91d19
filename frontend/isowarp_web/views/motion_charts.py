"""The figures of the motion and model pages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from isowarp_platform.viewing.manifests import Manifest
from isowarp_web.views.charts import plain
from isowarp_web.wording import in_words

Figure = dict[str, Any]
Values = NDArray[np.float64]

ERROR_WINDOW_S = 10.0
_MOST_POINTS = 6_000
_LEGEND = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 1, "xanchor": "right"}
_FILLING = {"height": None}
"""Such a chart takes its element's height."""
_FLAGS = ("unexplained", "shifted", "surprising")
_DIRECTIONS = {"Left": "dot", "Posterior": "dash", "Superior": "solid"}


def trajectories(series: Manifest) -> Figure:
    """One reading at a time, chosen from a menu. It starts on the one that moves most of the first structure."""
    step = len(series["times_s"]) // _MOST_POINTS + 1
    times, flagged = np.array(series["times_s"])[::step], np.isin(series["statuses"], _FLAGS)
    actual, forecast, half = (np.array(series[kind], float) for kind in ("actual", "forecast", "half_band"))
    readings = [
        (plain(group["name"] if len(group["axes"]) == 1 else f"{group['name']}: {axis}"), group["first"] + order)
        for group in series["groups"]
        for order, axis in enumerate(group["axes"])
        if np.ptp(actual[group["first"] + order]) > 1e-3 or not group["first"] + order
    ]
    lead = series["groups"][min(1, len(series["groups"]) - 1)]
    shown = lead["first"] + int(np.ptp(actual[lead["first"] :][: len(lead["axes"])], axis=1).argmax())
    shown = shown if shown in [column for _, column in readings] else 0
    marks = _listed(np.array(series["times_s"])[flagged])

    def lines(column: int) -> list[Any]:
        middle, reach = forecast[column, ::step], half[column, ::step]
        rows = (middle - reach, middle + reach, middle, actual[column, ::step], actual[column, flagged])
        return [_listed(row) for row in rows]

    styles: list[Figure] = [
        {"line": {"width": 0}, "showlegend": False, "hoverinfo": "skip"},
        {"name": "90% band", "line": {"width": 0}, "fill": "tonexty", "fillcolor": "#f3c56b44", "hoverinfo": "skip"},
        {"name": "Forecast", "line": {"color": "#f3c56b", "width": 1.5}},
        {"name": "Tracked", "line": {"color": "#5ed6e6", "width": 1.5}},
        {"name": "Flagged", "mode": "markers", "x": marks, "marker": {"color": "#ff958a", "symbol": "x", "size": 8}},
    ]
    menu = {
        "buttons": [{"label": name, "method": "restyle", "args": [{"y": lines(column)}]} for name, column in readings],
        "active": [column for _, column in readings].index(shown),
        "x": 0,
        "xanchor": "left",
        "y": 1.02,
        "yanchor": "bottom",
        "bgcolor": "#c9d3e0",
        "font": {"color": "#11161d"},
    }
    data = [
        {"x": times.tolist(), "y": y, "mode": "lines"} | style for y, style in zip(lines(shown), styles, strict=True)
    ]
    return {"data": data, "layout": _layout("Time (s)", "Position (mm)") | _FILLING | {"updatemenus": [menu]}}


def errors(series: Manifest) -> Figure | None:
    """The running RMS error of the first group of readings. None if nothing was forecast."""
    columns = slice(len(series["groups"][0]["axes"]))
    actual, times = np.array(series["actual"][columns], float), np.array(series["times_s"])
    scored = np.isfinite(np.array(series["forecast"][0], float)) & ~np.isin(
        series["statuses"], ("unexplained", "missing")
    )
    if not scored.any():
        return None
    width, step = max(round(ERROR_WINDOW_S / np.median(np.diff(times))), 1), int(scored.sum()) // _MOST_POINTS + 1
    kinds = {
        "held": ("Last position held", "#9aa8ba", "dot"),
        "frozen": ("Fixed model", "#b9a3ff", "dash"),
        "forecast": ("Trained online", "#f3c56b", "solid"),
    }
    data = []
    for kind, (name, colour, dash) in kinds.items():
        squares = ((np.array(series[kind][columns], float) - actual)[:, scored] ** 2).sum(0)
        running = np.sqrt(np.maximum(uniform_filter1d(squares, width), 0))
        line = {"name": name, "mode": "lines", "line": {"color": colour, "dash": dash}}
        data.append(line | {"x": times[scored][::step].tolist(), "y": _listed(running[::step])})
    layout = _layout("Time (s)", f"RMS error in {ERROR_WINDOW_S:g} s (mm)", rangemode="tozero")
    layout["xaxis"]["range"] = times[[0, -1]].tolist()  # the same as the trajectory's, which stands above it
    return {"data": data, "layout": layout | _FILLING}


def through_the_breath(record: Manifest) -> list[tuple[str, Figure]]:
    """Each structure's centre, from its mean position."""
    figures = []
    for structure in record.get("structures", []):
        path = np.subtract(structure["centres_mm"], np.mean(structure["centres_mm"], axis=0))
        percents = [*record["trajectory_percent"], 100]
        data = [
            {"name": name, "mode": "lines", "line": {"dash": dash}, "x": percents, "y": _listed(np.r_[y, y[0]])}
            for (name, dash), y in zip(_DIRECTIONS.items(), path.T, strict=True)
        ]
        figures.append((structure["name"], {"data": data, "layout": _layout("Phase (%)", "From mid-position (mm)")}))
    return figures


def loss_curves(curves: dict[str, list[float]]) -> list[tuple[str, Figure]]:
    """One figure for each term, since their sizes differ a thousandfold."""

    def line(values: list[float]) -> Figure:
        """A term is zero until its phase of the training starts."""
        begun = np.trim_zeros(values, "f")
        return {"mode": "lines", "x": curves["step"][len(values) - len(begun) :], "y": begun}

    return [
        (in_words(name), {"data": [line(values)], "layout": _layout("Step", plain(in_words(name)))})
        for name, values in curves.items()
        if name != "step"
    ]


def _layout(across: str, up: str, **y_axis: str) -> Figure:
    axes = {"xaxis": {"title": {"text": across}}, "yaxis": {"title": {"text": up}, **y_axis}}
    return {"height": 285, "legend": _LEGEND, "margin": {"t": 44}, "modebar": {"orientation": "v"}, **axes}


def _listed(values: Values) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.round(3).tolist()]
