from datetime import date
from typing import Annotated, Literal
from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from ninja import Query, Router, Schema
from ninja.pagination import paginate
from pydantic import StringConstraints

from isowarp_platform.audit.api import DescribedPage
from isowarp_platform.description import answers
from isowarp_platform.history import selectors
from isowarp_platform.history.exporting import export_history
from isowarp_platform.history.facts import facts_of
from isowarp_platform.history.trends import Trends, trends_of
from isowarp_platform.jobs.models import JobKind
from isowarp_platform.rest import Request
from isowarp_platform.results.models import ProposedVerdict
from isowarp_platform.reviews.models import Decision
from isowarp_platform.tables import Format

router = Router(tags=["history"])


class HistoryFilters(Schema):
    patient_id: UUID | None = None
    reviewer_id: UUID | None = None
    department_id: UUID | None = None
    kind: JobKind | None = None
    method: Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")] | None = None
    verdict: Literal["accepted", "rejected", "withdrawn", "override"] | None = None
    proposed_verdict: ProposedVerdict | None = None
    since: date | None = None
    until: date | None = None

    def decisions(self, request: Request) -> QuerySet[Decision]:
        return selectors.list_decisions(request.auth, **self.dict(exclude_none=True))


@router.get("/history", response=list[selectors.Entry])
@paginate(DescribedPage, describe=selectors.describe)
def list_history(request: Request, filters: Query[HistoryFilters]) -> QuerySet[Decision, UUID]:
    """Every decision, newest first, with what the software had proposed."""
    return filters.decisions(request).values_list("id", flat=True)


@router.get("/history/trends", response=Trends)
def get_trends(request: Request, filters: Query[HistoryFilters]) -> Trends:
    """Totals, trends and the ROC of the estimated error against the standing decisions."""
    return trends_of(facts_of(filters.decisions(request)).columns)


@router.get("/history/export", openapi_extra=answers("application/json", "text/csv"))
def export(request: Request, filters: Query[HistoryFilters], format: Format = Format.JSON) -> StreamingHttpResponse:
    return export_history(user=request.auth, decisions=filters.decisions(request), format=format)
