"""Dose-volume histograms, and Plotly's script, which comes from its Python package and never from a CDN."""

import html
from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from django.http import FileResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_GET

from isowarp_platform.radiotherapy.histograms import Curve
from isowarp_web.overlays import Overlays
from isowarp_web.views.requests import Request


def plotly_path() -> Path:
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))


@require_GET
@cache_control(private=True, max_age=365 * 24 * 3600, immutable=True)
def plotly_script(request: Request) -> FileResponse:
    return FileResponse(plotly_path().open("rb"), content_type="text/javascript; charset=utf-8")


def plain(text: str) -> str:
    """Plotly reads tags and entities in any text, so users' text goes through this."""
    return html.escape(text, quote=False)


def histogram_context(curves: list[Curve], overlays: Overlays) -> dict[str, object]:
    """Each curve takes the colour that its structure has in the viewer, which gives one to those that have none."""
    if not curves:
        return {}
    colours = {str(entry["id"]): entry["colour"] for one in overlays.structure_sets for entry in one["structures"]}
    return {
        "curves": [
            _with_ranges(curve) | {"colour": colours.get(curve["structure_id"], curve["colour"])} for curve in curves
        ],
        "quantity": next((dose["quantity"] for dose in overlays.doses if dose["shown"]), "Dose"),
    }


def _with_ranges(curve: Mapping[str, Any]) -> dict[str, Any]:
    """Each figure of a curve that has a band gets the values of both its edges."""
    edges = [edge["measurements"] for edge in curve.get("band", [])]
    figures = zip(curve["measurements"], *edges, strict=True)
    return {**curve, "measurements": [one | {"range": [end["value"] for end in ends]} for one, *ends in figures]}
