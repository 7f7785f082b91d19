import hashlib
from uuid import UUID

from django.db.models import Prefetch, Q, QuerySet
from django.shortcuts import get_object_or_404

from isowarp_platform.accounts.access import Action, department_ids
from isowarp_platform.accounts.models import Department, Membership, Token, User
from isowarp_platform.audit.models import Event, EventKind
from isowarp_platform.searching import equal_to, matching_words


def list_departments(user: User, action: Action = Action.VIEW) -> QuerySet[Department]:
    """The departments in which the user may do that."""
    return Department.objects.filter(id__in=department_ids(user, action))


def get_department(user: User, department_id: UUID) -> Department:
    return get_object_or_404(list_departments(user), id=department_id)


def list_users(
    user: User, *, search: str = "", department_id: UUID | None = None, role: str = "", active: bool | None = None
) -> QuerySet[User]:
    """The user and the members of the departments they manage, with the `memberships` that they may know of."""
    visible = Membership.objects.filter(Q(user=user) | Q(department_id__in=department_ids(user, Action.MANAGE)))
    users = User.objects.filter(Q(id=user.id) | Q(id__in=visible.values("user_id")))
    if held := equal_to(department_id=department_id, role=role):
        users = users.filter(id__in=visible.filter(held).values("user_id"))
    if active is not None:
        users = users.filter(is_active=active)
    return users.filter(matching_words(search, "full_name", "username")).prefetch_related(
        Prefetch("memberships", visible.select_related("department").order_by("department__name", "role"))
    )


def list_colleagues(user: User) -> QuerySet[User]:
    """For an auditor's filters: everyone who has or had a role in a department that they audit."""
    changes = Event.objects.filter(kind=EventKind.ROLES_CHANGED, department_id__in=department_ids(user, Action.AUDIT))
    return User.objects.filter(id__in=changes.values("subject_id"))


def get_user(user: User, user_id: UUID) -> User:
    return get_object_or_404(list_users(user), id=user_id)


def list_tokens(user: User, *, search: str = "") -> QuerySet[Token]:
    tokens = Token.objects.filter(matching_words(search, "name"), user__in=list_users(user))
    return tokens.select_related("user").order_by("-created_at")


def get_token(user: User, token_id: UUID) -> Token:
    return get_object_or_404(list_tokens(user), id=token_id)


def token_sha256(secret: str) -> str:
    """A token is 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def user_for_token(secret: str) -> User | None:
    return User.objects.filter(is_active=True, tokens__sha256=token_sha256(secret), tokens__revoked_at=None).first()


def token_owner(secret: str) -> User | None:
    """Also for a token that no longer works."""
    return User.objects.filter(tokens__sha256=token_sha256(secret)).first()
