"""Which patients a request has loaded, and which of them the trail already accounts for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from uuid import UUID

if TYPE_CHECKING:
    from isowarp_platform.patients.models import Patient


@dataclass
class Noticed:
    loaded: dict[UUID, "Patient"] = field(default_factory=dict)
    accounted_for: set[UUID | None] = field(default_factory=set)

    @property
    def unrecorded(self) -> list["Patient"]:
        return [patient for key, patient in self.loaded.items() if key not in self.accounted_for]


_current: ContextVar[Noticed | None] = ContextVar("noticed", default=None)


@contextmanager
def noticing() -> Iterator[Noticed]:
    token = _current.set(noticed := Noticed())
    try:
        yield noticed
    finally:
        _current.reset(token)


def loaded(instance: "Patient", **_: object) -> None:
    """Receives `post_init`."""
    if noticed := _current.get():
        noticed.loaded[instance.id] = instance


def account_for(patient_id: UUID | None) -> None:
    if noticed := _current.get():
        noticed.accounted_for.add(patient_id)
