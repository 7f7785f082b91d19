from dataclasses import replace
from datetime import datetime
from typing import Any
from uuid import UUID

from ninja import Router, Schema
from ninja.pagination import paginate

from isowarp.settings.tolerances import Tolerances
from isowarp_platform.accounts.selectors import get_department
from isowarp_platform.rest import Request, StrictSchema
from isowarp_platform.settings_schemas import schema_of
from isowarp_platform.tolerances import selectors, services
from isowarp_platform.tolerances.models import Profile

router = Router(tags=["tolerances"])

Values: Any = schema_of(Tolerances)


class NewProfile(StrictSchema):
    values: Values
    reason: str
    supersedes: int


class ProfileOut(Schema):
    version: int
    values: dict[str, Any]
    reason: str
    author_id: UUID | None
    created_at: datetime | None

    @staticmethod
    def resolve_created_at(profile: Profile) -> datetime | None:
        return profile.created_at if profile.version else None


@router.get("/departments/{uuid:department_id}/tolerances", response=list[ProfileOut])
@paginate
def list_profiles(request: Request, department_id: UUID) -> list[Profile]:
    """Newest first. The first is in force, and the last, version 0, is the built-in one."""
    return selectors.list_profiles(request.auth, get_department(request.auth, department_id))


@router.post("/departments/{uuid:department_id}/tolerances", response={201: ProfileOut})
def change_tolerances(request: Request, department_id: UUID, body: NewProfile) -> Profile:
    """Put a new version in force. `supersedes` is the one in force now, whose other values it keeps."""
    department = get_department(request.auth, department_id)
    current = selectors.profile_in_force(department.id).tolerances
    return services.change_tolerances(
        user=request.auth,
        department=department,
        tolerances=replace(current, **body.values.model_dump(exclude_unset=True)),
        reason=body.reason,
        supersedes=body.supersedes,
    )
