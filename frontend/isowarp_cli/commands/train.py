"""`isowarp train`, with one subcommand for each module of `isowarp_cli.trainings`."""

import pkgutil
from importlib import import_module

import typer

from isowarp_cli import trainings

command = typer.Typer(help="Train a model into a folder. It needs no database.", no_args_is_help=True)

for _module in pkgutil.iter_modules(trainings.__path__):
    command.command(_module.name)(import_module(f"{trainings.__name__}.{_module.name}").command)
