import shutil
from contextlib import nullcontext

import pytest
from django.db import connection

from isowarp_platform import storage


@pytest.fixture
def live(committed_site, settings):
    """A site whose audit key lies in its own data folder, as a real one's does."""
    storage.folder("keys").mkdir(parents=True, exist_ok=True)
    shutil.copy(settings.AUDIT_KEY_FILE, storage.folder("keys"))
    return committed_site


@pytest.fixture
def quick_tables(live):
    from tests.support.installations import tables_copied_from

    with tables_copied_from(connection.settings_dict["NAME"]) if connection.vendor == "sqlite" else nullcontext():
        yield
