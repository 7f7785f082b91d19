"""Tables as gzipped lines of JSON, one list of values for each row, which mean the same to SQLite and PostgreSQL."""

import base64
import gzip
import json
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

from django.apps.registry import Apps
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, DataError, IntegrityError, connections, transaction
from django.db.models import F, JSONField, Model, TextField
from django.db.models.functions import Cast

from isowarp.errors import InputError
from isowarp.progress import Progress
from isowarp_platform import schema
from isowarp_platform.backups.layout import ROWS, Table, rows_file

LIVE_TABLES = {"jobs_worker", "motion_frame"}
"""They describe running workers and streams, which no restore brings back."""
CHUNK_ROWS = 500
UNSTEADY_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*"|(?<![\d.])(-0\.0(?!\d)|-?[\d.]+e\+\d+)')


def kept_models(registry: Apps) -> dict[str, type[Model]]:
    """By table."""
    models = {model._meta.db_table: model for model in schema.own_models(registry)}
    return {table: models[table] for table in sorted(models.keys() - LIVE_TABLES)}


def write_tables(registry: Apps, folder: Path, progress: Progress) -> dict[str, Table]:
    """Call it inside a snapshot."""
    (folder / ROWS).mkdir(exist_ok=True)
    models = kept_models(registry)
    tables: dict[str, Table] = {}
    for table, model in models.items():
        progress(len(tables) / len(models), "Writing the database")
        tables[table] = _write(model, folder / rows_file(table))
    return tables


def load_tables(registry: Apps, folder: Path, tables: Mapping[str, Table], progress: Progress) -> None:
    """Fill tables that have just been made, in one transaction, at whose end the foreign keys are checked."""
    database = connections[DEFAULT_DB_ALIAS]
    models = {model._meta.db_table: model for model in schema.own_models(registry)}
    with transaction.atomic(), database.cursor() as cursor:
        for index, (name, table) in enumerate(tables.items()):
            progress(index / len(tables), "Filling the database")
            # Rows that a migration adds to every installation are in the backup too.
            models[name]._base_manager.all()._raw_delete(database.alias)
            try:
                _insert(database, name, table, _read(database, models[name], table, folder / rows_file(name)))
            except (DataError, IntegrityError) as error:
                cause = str(error).splitlines()[0].rstrip(".")
                raise InputError(f"{database.display_name} refuses a row of the table {name}: {cause}.") from None
        for statement in database.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)
        if database.vendor == "postgresql":
            cursor.execute("ANALYZE")  # Or it would plan the first queries for empty tables.


def steady_json(text: str) -> str:
    """JSON whose numbers Python reads back unchanged from PostgreSQL, so that hashes of them still hold.

    It keeps decimals, and so would return 1e+20 as an integer and -0.0 without its sign.
    """

    def steady(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        return "-1e-400" if found[1] == "-0.0" else f"{Decimal(found[1]):.1f}"

    return UNSTEADY_NUMBER.sub(steady, text) if "-0.0" in text or "e+" in text else text


def _write(model: type[Model], path: Path) -> Table:
    fields = [field for field in model._meta.fields if not field.generated]
    # JSON travels as its text, which keeps its keys' order and tells JSON's null from SQL's.
    values = [Cast(f.name, TextField()) if isinstance(f, JSONField) else F(f.attname) for f in fields]
    encode, count = json.JSONEncoder(default=_as_text, separators=(",", ":")).encode, 0
    with gzip.open(path, "wt", compresslevel=1, encoding="ascii") as file:
        for row in model._base_manager.order_by().values_list(*values).iterator(CHUNK_ROWS):
            file.write(encode(row) + "\n")
            count += 1
    return Table([str(field.column) for field in fields], count)


def _as_text(value: object) -> str:
    """As the value's field parses it. Django's own encoder would cut times to milliseconds."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def _read(database: Any, model: type[Model], table: Table, path: Path) -> Iterator[list[object]]:
    fields = {field.column: field for field in model._meta.fields}
    parsers = [_parser(database, fields[column]) for column in table.columns]
    with gzip.open(path, "rt", encoding="ascii") as file:
        for line in file:
            values = zip(parsers, json.loads(line), strict=True)
            yield [None if value is None else parse(value) for parse, value in values]


def _parser(database: Any, field: Any) -> Callable[[Any], object]:
    if isinstance(field, JSONField):
        return steady_json if database.vendor == "postgresql" else str
    while field.is_relation:
        field = field.target_field
    return lambda value: field.get_db_prep_value(field.to_python(value), database, prepared=True)


def _insert(database: Any, name: str, table: Table, rows: Iterator[list[object]]) -> None:
    target = f"{database.ops.quote_name(name)} ({', '.join(map(database.ops.quote_name, table.columns))})"
    with database.cursor() as cursor:
        if database.vendor == "postgresql":
            with database.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copying:
                for row in rows:
                    copying.write_row(row)
        else:
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(table.columns))})", rows)  # noqa: S608
