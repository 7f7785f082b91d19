"""`pytest --backend postgresql` runs the platform's tests on PostgreSQL and Redis in place of the embedded default.

Each pytest process has one private server of each kind, and each installation that a test serves has its own database
on both. Imported before Django is set up.
"""

import os
import shutil
from contextlib import ExitStack
from functools import cache
from itertools import count
from urllib.parse import urlsplit

from tests.support.servers import Postgres, Redis, postgres_program

_LEFT_OUT_BECAUSE = {
    "They use no database.": "library platform/viewing platform/test_environment.py platform/test_proxies.py",
    "They start embedded installations of their own.": "platform/test_settings.py",
    "access/test_description.py calls every route, and roles do not depend on the database.": "access/test_api.py",
    "tests/access asks for every page and route, and these add the browser or the terminal.": "web cli",
    "Their time goes into the numerics inside a task, whose rows are stored like any other's.": """
        platform/atlases/test_libraries.py platform/calibrations platform/derivations platform/registrations
        platform/xrays workers/test_verdicts.py""",
    "Their time goes into reading, comparing, writing and sending DICOM.": """
        platform/radiotherapy platform/results/test_exporting.py platform/patients/test_conflicts.py
        platform/network/test_real_senders.py platform/network/test_receiver.py platform/network/test_sending.py
        platform/test_damaged_input.py""",
}
LEFT_OUT = [f"tests/{path}" for paths in _LEFT_OUT_BECAUSE.values() for path in paths.split()]
"""What the run on PostgreSQL leaves out, unless it is asked for by name. A single test is marked `embedded_only`."""

running = ExitStack()
_installations = {}
_broker_numbers = count(1)


def is_installed():
    return bool(postgres_program("initdb") and shutil.which("redis-server"))


@cache
def postgres():
    return running.enter_context(Postgres())


@cache
def redis():
    return running.enter_context(Redis())


def is_chosen():
    return os.environ.get("ISOWARP_TEST_BACKEND") == "postgresql"


def attach(data, *, copy_of=None):
    """If PostgreSQL was chosen, give a data folder a broker and a database: an empty one, or a copy of another's."""
    if is_chosen():
        template = urlsplit(variables(copy_of)["ISOWARP_DATABASE_URL"]).path[1:] if copy_of else "template1"
        _installations[data] = {
            "ISOWARP_DATABASE_URL": postgres().create_database(template=template),
            "ISOWARP_BROKER_URL": redis().database_url(next(_broker_numbers)),
        }


def variables(data):
    """The settings of an attached data folder. Any other is an embedded installation, and needs none."""
    return _installations.get(data, {})
