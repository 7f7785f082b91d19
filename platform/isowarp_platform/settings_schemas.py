"""The API's schemas for the classes in `isowarp.settings`."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, create_model

from isowarp.settings import Method, Option
from isowarp.settings.schema import Settings


def schema_of(kind: type[Settings]) -> Any:
    """A method's also has its `name`, which tells it from the others."""
    fields: dict[str, Any] = {option.name: _field_for(option) for option in kind.options()}
    if issubclass(kind, Method):
        fields |= {"name": (Literal[kind.name], ...), "__doc__": kind.summary()}
    return create_model(kind.__name__, __config__=ConfigDict(extra="forbid", strict=True), **fields)


def _field_for(option: Option) -> tuple[Any, Any]:
    low, high = option.limits or (None, None)
    kind = Literal[option.choices] if option.choices else option.kind
    return kind, Field(option.default, description=option.help, ge=low, le=high)
