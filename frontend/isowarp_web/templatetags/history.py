"""The history's figures in words. One that is unknown is a dash."""

from django import template

from isowarp_platform.results import uses

register = template.Library()
register.filter(uses.kind_label)
register.filter(uses.uses_in_words)

UNKNOWN = "–"


@register.filter
def percent(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.1f}".removesuffix(".0") + "%"


@register.filter
def millimetres(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.1f} mm"


@register.filter
def duration(hours: float | None) -> str:
    if hours is None:
        return UNKNOWN
    if hours < 1:
        return f"{hours * 60:.0f} min" if hours * 60 >= 1 else "< 1 min"
    return f"{hours:.1f} h" if hours < 48 else f"{hours / 24:.1f} days"
