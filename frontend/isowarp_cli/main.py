"""The entry point. Commands import the heavy libraries inside their functions, so that `--help` is quick."""

import atexit
import gc
import pkgutil
import sys
from importlib import import_module

import typer

from isowarp.errors import InputError
from isowarp_cli import commands


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Radiotherapy image registration, review and audit.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        name, command = module.name.rstrip("_"), import_module(f"{commands.__name__}.{module.name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    # Importing and tracing make a million lasting objects. Searching them for cycles, again and again and once more at
    # the end, would take a quarter of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        build_app()()
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.")
    except Exception as error:
        from isowarp_platform.faults import explanation

        if cause := explanation(error):
            sys.exit(f"Error: {cause}")
        raise
