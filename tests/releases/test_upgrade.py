"""Today's code on the data folders and backups that releases wrote. `make_installation.py` made them."""

import json

import pytest

from isowarp.io.models import CheckpointFile, read_model
from isowarp.segmentation.store import read_arrays
from isowarp.settings.validation import Validation
from isowarp_platform import startup, storage
from isowarp_platform.audit.models import Event
from isowarp_platform.backups.making import make_backup
from isowarp_platform.backups.restoring import restore_backup
from isowarp_platform.integrity import Check
from isowarp_platform.patients.models import Patient, Volume
from isowarp_platform.radiotherapy.models import RtObject
from isowarp_platform.results.models import Result
from tests.support import installations
from tests.support.installations import contents, opened, signed_in, slices_shown, unpacked
from tests.support.remains import files_holding

RELEASES = sorted(path.name.removesuffix(".tar.xz") for path in installations.RELEASES.glob("*.tar.xz"))
WITH_BACKUPS = RELEASES[RELEASES.index("0.3.0") :]

pytestmark = pytest.mark.embedded_only("These choose their own databases.")


@pytest.fixture(autouse=True)
def _own_databases(django_db_blocker):
    with django_db_blocker.unblock():
        yield


def stored_things():
    """What no page below reads, through its own reader."""
    readers = {
        "models/*": lambda path: read_model(path, "motion"),
        "checkpoints/*": lambda path: CheckpointFile(path, "made up").load(),
        "atlases/**/*.arrays": lambda path: read_arrays(path, 2),
        "validations/*/validation.json": lambda path: Validation.from_record(json.loads(path.read_text())),
    }
    return (read(path) for pattern, read in readers.items() for path in storage.folder().glob(pattern))


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_installation_migrates_verifies_shows_and_can_be_erased(release, tmp_path):
    facts = unpacked(release, tmp_path)
    with opened(tmp_path / "data"):
        startup.prepare()
        assert list(Check(facts["head"]).problems()) == []
        installations.assert_answers_as_the_release_did(facts)
        assert len(list(stored_things())) >= {"0.1.0": 0, "0.2.0": 10}.get(release, 11)
        browser = signed_in(facts)
        assert len(set(slices_shown(browser).values())) >= 5
        pages = installations.pages_shown(browser).values()
        for comment in ("The tumour has moved.", "Look at the diaphragm again.", "The diaphragm is fine."):
            assert sum(comment.encode() in page for page in pages) >= 2, comment

        words, patient = ("PHANTOM-2", "Phantom^Breathing"), Patient.objects.get(dicom_id="PHANTOM-2")
        assert files_holding(storage.folder("exports"), *words)
        path, ground = f"/api/patients/{patient.id}/erasure", {"ground": "requested"}
        assert installations.with_token(facts).post(path, ground, content_type="application/json").status_code == 204
        assert files_holding(storage.folder(), *words) == []
        for name, model in {"results": Result, "exports": Result, "volumes": Volume, "overlays": RtObject}.items():
            assert {path.name for path in storage.folder(name).iterdir()} <= {
                str(row.id) for row in model.objects.all()
            }
        assert list(Check(facts["head"]).problems()) == []


@pytest.mark.parametrize("release", WITH_BACKUPS)
def test_a_released_backup_moves_to_postgresql_and_back_unchanged(release, tmp_path, postgres):
    facts = unpacked(release, tmp_path)
    with opened(tmp_path / "data"):
        startup.prepare()
        original, slices = contents(), slices_shown(signed_in(facts))
        # The backup's own event is the only thing that came after it.
        del original["audit_event", Event.objects.get(kind="backup_made").sequence]

    with opened(tmp_path / "moved", postgres.create_database()):
        restore_backup(tmp_path / "backup")
        moved = contents()
        assert original.items() <= moved.items()
        restored = Event.objects.get(kind="backup_restored")
        assert moved.keys() - original.keys() <= {("audit_event", restored.sequence), "keys/secret"}
        installations.assert_answers_as_the_release_did(facts)
        assert slices_shown(signed_in(facts)) == slices
        # A backup first finishes the erasures that have settled, which removes their rows.
        used = {key: row for key, row in contents().items() if key[0] != "accounts_erasure"}
        backup = make_backup(tmp_path / "backups").backup

    with opened(tmp_path / "back"), installations.tables_copied_from(tmp_path / "data" / "isowarp.sqlite3"):
        restore_backup(backup.folder)
        assert used.items() <= contents().items()
        assert slices_shown(signed_in(facts)) == slices
