"""The database's structure: which migrations it has had, its tables at that point, and reading it at one instant."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from django.apps import apps
from django.apps.registry import Apps
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from isowarp.errors import InputError

Migration = tuple[str, str]
"""An app's label and the migration's name."""
SINGLE_SIGN_ON_APPS = {"account", "socialaccount"}
"""They leave their migrations on record when single sign-on is switched off again."""


def own_apps() -> set[str]:
    return {app.label for app in apps.get_app_configs() if app.name.startswith("isowarp_platform.")}


def own_models(registry: Apps) -> list[type[Model]]:
    """One for each table, those of many-to-many fields included."""
    labels = own_apps()
    return [model for model in registry.get_models(include_auto_created=True) if model._meta.app_label in labels]


def applied_migrations() -> list[Migration]:
    """Isowarp's own, which includes those of an app that only a newer release has."""
    others = ({app.label for app in apps.get_app_configs()} - own_apps()) | SINGLE_SIGN_ON_APPS
    return sorted(key for key in MigrationLoader(connection).applied_migrations if key[0] not in others)


def check_known(migrations: Iterable[Migration], noun: str) -> None:
    if unknown := sorted(set(migrations) - MigrationLoader(None).disk_migrations.keys()):
        raise InputError(
            f"The {noun} is from a newer release, as this one lacks its migration {'.'.join(unknown[0])}; "
            "upgrade Isowarp."
        )


def lacks_some(migrations: Iterable[Migration]) -> bool:
    labels = own_apps()
    return bool({key for key in MigrationLoader(None).graph.leaf_nodes() if key[0] in labels} - set(migrations))


def create_tables(migrations: Iterable[Migration]) -> Apps:
    """Give a database without tables those that these migrations make, and no later ones. It gets no triggers."""
    executor = MigrationExecutor(connection)
    graph = executor.loader.graph
    needed = {earlier for migration in migrations for earlier in graph.forwards_plan(migration)}
    steps = executor.migration_plan(graph.leaf_nodes())
    return executor.migrate([], [step for step in steps if (step[0].app_label, step[0].name) in needed]).apps


@contextmanager
def snapshot() -> Iterator[None]:
    """Every query inside sees the database as it was at the start, and no writer waits for them.

    Within a transaction, they see what that one does.
    """
    database: Any = connection
    with ExitStack() as stack, database.cursor() as cursor:
        if database.vendor == "sqlite":
            stack.callback(setattr, database, "transaction_mode", database.transaction_mode)
            database.transaction_mode = "DEFERRED"
        stack.enter_context(transaction.atomic())
        if database.vendor == "postgresql" and not database.savepoint_ids:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        cursor.execute("SELECT count(*) FROM django_migrations")  # The first read fixes the instant.
        yield
