"""`{% chart figure "What it shows" %}` embeds a Plotly figure, which `charts.js` draws."""

import json
import re
from functools import cache
from importlib.metadata import version
from typing import Any

import plotly.io
from django import template
from django.urls import reverse

from isowarp_web.views.charts import plotly_path

register = template.Library()


@register.inclusion_tag("isowarp/parts/chart.html")
def chart(figure: Any, label: str, classes: str = "") -> dict[str, object]:
    """`figure` is a `plotly.graph_objects.Figure`, a dict with "data" and "layout", or None for a script to fill."""
    embedded = None
    if figure is not None:
        embedded = json.loads(plotly.io.to_json(figure, validate=False))
        embedded.get("layout", {}).pop("template", None)  # the page's own colours take its place
    return {
        "figure": json.dumps(embedded) if embedded else "",
        "label": label,
        "classes": classes,
        "plotly_url": f"{reverse('plotly_script')}?version={version('plotly')}",
        "style_ids": _style_ids(),
    }


@cache
def _style_ids() -> str:
    """The IDs of the inline styles for maps that Plotly adds unless the page has those IDs. No chart needs them."""
    return " ".join(re.findall(r'getElementById\("([0-9a-f]{64})"\)', plotly_path().read_text(encoding="utf-8")))
