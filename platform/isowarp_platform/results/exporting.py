"""The one way in which a result leaves as DICOM.

A worker stores each object once, so that a reviewer signs its content. An export is a copy of it that bears the
result's standing and any limit on its use, and holds only the accepted structures, under UIDs that depend only on the
result and its decision.
"""

import json
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import FileResponse
from django.utils import timezone

from isowarp.errors import InputError
from isowarp.io import rt
from isowarp.io.rt.marking import derived_uid
from isowarp.io.rt.selecting import Selection
from isowarp_platform import storage
from isowarp_platform.accounts.access import Action, allowed_actions, require
from isowarp_platform.accounts.models import User
from isowarp_platform.audit.models import EventKind
from isowarp_platform.entity import StaleError
from isowarp_platform.results.models import Export, Result, ReviewState
from isowarp_platform.results.services import checked_words, download_name, record_result
from isowarp_platform.results.standing import check_signed
from isowarp_platform.results.uses import in_order, possible_uses

MAX_REASON_LENGTH = 1_000
HASHES_FILE = "sha256.json"


@dataclass(frozen=True)
class Issue:
    """How a result's objects are to read when they leave."""

    review: rt.Review
    key: str
    """It changes whenever the mark or the decision does."""
    limit: str = ""
    """The uses, where they are fewer than its kind has."""
    left_out: Sequence[str] = ()


def check_sendable(result: Result, use: str = "") -> str:
    """Raise the InputError that `accepted_dicom_files` would, without writing anything, or else give `Issue.key`."""
    result = _as_it_stands(result, use)
    if why := result.why_not_for(use):
        raise InputError(f"Only an accepted result can be sent, and only for a permitted use. {why}")
    return _issue(result, use).key


def accepted_dicom_files(result: Result, use: str = "") -> list[Path]:
    """The objects of a result that may be sent. The files belong to the platform: read them, and leave them."""
    check_sendable(result, use)
    issue = _issue(_as_it_stands(result, use), use)
    if issue.review.state != "accepted":
        raise StaleError("The result's decision changed meanwhile, so it cannot be sent.")
    return _issued(result, issue)


def download_dicom(*, user: User, result: Result, reason: str = "", use: str = "") -> FileResponse:
    """Its DICOM object, or a zip of them. One that is not accepted for the use takes a reviewer and a reason."""
    require(user, Action.DOWNLOAD, result.patient.department_id)
    result, reason = _as_it_stands(result, use), checked_words(reason, "reason", MAX_REASON_LENGTH)
    issue = _issue(result, use)
    if (marked_as := issue.review.state) != "accepted":
        if Action.EXPORT_UNACCEPTED not in allowed_actions(user, result.patient.department_id):
            raise PermissionDenied(f"{result.why_not_for(use)} Only a reviewer can download it as DICOM.")
        if not reason:
            raise InputError(f"Give a reason for downloading it as DICOM. {result.why_not_for(use)}")
    paths = _issued(result, issue)
    with transaction.atomic():
        result.patient.department.lock()
        if _issue(_as_it_stands(result, use), use) != issue:
            raise StaleError("A decision on this result came in meanwhile; read it before you download.")
        export = Export.objects.create(result=result, user=user, marked_as=marked_as, reason=reason, use=str(use))
        details = {"marked_as": marked_as, "export": str(export.id), "export_sha256": export.sha256}
        record_result(EventKind.EXPORTED, result, actor=user, **details)
    named = partial(download_name, result, accepted=marked_as == "accepted")
    if len(paths) == 1:
        return FileResponse(paths[0].open("rb"), as_attachment=True, filename=named(paths[0].name))
    packed = TemporaryFile(dir=storage.folder())  # noqa: SIM115 (the response closes it)
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in paths:
            archive.write(path, named(path.name))
    packed.seek(0)
    return FileResponse(packed, as_attachment=True, filename=named("dicom.zip"))


def _as_it_stands(result: Result, use: str) -> Result:
    in_order(filter(None, [use]))
    result = Result.objects.select_related("patient").get(id=result.id)
    if not result.dicom_files:
        raise InputError("The result has no DICOM object; its notes say why.")
    check_signed(result)
    return result


def _issue(result: Result, use: str) -> Issue:
    decision = result.decisions.select_related("reviewer").first()
    limit = ""
    if decision and not result.why_not_for(use):
        review = rt.Review("accepted", str(decision.reviewer), timezone.localtime(decision.created_at))
        if result.permitted_uses != possible_uses(result.kind):
            limit = "/".join(result.clinical_uses)
    else:
        review = rt.Review("unreviewed" if result.standing == ReviewState.UNREVIEWED else "unaccepted")
    key = storage.json_sha256([result.sha256, review.state, decision and decision.id, *filter(None, [limit])])
    return Issue(review, key, limit, decision.rejected_parts if decision else ())


def _issued(result: Result, issue: Issue) -> list[Path]:
    """Written on first use and then kept, so that one UID always has one content."""
    folder = storage.folder("exports", result.id, issue.key)
    kept = [part for part in result.parts if part not in issue.left_out]
    choice = Selection(kept, issue.left_out) if issue.left_out else None
    if not folder.exists():
        images = {uid: derived_uid(f"{issue.key}/{uid}") for uid in result.details.get("own_image_uids", ())}
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, issue.key)
            for name in result.dicom_files:
                source, key = result.checked_file(name), f"{issue.key}/{name}"
                rt.reissue(
                    source, draft / name, issue.review, key=key, only_for=issue.limit, structures=choice, images=images
                )
            if not draft.exists():
                raise InputError("None of the accepted structures is in the result's DICOM objects.")
            storage.sync([*draft.iterdir(), draft])
            with suppress(OSError):  # Another process was first, with the same bytes.
                draft.rename(folder)
    return _checked(folder)


def _checked(folder: Path) -> list[Path]:
    """Its objects, as they were when first used. `isowarp verify` reads the same list of hashes."""
    if not (listing := folder / HASHES_FILE).exists():
        hashes = {path.name: storage.file_sha256(path) for path in folder.glob("*.dcm")}
        with TemporaryDirectory(dir=folder.parent) as scratch:
            (draft := Path(scratch, "hashes")).write_bytes(storage.canonical_json(hashes))
            storage.sync([draft])
            draft.replace(listing)
    try:
        return [storage.intact(folder / name, sha256) for name, sha256 in json.loads(listing.read_bytes()).items()]
    except FileNotFoundError:
        raise InputError("A stored file that this needs is missing; `isowarp verify` names it.") from None
