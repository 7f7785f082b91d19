"""Who may use each page and API route. Every module in `areas` adds its own.

An area has `API_RULES`, `PAGE_RULES`, or both. Its optional `rows(site, known)` gets the rows that the walk has made
and returns more, by name: the row `library` fills `{library_id}` in addresses and bodies. Anything that is no row
fills its own name.
"""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from isowarp_platform.accounts.models import Role

ALL = set(Role.values)
UPLOADERS, REQUESTERS, ADMINS = {"uploader", "admin"}, {"uploader", "reviewer", "admin"}, {"admin"}
# For pages. The outsider holds every role in another department.
MEMBERS = ALL
ANYONE = MEMBERS | {"outsider"}


@dataclass
class Rule:
    """Who may use an API route. Other members get `refusal`; an outsider gets 404 unless the route names no object."""

    roles: set
    body: dict = field(default_factory=dict)
    names_object: bool = True
    refusal: int = 403
    send: object = None
    """For a body that is not JSON: `send(client, path)` makes the request."""


def listing(roles=ALL, body=None):
    return Rule(roles, body or {}, names_object=False)


def areas():
    return [
        import_module(f"tests.access.areas.{path.stem}") for path in sorted(Path(__file__).parent.glob("areas/*.py"))
    ]


def gathered(table):
    return {route: rule for area in areas() for route, rule in getattr(area, table, {}).items()}


def identifiers(site, rows):
    """What fills addresses and bodies, for these rows and those that the areas add."""
    for area in areas():
        if hasattr(area, "rows"):
            rows = rows | area.rows(site, rows)
    return dict((f"{name}_id", str(row.id)) if hasattr(row, "id") else (name, row) for name, row in rows.items())
