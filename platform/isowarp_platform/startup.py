"""What every process that uses the database does first."""

import os
import warnings

import django
from django.conf import settings
from django.core.management import call_command

from isowarp_platform import installation, storage


def configure() -> None:
    """Set Django up, with a data folder and future files that only this account can read."""
    os.umask(0o077)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "isowarp_platform.settings")
    settings.DATA_FOLDER.mkdir(parents=True, exist_ok=True)
    # SQLite's sorts and its copy of the database while compacting hold patients' data, so they stay on this disk.
    os.environ["SQLITE_TMPDIR"] = str(settings.DATA_FOLDER)
    django.setup()
    # Like its log, pydicom's warnings quote values from the files.
    warnings.filterwarnings("ignore", module="pydicom")


def prepare() -> None:
    """`configure`, then create or upgrade the database and the embedded broker. Processes take turns."""
    configure()
    installation.join()
    with storage.taking_turns("migrate"):
        installation.check_usable()
        upgrade()


def attach() -> None:
    """`configure`, for a process that must leave the database as an earlier release may still need it."""
    configure()
    installation.join()
    with storage.taking_turns("migrate"):
        installation.check_usable()
        installation.check_current()


def upgrade() -> None:
    from isowarp_platform.jobs.broker import create_tables

    installation.stamp()
    call_command("migrate", verbosity=0, skip_checks=True)
    call_command("clearsessions", skip_checks=True)
    create_tables()
