"""The limits on guessing passwords. django-axes keeps the count, for each username at each address."""

from datetime import timedelta

from axes.models import AccessAttempt
from django.conf import settings
from django.db.models import QuerySet, Sum
from django.http import HttpRequest
from django.utils import timezone

FAILURES_FOR_A_USERNAME = 5
FAILURES_FOR_AN_ADDRESS = 100
"""Stops one password being tried on every name. It is high because a terminal server gives many people one address."""


def failure_limit(request: HttpRequest, credentials: object) -> int:
    """With a limit of 0, django-axes refuses every username."""
    from_there = _recent().filter(ip_address=getattr(request, "axes_ip_address", None))
    failures = from_there.aggregate(all=Sum("failures_since_start", default=0))["all"]
    return FAILURES_FOR_A_USERNAME if failures < FAILURES_FOR_AN_ADDRESS else 0


def locked_usernames() -> set[str]:
    """Those that are locked out at some address."""
    counted = _recent().values("username", "ip_address").annotate(failures=Sum("failures_since_start"))
    return {str(row["username"]) for row in counted.filter(failures__gte=FAILURES_FOR_A_USERNAME)}


def _recent() -> QuerySet[AccessAttempt]:
    since = timezone.now() - timedelta(hours=settings.AXES_COOLOFF_TIME)
    attempts: QuerySet[AccessAttempt] = AccessAttempt.objects.filter(attempt_time__gte=since)
    return attempts
