"""What forms, the API, the command and stored records need to know about a settings class."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar, Self, TypeVar, get_args, get_type_hints

from isowarp.errors import InputError

T = TypeVar("T")
Value = float | int | bool | str


def setting(default: T, help: str, *, limits: tuple[float, float] | None = None) -> T:
    """Declare one setting."""
    return field(default=default, metadata={"help": help, "limits": limits})


@dataclass(frozen=True)
class Option:
    """One setting, described for whoever offers it to a user."""

    name: str
    kind: type[Value]
    default: Value
    help: str
    choices: tuple[str, ...]
    limits: tuple[float, float] | None

    @property
    def label(self) -> str:
        words = self.name.replace("_", " ").capitalize()
        stem, _, last = words.rpartition(" ")
        unit = {"mm": "mm", "percent": "%", "degrees": "°"}.get(last)
        return f"{stem} ({unit})" if stem and unit else words

    def check(self, value: object) -> None:
        accepted = (int, float) if self.kind is float else self.kind
        if not isinstance(value, accepted) or (isinstance(value, bool) and self.kind is not bool):
            wanted = {float: "a number", int: "a whole number", bool: "true or false", str: "text"}[self.kind]
            raise InputError(f"The setting {self.name} must be {wanted}.")
        if self.choices and value not in self.choices:
            raise InputError(f"The setting {self.name} must be one of {', '.join(self.choices)}.")
        if self.limits and isinstance(value, int | float) and not self.limits[0] <= value <= self.limits[1]:
            raise InputError(f"The setting {self.name} must lie between {self.limits[0]:g} and {self.limits[1]:g}.")


@dataclass(frozen=True)
class Settings:
    """Fields declared with `setting`, which are checked on construction."""

    def __post_init__(self) -> None:
        for option in self.options():
            option.check(getattr(self, option.name))

    @classmethod
    def options(cls) -> tuple[Option, ...]:
        hints = get_type_hints(cls)
        options = []
        for item in fields(cls):
            choices = get_args(hints[item.name])
            kind = str if choices else hints[item.name]
            default: Any = item.default
            options.append(Option(item.name, kind, default, item.metadata["help"], choices, item.metadata["limits"]))
        return tuple(options)

    @classmethod
    def from_values(cls, values: Mapping[str, object]) -> Self:
        known = [option.name for option in cls.options()]
        if unknown := sorted(set(values) - set(known)):
            raise InputError(f"{cls._subject()} has no setting {unknown[0]}; it has {', '.join(known)}.")
        return cls(**values)

    @classmethod
    def _subject(cls) -> str:
        """What a message calls these settings."""
        return cls.__name__


@dataclass(frozen=True)
class Method(Settings):
    """The settings of one registration method. A subclass's first docstring line describes it to users."""

    name: ClassVar[str]
    label: ClassVar[str]

    @classmethod
    def summary(cls) -> str:
        return (cls.__doc__ or "").splitlines()[0]

    @classmethod
    def from_record(cls, record: Mapping[str, object]) -> Self:
        """From a request's values or the stored form. Absent settings take their defaults."""
        return cls.from_values({key: value for key, value in record.items() if key != "name"})

    @classmethod
    def _subject(cls) -> str:
        return f"The {cls.name} method"

    def record(self) -> dict[str, Value]:
        """The form in which settings are stored; `method_from_record` reads it back."""
        return {"name": self.name, **asdict(self)}
