from types import SimpleNamespace

import pytest

from isowarp.errors import InputError
from isowarp_platform import pairing, storage
from isowarp_platform.accounts.models import Department
from isowarp_platform.audit.models import Event
from tests.support.platform import drop_audit_triggers


@pytest.fixture
def on_a_server(site, monkeypatch):
    monkeypatch.setattr(pairing, "connection", SimpleNamespace(vendor="postgresql"))


def test_a_host_without_the_shared_folder_is_refused_and_makes_no_key(on_a_server, settings, tmp_path):
    pairing.check_pairing()
    settings.AUDIT_KEY_FILE = tmp_path / "audit"
    with pytest.raises(InputError, match="lacks the audit key"):
        pairing.check_pairing()
    assert not settings.AUDIT_KEY_FILE.exists()
    settings.AUDIT_KEY_FILE.write_text("that of another installation")
    with pytest.raises(InputError, match="lacks the audit key"):
        pairing.check_pairing()


@pytest.mark.parametrize("end", ["earliest", "latest"])
def test_an_edited_event_does_not_keep_verify_from_starting(on_a_server, end):
    drop_audit_triggers()
    assert Event.objects.filter(sequence=getattr(Event.objects, end)("sequence").sequence).update(details={"n": 1})
    pairing.check_pairing()


def test_a_host_without_the_database_is_refused(db, settings, tmp_path):
    settings.DATA_FOLDER = tmp_path
    pairing.check_pairing()
    storage.original_path(Department().id, "a" * 64).parent.mkdir(parents=True)
    with pytest.raises(InputError, match="ISOWARP_DATABASE_URL"):
        pairing.check_pairing()
