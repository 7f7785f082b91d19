"""The charts and tables of a calibration study. A criterion keeps its colour in all of them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from isowarp.settings.criteria import CRITERIA
from isowarp.settings.study import MAP_LABELS, Analysis, GammaRow, GammaTable, Score, StudyReport

Figure = dict[str, Any]

COLOURS = {
    "dice": "#b9a3ff",
    "jaccard": "#f29bd4",
    "hausdorff": "#9aa8ba",
    "hausdorff_95": "#7fb0ff",
    "hausdorff_mean": "#ff958a",
    "nmi": "#f3c56b",
    "ssim": "#5ed6e6",
    "estimate": "#6fd6a8",
}
DASHES = {"dice": "dash", "jaccard": "dot", "hausdorff": "longdash", "hausdorff_95": "dashdot", "nmi": "longdashdot"}
"""So that no two curves differ only in a colour that some readers cannot tell apart."""
GUIDE = {"mode": "lines", "line": {"color": "#46556a", "dash": "dot"}, "showlegend": False, "hoverinfo": "skip"}
COLUMNS = 4


def _columns(pairs: Sequence[Sequence[float]]) -> dict[str, list[float]]:
    return {"x": [pair[0] for pair in pairs], "y": [pair[1] for pair in pairs]}


def _named(criterion: str) -> dict[str, Any]:
    colour = {"color": COLOURS[criterion]}
    line = colour | {"dash": DASHES.get(criterion, "solid")}
    return {"name": CRITERIA[criterion].label, "legendgroup": criterion, "line": line, "marker": colour}


def roc_figure(analysis: Analysis, active: Mapping[str, Any] | None) -> Figure:
    """The points on offer are dots, and the active one is a star."""
    data: list[dict[str, Any]] = [{"x": [0, 1], "y": [0, 1], **GUIDE}]
    rates = "flags %{y:.0%} of the bad and %{x:.0%} of the good<extra></extra>"
    for score in analysis["scores"]:
        if not (area := score["pooled_auroc"]):
            continue
        style, points = _named(score["criterion"]), list(score["operating_points"].values())
        name = f"{style['name']}: {area['value']:.2f} ({area['low']:.2f}–{area['high']:.2f})"
        hover = {"hovertemplate": f"{style['name']}<br>{rates}"}
        data.append({**_columns(score["roc"]), **style, **hover, "name": name, "mode": "lines"})
        marker = {
            "color": COLOURS[score["criterion"]],
            "size": [18 if point == active else 8 for point in points],
            "symbol": ["star" if point == active else "circle" for point in points],
            "opacity": 1,
        }
        places = _columns([(1 - point["specificity"], point["sensitivity"]) for point in points])
        data.append({**places, **style, **hover, "marker": marker, "mode": "markers", "showlegend": False})
    axis = {"range": [-0.02, 1.02], "tickformat": ".0%"}
    layout = {
        "height": 600,
        "legend": {"orientation": "h", "y": -0.13, "yanchor": "top", "tracegroupgap": 0, "itemwidth": 40},
        "xaxis": {**axis, "title": {"text": "Acceptable cases flagged"}},
        "yaxis": {**axis, "title": {"text": "Unacceptable cases flagged"}},
    }
    return {"data": data, "layout": layout}


def prediction_figure(analysis: Analysis) -> Figure | None:
    """A panel for each criterion, all on one scale."""
    scores = [score for score in analysis["scores"] if score["predictions"]]
    if not scores:
        return None
    true_mm = [true for score in scores for true, _ in score["predictions"]]
    margin = 0.08 * (max(true_mm) - min(true_mm))
    span, rows = [min(true_mm) - margin, max(true_mm) + margin], math.ceil(len(scores) / COLUMNS)
    grid = {"rows": rows, "columns": COLUMNS, "pattern": "independent", "ygap": 0.35}
    layout: dict[str, Any] = {"height": 40 + 290 * rows, "grid": grid, "showlegend": False, "annotations": []}
    data = []
    for index, score in enumerate(scores):
        own = str(index + 1) if index else ""
        axes, style = {"xaxis": f"x{own}", "yaxis": f"y{own}"}, _named(score["criterion"])
        dots = {"mode": "markers", "marker": {**style["marker"], "size": 4, "opacity": 0.6}}
        hover = {"hovertemplate": "%{x:.2f} mm, predicted %{y:.2f} mm<extra></extra>"}
        data += [{"x": span, "y": span, **axes, **GUIDE}, {**_columns(score["predictions"]), **axes, **dots, **hover}]
        layout[f"xaxis{own}"] = {"range": span, "title": {"text": "True error (mm)"}}
        layout[f"yaxis{own}"] = {"range": span, "title": {"text": "" if index % COLUMNS else "Predicted error (mm)"}}
        above = {"xref": f"x{own} domain", "yref": f"y{own} domain", "x": 0.5, "y": 1, "yanchor": "bottom"}
        layout["annotations"].append({**above, "text": style["name"], "showarrow": False})
    return {"data": data, "layout": layout}


def by_condition(report: StudyReport, experiment: str) -> tuple[list[str], dict[str, list[Score | None]]]:
    """The conditions of an experiment, and each criterion's score under them."""
    apart = (f"{experiment}-all", f"{experiment}-estimated")
    analyses = [one for one in report["analyses"] if one["experiment"] == experiment and one["key"] not in apart]
    scores = [{score["criterion"]: score for score in one["scores"]} for one in analyses]
    rows = {name: [found.get(name) for found in scores] for name in COLOURS if any(name in found for found in scores)}
    return [one["condition"] for one in analyses], rows


def condition_figure(conditions: list[str], rows: Mapping[str, Sequence[Score | None]]) -> Figure:
    data = [
        {"x": conditions, "y": [s["auroc"]["value"] if s and s["auroc"] else None for s in scores], **_named(name)}
        for name, scores in rows.items()
    ]
    return {
        "data": data,
        "layout": {"height": 340, "legend": {"tracegroupgap": 0}, "yaxis": {"title": {"text": "AUROC"}}},
    }


def gamma_rows(table: GammaTable) -> dict[str, list[GammaRow]]:
    return {label: [row for row in table["rows"] if row["criterion"] == name] for name, label in MAP_LABELS.items()}
