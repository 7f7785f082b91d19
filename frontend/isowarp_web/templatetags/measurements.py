"""Filters for a result's measurements."""

from django import template

from isowarp_web import measurements

register = template.Library()
register.filter(measurements.grouped)
register.filter(measurements.limit_in_words)
register.filter(measurements.short_label)
