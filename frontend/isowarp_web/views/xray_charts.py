"""The final errors of X-ray alignments, as Jaganathan et al. plot them."""

from collections.abc import Mapping
from typing import Any

_CURVES = {"cumulative": "Share of the starts within it", "density": "Density per decade"}
_DASHES = ("solid", "dash", "dot", "dashdot")


def error_figures(distributions: Mapping[str, Mapping[str, Any]]) -> list[tuple[str, dict[str, Any]]]:
    """From `xray.evaluation.distributions`: one figure for each kind of curve, with a line for each method."""
    figures = []
    for kind, title in _CURVES.items() if distributions else ():
        data = []
        for index, (method, curves) in enumerate(distributions.items()):
            line = {"dash": _DASHES[index % len(_DASHES)], "shape": "hv" if kind == "cumulative" else "linear"}
            data.append({"name": method, "mode": "lines", "x": curves[kind][0], "y": curves[kind][1], "line": line})
        across = {"title": {"text": "Final error (mm)"}, "type": "log", "dtick": 1}
        legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom"}
        layout = {"height": 320, "xaxis": across, "yaxis": {"title": {"text": title}}, "legend": legend}
        figures.append((f"Final error: {title.lower()}", {"data": data, "layout": layout | {"margin": {"t": 44}}}))
    return figures
