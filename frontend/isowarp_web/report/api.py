"""The report's download. Its route is here, and not with the others, because the platform knows nothing of pages."""

from uuid import UUID

from django.http import FileResponse
from ninja import Router

from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.description import answers
from isowarp_platform.rest import Request
from isowarp_platform.results.selectors import get_result
from isowarp_platform.results.services import download_name, record_result

router = Router(tags=["results"])
NAME = "report.pdf"


@router.get("/results/{uuid:result_id}/report", openapi_extra=answers("application/pdf"))
def get_report(request: Request, result_id: UUID) -> FileResponse:
    """The PDF report, as the result stands now."""
    return download_report(request.auth, result_id)


def download_report(user: User, result_id: UUID) -> FileResponse:
    """A report carries no geometry, so whoever may see the result may have it, auditors included."""
    from isowarp_web.report.document import write_report  # ReportLab and the fonts load only when one is wanted

    result = get_result(user, result_id)
    document = write_report(user, result)
    record_result(EventKind.REPORTED, result, actor=user, file=NAME, review_state=str(result.standing))
    return FileResponse(document, as_attachment=True, filename=download_name(result, NAME))
