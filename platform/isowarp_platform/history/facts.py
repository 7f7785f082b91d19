"""The few numbers of each decision that trends need, in one query however many decisions there are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db import connection
from django.db.models import Case, F, FloatField, Func, Q, QuerySet, When
from django.db.models.expressions import Combinable
from numpy.typing import NDArray

from isowarp_platform.history.selectors import SUPERSEDED
from isowarp_platform.results.models import ProposedVerdict
from isowarp_platform.reviews.models import Decision, Verdict

Columns = dict[str, NDArray[np.float64]]


@dataclass(frozen=True)
class Facts:
    ids: list[str]
    """Newest first."""
    columns: Columns
    """Times are in seconds, verdicts are places in their choices, and what is unknown is NaN."""


class Epoch(Func):
    """A time in seconds. Parsing every row's date in Python would take longer than the query."""

    template = "EXTRACT(EPOCH FROM %(expressions)s)::float"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "ROUND((julianday(%(expressions)s) - 2440587.5) * 86400, 3)"
        return self.as_sql(compiler, connection, template=template, **context)


def facts_of(decisions: QuerySet[Decision]) -> Facts:
    wanted: dict[str, Combinable] = {
        "at": Epoch("created_at"),
        "ready_at": Epoch("result__created_at"),
        "number": F("number"),
        "verdict": _code("verdict", Verdict.values),
        "proposed": _code("result__proposed_verdict", ProposedVerdict.values),
        "override": Case(When(~Q(override_reason=""), 1), default=0),
        "superseded": Case(When(SUPERSEDED, 1), default=0),
        "error_mm": F("result__predicted_error_mm"),
    }
    query, rows = decisions.values_list("id", *wanted.values()).query, []
    if not query.is_empty():
        # Django's conversion of every value would take as long as the query.
        with connection.cursor() as cursor:
            cursor.execute(*query.sql_with_params())
            rows = cursor.fetchall()
    table = np.array([row[1:] for row in rows], float).reshape(-1, len(wanted))
    return Facts([str(row[0]) for row in rows], dict(zip(wanted, table.T.copy(), strict=True)))


def _code(field: str, values: list[str]) -> Case:
    return Case(*(When(Q(**{field: value}), code) for code, value in enumerate(values)), default=-1)
