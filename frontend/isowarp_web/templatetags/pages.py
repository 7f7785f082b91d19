"""Tags and filters for Isowarp's templates."""

from collections.abc import Iterable
from uuid import UUID

from django import template
from django.forms.utils import flatatt
from django.template.loader import render_to_string
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from isowarp_platform.accounts.access import allowed_actions
from isowarp_platform.jobs.models import Job, JobKind
from isowarp_platform.jobs.services import NEEDS
from isowarp_platform.network.models import Sending
from isowarp_platform.notices.selectors import list_notices
from isowarp_platform.patients.models import Patient, Series, Upload, Volume
from isowarp_platform.radiotherapy.models import RtObject
from isowarp_platform.results.computations import computation_of
from isowarp_platform.results.models import Computation
from isowarp_platform.results.uses import Use, kind_label, uses_in_words
from isowarp_platform.worklist import NO_VERDICT
from isowarp_web import wording
from isowarp_web.poses import rigid_motion

register = template.Library()
register.filter(wording.figure)
register.filter(wording.value_in_words)
register.filter(wording.in_words)
register.filter(wording.fractions_counted)
register.filter(wording.signed)
register.filter(rigid_motion)
register.filter(wording.signer)
register.filter(kind_label)
register.filter(uses_in_words)


@register.simple_tag(takes_context=True)
def allowed(context: template.RequestContext, department_id: UUID | None = None) -> dict[str, bool]:
    """What to offer: `{% allowed as may %}`, then `may.upload`. It asks once for each department on a page."""
    known: dict[UUID | None, dict[str, bool]] = vars(context.request).setdefault("allowed_by_department", {})
    if department_id not in known:
        known[department_id] = {action.name.lower(): True for action in allowed_actions(context["user"], department_id)}
    return known[department_id]


@register.simple_tag(takes_context=True)
def may_control(context: template.RequestContext, job: Job) -> bool:
    return NEEDS[JobKind(job.kind)].name.lower() in allowed(context, job.department_id)


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("isowarp/icons.svg"), name
    )


@register.simple_tag
def state_badge(state: str) -> SafeString:
    return format_html('<span class="badge {}">{}</span>', state, wording.RESULT_STATES[state])


@register.simple_tag
def verdict_badge(verdict: str) -> SafeString:
    """Each verdict has a sign of its own, so that it does not rest on colour."""
    return format_html('<span class="badge verdict {}">{}</span>', verdict, wording.VERDICTS[verdict or NO_VERDICT])


@register.filter
def use_label(use: str) -> str:
    return str(Use(use).label)


@register.filter
def dimensions(values: list[float]) -> str:
    """A shape or spacing as scanners print it: columns × rows × slices."""
    return " × ".join(map(wording.value_in_words, reversed(values)))


@register.simple_tag(takes_context=True)
def nav_link(context: template.RequestContext, label: str, route: str, *routes_within: str) -> SafeString:
    match = context.request.resolver_match
    current = {"aria-current": "page"} if match and match.url_name in (route, *routes_within) else {}
    return format_html('<a href="{}"{}>{}</a>', reverse(route), flatatt(current), label)


@register.filter
def any_running(requests: Iterable[Computation | Sending | Upload]) -> bool:
    return any(request.job and request.job.is_active for request in requests)


@register.simple_tag(takes_context=True)
def refresh_interval(context: template.RequestContext, *lists: Iterable[Computation | Sending | Upload]) -> str:
    """Quick only for whoever waits, since everyone else's open lists would together fill the server."""
    active = [one.job for rows in lists for one in rows if one.job and one.job.is_active]
    return "1s" if any(job.requested_by_id == context["user"].id for job in active) else "10s"


@register.filter
def page_url(request: Computation | Job) -> str:
    """The page of a request for a result. Given its job, this costs a query for each kind of request."""
    computation = computation_of(request) if isinstance(request, Job) else request
    return reverse(computation.page_name, args=[computation.id])


@register.filter
def review_url(job: Job) -> str:
    """A link that leads on to the job's page, and costs no query."""
    return reverse("open_job", args=[job.id])


@register.simple_tag(takes_context=True)
def unread_notices(context: template.RequestContext) -> int:
    return list_notices(context["user"], unread=True).count()


@register.simple_tag
def summary(computation: Computation) -> SafeString:
    return render_to_string(f"isowarp/summaries/{computation.job.kind}.html", {"computation": computation})


@register.filter
def in_frames(volumes: Iterable[Volume], structure_set: RtObject) -> list[Volume]:
    return [volume for volume in volumes if volume.frame_of_reference in structure_set.references["frames"]]


@register.filter
def of_patient(all_series: Iterable[Series], patient: Patient) -> list[Series]:
    return [series for series in all_series if series.study.patient_id == patient.id]
