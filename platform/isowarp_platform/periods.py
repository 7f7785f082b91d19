"""Filters by day, in the installation's time zone."""

from datetime import date, datetime, time

from django.db.models import Q
from django.utils import timezone

# Further out, a day's start or end may not exist in UTC.
FIRST_DAY, LAST_DAY = date(1900, 1, 1), date(9000, 1, 1)


def within(field: str, since: date | None, until: date | None) -> Q:
    """Both days are included. Unlike `__date`, it compares the column itself, which is quick."""
    bounds = {"gte": since and moment(since), "lte": until and moment(until, time.max)}
    return Q(**{f"{field}__{lookup}": bound for lookup, bound in bounds.items() if bound})


def moment(day: date, at: time = time.min) -> datetime:
    return datetime.combine(min(max(day, FIRST_DAY), LAST_DAY), at, timezone.get_current_timezone())
