from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from ninja import Router, Schema
from ninja.pagination import paginate

from isowarp_platform.accounts import erasing, selectors, services
from isowarp_platform.accounts.models import Department, Role, Token, User
from isowarp_platform.patients.selectors import get_patient
from isowarp_platform.rest import Request

router = Router(tags=["accounts"])


class Named(Schema):
    name: str


class DepartmentSettings(Named):
    retention_years: int


class DepartmentOut(DepartmentSettings):
    id: UUID


class MembershipOut(Schema):
    department: DepartmentOut
    role: Role


class UserOut(Schema):
    id: UUID
    username: str
    full_name: str
    is_active: bool
    sso_name: str
    memberships: list[MembershipOut]


class Roles(Schema):
    department_id: UUID
    roles: list[Role]


class NewUser(Roles):
    username: str
    password: str = ""
    full_name: str = ""
    sso_name: str = ""
    temporary: bool = False


class UserDetails(Schema):
    full_name: str
    sso_name: str


class Activity(Schema):
    is_active: bool


class Password(Schema):
    password: str
    current_password: str = ""
    temporary: bool = False


class TokenOut(Named):
    id: UUID
    user_id: UUID
    created_at: datetime
    revoked_at: datetime | None


class NewToken(Schema):
    token: TokenOut
    secret: str


class Erasing(Schema):
    ground: erasing.Ground


@router.get("/me", response=UserOut)
def me(request: Request) -> User:
    return selectors.get_user(request.auth, request.auth.id)


@router.get("/departments", response=list[DepartmentOut])
@paginate
def list_departments(request: Request) -> QuerySet[Department]:
    return selectors.list_departments(request.auth)


@router.post("/departments", response={201: DepartmentOut})
def create_department(request: Request, body: Named) -> Department:
    """The admin who creates it becomes its admin."""
    return services.create_department(user=request.auth, name=body.name)


@router.put("/departments/{uuid:department_id}", response=DepartmentOut)
def change_department(request: Request, department_id: UUID, body: DepartmentSettings) -> Department:
    department = selectors.get_department(request.auth, department_id)
    return services.change_department(user=request.auth, department=department, **body.dict())


@router.get("/users", response=list[UserOut])
@paginate
def list_users(request: Request) -> QuerySet[User]:
    """Yourself, and the members of the departments that you manage."""
    return selectors.list_users(request.auth)


@router.post("/users", response={201: UserOut})
def create_user(request: Request, body: NewUser) -> User:
    department = selectors.get_department(request.auth, body.department_id)
    member = services.create_user(user=request.auth, department=department, **body.dict(exclude={"department_id"}))
    return selectors.get_user(request.auth, member.id)


@router.put("/users/{uuid:user_id}", response={204: None})
def change_user(request: Request, user_id: UUID, body: UserDetails) -> None:
    services.change_user(user=request.auth, member=selectors.get_user(request.auth, user_id), **body.dict())


@router.post("/users/{uuid:user_id}/unlock", response={204: None})
def unlock(request: Request, user_id: UUID) -> None:
    services.unlock(user=request.auth, member=selectors.get_user(request.auth, user_id))


@router.put("/users/{uuid:user_id}/roles", response={204: None})
def set_roles(request: Request, user_id: UUID, body: Roles) -> None:
    """Replace the user's roles in one department. An empty list removes them from it."""
    member = selectors.get_user(request.auth, user_id)
    department = selectors.get_department(request.auth, body.department_id)
    services.set_roles(user=request.auth, member=member, department=department, roles=body.roles)


@router.put("/users/{uuid:user_id}/active", response={204: None})
def set_active(request: Request, user_id: UUID, body: Activity) -> None:
    services.set_active(user=request.auth, member=selectors.get_user(request.auth, user_id), active=body.is_active)


@router.put("/users/{uuid:user_id}/password", response={204: None})
def set_password(request: Request, user_id: UUID, body: Password) -> None:
    """Changing your own needs `current_password`. Resetting another's revokes their tokens."""
    services.set_password(user=request.auth, member=selectors.get_user(request.auth, user_id), **body.dict())


@router.get("/tokens", response=list[TokenOut])
@paginate
def list_tokens(request: Request) -> QuerySet[Token]:
    return selectors.list_tokens(request.auth)


@router.post("/tokens", response={201: NewToken})
def create_token(request: Request, body: Named) -> dict[str, object]:
    """The secret is shown this once."""
    token, secret = services.create_token(user=request.auth, name=body.name)
    return {"token": token, "secret": secret}


@router.delete("/tokens/{uuid:token_id}", response={204: None})
def revoke_token(request: Request, token_id: UUID) -> None:
    services.revoke_token(user=request.auth, token=selectors.get_token(request.auth, token_id))


@router.get("/patients/{uuid:patient_id}/erasure", response=erasing.Prospect)
def get_prospect(request: Request, patient_id: UUID) -> erasing.Prospect:
    """What erasing the patient would remove, and what stands in the way."""
    return erasing.prospect_of_erasing(request.auth, get_patient(request.auth, patient_id))


@router.post("/patients/{uuid:patient_id}/erasure", response={204: None})
def erase_patient(request: Request, patient_id: UUID, body: Erasing) -> None:
    """It cannot be undone."""
    erasing.erase_patient(user=request.auth, patient=get_patient(request.auth, patient_id), ground=body.ground)
