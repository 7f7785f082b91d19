"""The report's pages. Each names the patient and where the result stands, since pages get separated."""

from io import BytesIO
from typing import Any

from django.utils import timezone
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import BaseDocTemplate, Flowable, SimpleDocTemplate

from isowarp_platform.accounts.models import User
from isowarp_platform.results.computations import computation_of
from isowarp_platform.results.models import Result, ReviewState
from isowarp_platform.results.standing import check_signed
from isowarp_platform.results.uses import uses_in_words
from isowarp_platform.reviews.selectors import list_comments, list_decisions
from isowarp_web.report import fonts, outcomes, sections
from isowarp_web.report.text import SMALL, STRONG, Style, Text, draw_line, fitted
from isowarp_web.wording import RESULT_STATES

MARGIN = 18 * mm
LEFT = MARGIN + 6
"""Where text begins, inside the padding of ReportLab's frame."""
DISCLAIMER = "Isowarp is not a certified medical device."
PAGE_COUNT = "count"


class _Counting(Canvas):
    """Every page refers to one drawing of their number, which is made last. So a missing page can be noticed."""

    def save(self) -> None:
        self.beginForm(PAGE_COUNT)
        draw_line(self, A4[0] - LEFT - 20, 11 * mm, f"of {self.getPageNumber() - 1}", SMALL)
        self.endForm()
        super().save()


def write_report(user: User, result: Result) -> BytesIO:
    """The result as it stands now. Raises InputError if it is no longer what was signed."""
    check_signed(result)
    state, printed = RESULT_STATES[result.standing], f"Printed {sections.moment(timezone.now())} by {user}"

    if result.standing == ReviewState.ACCEPTED and result.why_not_accepted:
        state = "Not for clinical use"

    def frame(canvas: Canvas, document: BaseDocTemplate) -> None:
        width, height = A4
        draw_line(canvas, LEFT, height - 12 * mm, fitted(result.patient.label, SMALL, 290), SMALL)
        draw_line(canvas, LEFT + 300, height - 12 * mm, f"{result.id.hex[:8]} · {state}", SMALL)
        draw_line(canvas, LEFT, 11 * mm, DISCLAIMER, SMALL)
        draw_line(canvas, LEFT + 170, 11 * mm, fitted(printed, SMALL, 255), SMALL)
        draw_line(canvas, width - LEFT - 48, 11 * mm, f"Page {document.page}", SMALL)
        canvas.doForm(PAGE_COUNT)

    output = BytesIO()
    margins: dict[str, Any] = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), MARGIN)
    # A file's properties travel further than its pages, so they name no patient.
    document = SimpleDocTemplate(
        output, pagesize=A4, title=f"{result.label}: review report", author="Isowarp", **margins
    )
    with fonts.LOCK:
        document.build(_story(user, result), onFirstPage=frame, onLaterPages=frame, canvasmaker=_Counting)
    output.seek(0)
    return output


def _story(user: User, result: Result) -> list[Flowable]:
    computation, decisions = computation_of(result.job), list(list_decisions(user, result))
    if why := result.why_not_accepted:
        standing = Text(f"Not for clinical use. {why}", sections.ALARM)
    else:
        some = " Only the structures that the signature lists are accepted." if decisions[0].rejected_parts else ""
        standing = Text(f"Accepted for: {uses_in_words(result.permitted_uses)}.{some}", STRONG)
    return [
        Text(f"{computation.label}: review report", Style(17, fonts.BOLD)),
        standing,
        *sections.patient(result),
        *sections.request(computation, result),
        *sections.proposal(result),
        *sections.signatures(decisions),
        *outcomes.outcome(result),
        *sections.pictures(computation, result, decisions[0].rejected_parts if decisions else []),
        *outcomes.histograms(result),
        *sections.measurements(result),
        *sections.remarks(result, list(list_comments(user, result))),
        *sections.record(result),
    ]
