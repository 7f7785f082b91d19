"""Changes to accounts. `user` is who acts; None is whoever runs `isowarp` on the server, and may do anything."""

import secrets
from collections.abc import Collection

from axes.utils import reset as forget_failed_sign_ins
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.utils import timezone

from isowarp.errors import InputError
from isowarp_platform.accounts.access import Action, department_ids, manages_whole_account, require
from isowarp_platform.accounts.models import Department, Membership, Role, Token, User
from isowarp_platform.accounts.selectors import token_sha256
from isowarp_platform.audit.models import EventKind
from isowarp_platform.audit.services import record, record_for_account
from isowarp_platform.entity import Entity


def generate_password() -> str:
    """About 79 bits, without characters that look alike."""
    return "-".join("".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(4)) for _ in range(4))


@transaction.atomic
def create_department(*, user: User | None, name: str) -> Department:
    """An admin who creates a department becomes its admin."""
    require(user, Action.MANAGE)
    department = Department(name=name.strip())
    department.save_checked()
    record(EventKind.DEPARTMENT_CREATED, actor=user, department_id=department.id, subject=department)
    if user:
        _replace_roles(user, user, department, {Role.ADMIN})
    return department


@transaction.atomic
def change_department(*, user: User | None, department: Department, name: str, retention_years: int) -> Department:
    require(user, Action.MANAGE, department.id)
    department.lock()
    before = department.retention_years
    if changed := _change(department, name=name.strip(), retention_years=retention_years):
        record(
            EventKind.DEPARTMENT_CHANGED,
            actor=user,
            department_id=department.id,
            subject=department,
            changed=changed,
            retention_years_before=before,
            retention_years=retention_years,
        )
    return department


@transaction.atomic
def create_user(
    *,
    user: User | None,
    department: Department,
    username: str,
    password: str,
    roles: Collection[Role],
    full_name: str = "",
    sso_name: str = "",
    temporary: bool = False,
) -> User:
    """A `temporary` password must be changed at the first sign-in. With an `sso_name`, the password may be empty."""
    require(user, Action.MANAGE, department.id)
    if not roles:
        raise InputError("A new user needs at least one role.")
    member = User(username=username.strip(), full_name=full_name.strip(), sso_name=sso_name.strip())
    _store_password(member, None if member.sso_name and not password else password, temporary=temporary)
    record(EventKind.USER_CREATED, actor=user, department_id=department.id, subject=member)
    _replace_roles(user, member, department, roles)
    return member


@transaction.atomic
def change_user(*, user: User | None, member: User, full_name: str, sso_name: str) -> None:
    """Another `sso_name` lets the next person of that name at the identity provider claim the account."""
    if user:
        _require_whole_account(user, member)
    member.lock()
    if sso_name.strip() != member.sso_name:
        member.sso_subject = ""
    if changed := _change(member, full_name=full_name.strip(), sso_name=sso_name.strip()):
        record_for_account(EventKind.USER_CHANGED, actor=user, account=member, changed=changed)


@transaction.atomic
def claim_account(*, subject: str, sso_name: str) -> User | None:
    """The account of someone whom the identity provider vouches for, if an admin has made one for them.

    The name counts only the first time: a provider may give it to someone else later, but never the subject.
    """
    if member := User.objects.filter(sso_subject=subject).first():
        return member
    unclaimed = User.objects.filter(sso_subject="", is_active=True).exclude(sso_name="")
    if member := unclaimed.select_for_update(no_key=True).filter(sso_name__iexact=sso_name).first():
        member.sso_subject = subject
        member.save(update_fields=["sso_subject"])
        record_for_account(EventKind.USER_CHANGED, actor=member, account=member, changed=["sso_subject"])
    return member


@transaction.atomic
def drop_temporary_password(member: User) -> None:
    """For someone who signs in through the identity provider, and so would never replace it."""
    member.lock()
    if member.must_change_password:
        _store_password(member, None)
        record_for_account(EventKind.PASSWORD_CHANGED, actor=member, account=member)


@transaction.atomic
def set_roles(*, user: User | None, member: User, department: Department, roles: Collection[Role]) -> None:
    """Replace the member's roles in one department. No roles removes them from it."""
    department.lock()
    require(user, Action.MANAGE, department.id)
    if user and Role.ADMIN not in roles:
        _keep_an_admin(member, department)
    _replace_roles(user, member, department, roles)


