"""The filter by days that lists share."""

from datetime import date, datetime, time

from django.db.models import Q
from django.utils import timezone

# Further out, a day's start or end may not exist in UTC.
FIRST_DAY, LAST_DAY = date(1900, 1, 1), date(9000, 1, 1)


def within_days(since: date | None, until: date | None, field: str = "created_at") -> Q:
    """A condition on when a row was made, in the site's time zone, with both days included."""
    ends = {f"{field}__gte": (since, time.min), f"{field}__lte": (until, time.max)}
    return Q(**{lookup: moment(day, at) for lookup, (day, at) in ends.items() if day})


def moment(day: date, at: time = time.min) -> datetime:
    return datetime.combine(min(max(day, FIRST_DAY), LAST_DAY), at, timezone.get_current_timezone())
