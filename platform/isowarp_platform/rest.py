"""What the apps' routes share."""

from django.http import HttpRequest
from ninja.pagination import LimitOffsetPagination
from pydantic import BaseModel, ConfigDict, Field

from isowarp_platform.accounts.models import User


class Request(HttpRequest):
    """A request that has passed the API's authentication."""

    auth: User


class Paging(LimitOffsetPagination):
    """Ninja's own takes an offset of any size, which overflows in the database."""

    class Input(LimitOffsetPagination.Input):
        offset: int = Field(0, ge=0, le=2**31)


class StrictSchema(BaseModel):
    """For a body whose optional members change the result, so that a misspelt one is refused and not ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