@transaction.atomic
def set_active(*, user: User | None, member: User, active: bool) -> None:
    """An inactive user's sessions and tokens stop working; their history stays."""
    if user:
        _require_whole_account(user, member)
        if user == member and not active:
            raise InputError("You cannot deactivate your own account.")
    member.is_active = active
    member.save(update_fields=["is_active"])
    record_for_account(EventKind.USER_ACTIVATED if active else EventKind.USER_DEACTIVATED, actor=user, account=member)


@transaction.atomic
def set_password(
    *, user: User | None, member: User, password: str, current_password: str = "", temporary: bool = False
) -> None:
    """Change one's own password, given the current one, or reset another's. Either ends sessions and a lock-out.

    A reset also revokes the account's tokens, which whoever had the old password could have made.
    """
    member.lock()
    if user == member:
        if not member.check_password(current_password):
            raise InputError("The current password is wrong.")
        if member.must_change_password and password == current_password:
            raise InputError("Choose a password that differs from the temporary one.")
    elif user:
        _require_whole_account(user, member)
    _store_password(member, password, temporary=temporary)
    forget_failed_sign_ins(username=member.username)
    record_for_account(EventKind.PASSWORD_CHANGED, actor=user, account=member)
    if user != member:
        for token in member.tokens.filter(revoked_at=None):
            _revoke(user, token)


@transaction.atomic
def unlock(*, user: User | None, member: User) -> None:
    """End a lock-out, and keep the password."""
    if user:
        _require_whole_account(user, member)
    if forget_failed_sign_ins(username=member.username):
        record_for_account(EventKind.USER_UNLOCKED, actor=user, account=member)


@transaction.atomic
def create_token(*, user: User, name: str, by_command: bool = False) -> tuple[Token, str]:
    """A token for `user` and its secret, which cannot be read again."""
    secret = f"isowarp_{secrets.token_urlsafe(32)}"
    token = Token(user=user, name=name.strip(), sha256=token_sha256(secret))
    token.save_checked()
    record_for_account(EventKind.TOKEN_CREATED, actor=None if by_command else user, account=user, token=str(token.id))
    return token, secret


@transaction.atomic
def revoke_token(*, user: User, token: Token) -> None:
    token.lock()
    if token.user != user and not token.user.memberships.filter(department__in=department_ids(user, Action.MANAGE)):
        raise PermissionDenied("Only its owner or their admin can revoke a token.")
    if not token.revoked_at:
        _revoke(user, token)


def _revoke(actor: User | None, token: Token) -> None:
    token.revoked_at = timezone.now()
    token.save()
    record_for_account(EventKind.TOKEN_REVOKED, actor=actor, account=token.user, token=str(token.id))


def _change(row: Entity, **values: object) -> list[str]:
    """Save what a person typed, and return the names of the fields that differ."""
    changed = [field for field, value in values.items() if getattr(row, field) != value]
    for field in changed:
        setattr(row, field, values[field])
    row.save_checked()
    return changed


def _store_password(member: User, password: str | None, *, temporary: bool = False) -> None:
    """None leaves the account without a password."""
    try:
        if password is not None:
            validate_password(password, member)
    except ValidationError as error:
        raise InputError(error.messages[0]) from None
    member.set_password(password)
    member.must_change_password = temporary and password is not None
    member.save_checked()


def _replace_roles(actor: User | None, member: User, department: Department, roles: Collection[Role]) -> None:
    held = Membership.objects.filter(user=member, department=department)
    before, after = sorted(held.values_list("role", flat=True)), sorted({Role(role).value for role in roles})
    if before != after:
        held.delete()
        Membership.objects.bulk_create(Membership(user=member, department=department, role=role) for role in after)
        record(
            EventKind.ROLES_CHANGED,
            actor=actor,
            department_id=department.id,
            subject=member,
            before=before,
            after=after,
        )


def _keep_an_admin(member: User, department: Department) -> None:
    if not department.memberships.filter(role=Role.ADMIN, user__is_active=True).exclude(user=member).exists():
        raise InputError("A department must keep at least one admin.")


def _require_whole_account(user: User, member: User) -> None:
    """Otherwise one department's admin could take over an account and enter another department with it."""
    require(user, Action.MANAGE)
    if not manages_whole_account(user, member):
        raise PermissionDenied("Only an admin of all this user's departments can change the account.")
