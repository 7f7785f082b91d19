"""A library's leave-one-out validation: each fusion's scores by structure, and the learned relation."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

import numpy as np
from django.http import HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh

from isowarp.settings.segmentation import FUSION_LABELS
from isowarp.settings.validation import Validation
from isowarp_platform.atlases.selectors import get_validation, owns, read_findings
from isowarp_web.views.requests import Request, showing_refusal

Figure = dict[str, Any]
MOST_POINTS = 4000


def validation(request: Request, validation_id: UUID) -> HttpResponse:
    """The charts are of the structure whose place in the table the address gives."""
    row = get_validation(request.user, validation_id)
    if request.htmx.trigger == "progress" and not row.job.is_active:
        return HttpResponseClientRefresh()
    library = row.version.library
    context: dict[str, Any] = {"validation": row, "library": library, "own": owns(request.user, library)}
    with showing_refusal(request):
        if (findings := read_findings(row)) and findings.structures:
            context |= _describe(findings, request.GET.get("structure", ""))
    return render(request, "isowarp/atlases/validation.html", context)


def _describe(findings: Validation, asked: str) -> dict[str, Any]:
    variants = {FUSION_LABELS[one.fusion]: one.variant for one in findings.settings.with_each_fusion()}
    structures = sorted(findings.structures, key=str.casefold)
    chosen = {str(index): name for index, name in enumerate(structures)}.get(asked, structures[0])

    def table_row(name: str | None) -> dict[str, Any]:
        scores = [findings.mean_score(variant, name) for variant in variants.values()]
        best = max(score.dice for score in scores if score)
        cases = len({trial.target for trial in (findings.of(name) if name else findings.trials)})
        return {"name": name, "cases": cases, "scores": [(score, score and score.dice == best) for score in scores]}

    relation = findings.relation(chosen, findings.settings.comparison)
    return {
        "methods": list(variants),
        "rows": [table_row(name) for name in structures],
        "overall": table_row(None) if len(structures) > 1 else None,
        "chosen": chosen,
        "relation": relation,
        "scores_figure": _scores_figure(findings, chosen, variants),
        "relation_figure": _relation_figure(findings, chosen, relation.slope),
    }


def _scores_figure(findings: Validation, structure: str, variants: Mapping[str, str]) -> Figure:
    trials = findings.of(structure)
    style = {"type": "box", "boxpoints": "all", "pointpos": 0, "jitter": 0.5, "hoverinfo": "x+text"}
    boxes = [
        style | {"name": label, "x": [t.scores[variant].dice for t in trials], "text": [t.target for t in trials]}
        for label, variant in variants.items()
    ]
    axes = {"xaxis": {"title": {"text": "Dice"}}, "yaxis": {"autorange": "reversed", "automargin": True}}
    return {"data": boxes, "layout": {"height": 380, "showlegend": False, **axes}}


def _relation_figure(findings: Validation, structure: str, slope: float) -> Figure | None:
    if not (rows := findings.centred(structure, findings.settings.comparison)):
        return None
    similarity, dice = (np.concatenate(column) for column in zip(*rows, strict=True))
    shown, ends = slice(None, None, len(dice) // MOST_POINTS + 1), np.array([similarity.min(), similarity.max()])
    dots = {"mode": "markers", "name": "An atlas on a target", "marker": {"size": 5, "opacity": 0.6}}
    return {
        "data": [
            dots | {"x": similarity[shown].round(5).tolist(), "y": dice[shown].round(4).tolist()},
            {"mode": "lines", "name": "The fit", "x": ends.tolist(), "y": (slope * ends).tolist()},
        ],
        "layout": {
            "height": 380,
            "showlegend": False,
            "xaxis": {"title": {"text": "Similarity, less the target's mean"}},
            "yaxis": {"title": {"text": "Dice, less the target's mean"}},
        },
    }
