"""A command's options for its settings, generated from `isowarp.settings`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Annotated, Any, Literal

import typer

from isowarp.settings import METHODS, Method, Option, method_from_record
from isowarp.settings.schema import Settings

Command = Callable[..., None]


def with_settings(kind: type[Settings], panel: str = "Settings") -> Callable[[Command], Command]:
    """Replace a command's parameter `settings` by one option for each setting. It is called with them checked."""

    def decorate(command: Command) -> Command:
        options = kind.options()

        @wraps(command)
        def run(**given: object) -> None:
            command(settings=kind.from_values({option.name: given.pop(option.name) for option in options}), **given)

        parameters = (
            _parameter(one.name, Literal[one.choices] if one.choices else one.kind, one.default, one.help, panel)
            for one in options
        )
        return _in_place_of_settings(run, parameters)

    return decorate


def with_method_options(command: Command) -> Command:
    """Replace a command's `**settings` by one option for each setting that any method has."""
    users: dict[str, dict[str, Option]] = {}
    for name, method in METHODS.items():
        for option in method.options():
            users.setdefault(option.name, {})[name] = option
    parameters = []
    for setting, options in users.items():
        first = next(iter(options.values()))
        choices = f" One of {', '.join(first.choices)}." if first.choices else ""
        defaults = ", ".join(f"{name}: {option.default}" for name, option in options.items())
        words = f"{first.help}{choices} ({defaults})"
        parameters.append(_parameter(setting, first.kind | None, None, words, "Settings of the methods"))
    return _in_place_of_settings(command, parameters)


def chosen_method(name: str, settings: Mapping[str, object]) -> Method:
    return method_from_record({"name": name.lower(), **{k: v for k, v in settings.items() if v is not None}})


def _parameter(name: str, kind: Any, default: object, help: str, panel: str) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(help=help, rich_help_panel=panel)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _in_place_of_settings(command: Command, options: Iterable[inspect.Parameter]) -> Command:
    """Typer makes a command's options from its signature and annotations."""
    signature = inspect.signature(command)
    parameters = [*(one for one in signature.parameters.values() if one.name != "settings"), *options]
    vars(command)["__signature__"] = signature.replace(parameters=parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
