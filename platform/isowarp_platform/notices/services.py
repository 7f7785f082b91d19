"""Who hears of what. A notice is written in the transaction of the change that it tells of."""

from collections.abc import Iterable, Sequence
from functools import partial
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from isowarp.errors import InputError
from isowarp_platform.accounts.access import ALLOWED, Action
from isowarp_platform.accounts.models import Membership, User
from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.jobs.models import Job, JobKind, JobState
from isowarp_platform.notices.mailing import send_emails
from isowarp_platform.notices.models import Mailbox, Notice, NoticeKind
from isowarp_platform.notices.selectors import list_notices
from isowarp_platform.results.models import Result, ReviewState

QUIET_WHEN_READY = (JobKind.STAGING, JobKind.HISTOGRAMS)
"""Their pages show them as they finish."""
LEAVING = (EventKind.DOWNLOADED, EventKind.EXPORTED, EventKind.SENT, EventKind.REPORTED)


def tell_of_job(job: Job, **_: object) -> None:
    """Its requester hears that it ended, and reviewers hear of a result. A failure always reaches someone."""
    if job.kind == JobKind.ATLAS_REGISTRATION:  # It only helps another job, which has its own notices.
        return
    if job.state == JobState.FAILED:
        tell(job, NoticeKind.FAILED, [job.requested_by_id] if job.requested_by_id else members(job, Action.REGISTER))
    elif job.state == JobState.SUCCEEDED and job.kind not in QUIET_WHEN_READY:
        reviewers = members(job, Action.DECIDE) if Result.objects.filter(job=job, undermined=False).exists() else []
        tell(job, NoticeKind.READY, [job.requested_by_id, *reviewers])


def tell_of_decision(result: Result, *, actor: User, flagged: Sequence[Result], narrowed: bool = False) -> None:
    """Whoever asked for a result, signed it or took a copy hears what became of it."""
    told = _involved(result)
    if narrowed:
        tell(result.job, NoticeKind.NARROWED, told - {actor.id})
        told = set()
    if result.review_state == ReviewState.AWAITING_SECOND:
        told |= members(result.job, Action.DECIDE)
    else:
        waiting = Notice.objects.filter(job=result.job, kind__in=[NoticeKind.READY, NoticeKind.AWAITING_SECOND])
        waiting.filter(read_at=None).update(read_at=timezone.now())
    tell(result.job, NoticeKind(result.review_state), told - {actor.id})
    for one in flagged:
        tell(one.job, NoticeKind.UNACCEPTED, _involved(one) - {actor.id})


def tell(job: Job, kind: NoticeKind, user_ids: Iterable[UUID | None]) -> None:
    told = members(job, Action.VIEW).intersection(user_ids)
    notices = Notice.objects.bulk_create(Notice(user_id=user_id, job=job, kind=kind) for user_id in told)
    if notices and settings.NOTICE_EMAIL:
        transaction.on_commit(partial(send_emails, notices), robust=True)


def members(job: Job, action: Action) -> set[UUID]:
    held = Membership.objects.filter(department_id=job.department_id, role__in=ALLOWED[action], user__is_active=True)
    return set(held.values_list("user_id", flat=True))


def mark_read(*, user: User, notice_ids: Sequence[UUID] | None = None, job: Job | None = None) -> int:
    """Those named, those of one job, or else all."""
    unread = list_notices(user, unread=True)
    unread = unread if notice_ids is None else unread.filter(id__in=notice_ids)
    unread = unread.filter(job=job) if job else unread
    return unread.update(read_at=timezone.now()) if unread.exists() else 0


@transaction.atomic
def set_email_address(*, user: User, address: str) -> None:
    """An empty one ends the emails."""
    Mailbox.objects.filter(user=user).delete()
    if address := address.strip():
        if not settings.NOTICE_EMAIL:
            raise InputError("This site sends no email.")
        Mailbox(user=user, address=address).save_checked()


def _involved(result: Result) -> set[UUID | None]:
    events = Event.objects.filter(subject_id=result.id).values_list("kind", "actor_id")
    signers = result.decisions.values_list("reviewer_id", "countersignature__reviewer_id")
    return {
        result.job.requested_by_id,
        *(actor_id for kind, actor_id in events if kind in LEAVING),
        *(user_id for pair in signers for user_id in pair),
    }
