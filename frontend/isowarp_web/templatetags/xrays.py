from collections.abc import Iterable

from django import template

from isowarp.io.dicom.header import XRAY_MODALITIES
from isowarp_platform.patients.models import Series, Study

register = template.Library()


@register.filter
def is_xrays(series: Series) -> bool:
    return series.modality in XRAY_MODALITIES


@register.filter
def has_xrays(studies: Iterable[tuple[Study, Iterable[Series]]]) -> bool:
    return any(is_xrays(series) for _, all_series in studies for series in all_series)
