"""What `backup` and `restore` say of a backup."""

from django.utils import timezone
from rich.filesize import decimal

from isowarp_platform.backups.layout import Backup


def described(backup: Backup) -> list[str]:
    facts = backup.manifest
    return [
        f"It shows {timezone.localtime(facts.made_at):%Y-%m-%d %H:%M:%S %Z}, under release {facts.software_version}: "
        f"{facts.events:,} audit events, {facts.files:,} files of {decimal(facts.file_bytes)}, {facts.faults} faults.",
        f"Head hash: {facts.head}",
        f"Checksum: {backup.sha256}",
    ]
