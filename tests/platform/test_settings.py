import stat
import subprocess
import sys

from django.core.management import call_command

from tests.support.platform_server import ROOT, environment

START = """
import sys
from isowarp_cli.platform_options import open_database
open_database()
import isowarp_cli.serving
from django.conf import settings
from django.urls import reverse
from isowarp_platform.keys import read_key
reverse("api:openapi-json")
assert not {"jax", "jaxlib", "isowarp_workers"} & set(sys.modules)
assert not settings.DEBUG
assert len({str(settings.SECRET_KEY), read_key(settings.AUDIT_KEY_FILE)}) == 2
"""


def test_a_fresh_web_process_loads_no_jax_and_keeps_its_files_private(tmp_path):
    data = tmp_path / "odd name? #1 100%"
    subprocess.run([sys.executable, "-c", START], env=environment(data), cwd=ROOT, check=True)
    files = [data, *data.rglob("*")]
    assert {"isowarp.sqlite3", "broker.sqlite3", "secret", "audit"} <= {path.name for path in files}
    assert list(tmp_path.iterdir()) == [data]
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in files} == {0}


QUOTING = """
import logging, pydicom, pynetdicom, python_multipart
from isowarp_platform.startup import configure
configure()
for name in ("pydicom", "pynetdicom.dul", "python_multipart.multipart", "isowarp_platform"):
    logging.getLogger(name).error("from %s.", name)
"""


def test_libraries_that_quote_patient_data_print_nothing(tmp_path):
    run = subprocess.run([sys.executable, "-c", QUOTING], env=environment(tmp_path), cwd=ROOT, capture_output=True)
    (line,) = run.stderr.splitlines()
    assert b": from isowarp_platform. pid=" in line


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


def test_an_unknown_host_name_is_refused(db, client):
    assert client.get("/api/me", headers={"Host": "elsewhere.invalid"}).status_code == 400


def test_django_finds_nothing_amiss_for_production(tmp_path):
    production = {"HTTPS": "1", "HOSTS": "isowarp.example", "PROXIES": "192.0.2.0/28"}
    variables = environment(tmp_path) | {f"ISOWARP_{name}": value for name, value in production.items()}
    variables.pop("DJANGO_ALLOW_ASYNC_UNSAFE", None)  # The browser tests set it in this process.
    command = [sys.executable, "manage.py", "check", "--deploy"]
    run = subprocess.run(command, env=variables, cwd=ROOT, capture_output=True, text=True)
    assert run.stdout + run.stderr == "System check identified no issues (0 silenced).\n"
