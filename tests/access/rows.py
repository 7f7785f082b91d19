"""One of everything, for the walks over every API route and page."""

from django.urls import URLPattern, reverse

from isowarp.io.rt.objects import UNREVIEWED
from isowarp_platform.accounts.models import Role
from isowarp_platform.accounts.services import create_token
from isowarp_platform.derivations.services import request_propagation
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.jobs.services import cancel_job
from isowarp_platform.network import calling
from isowarp_platform.network.services import add_caller, add_destination, request_sending
from isowarp_platform.patients.models import Conflict, ConflictKind, Patient
from isowarp_platform.patients.services import open_upload
from isowarp_platform.radiotherapy.services import request_histograms
from isowarp_platform.registrations.models import Registration
from isowarp_platform.registrations.services import request_registration
from isowarp_platform.reviews.services import decide
from isowarp_platform.viewing import write_contours
from isowarp_web.urls import urlpatterns
from tests.access.areas.network import CALLER, DESTINATION
from tests.access.rules import identifiers
from tests.support.platform import add_user, queue_held
from tests.support.platform_data import publish, write_scan
from tests.support.platform_rt import Scan, staged, two_scans
from tests.support.reviewable import add_queued, finish


def api_ids(site, tmp_path, monkeypatch):
    """One of everything, in the first department. No destination is ever called."""
    monkeypatch.setattr(calling, "echo", lambda destination: None)
    fixed, moving = two_scans(tmp_path)
    loose = Scan.write(tmp_path / "absent", frame=fixed.image.grid.frame_of_reference).structures()
    site.upload(
        fixed.folder, moving.folder, moving.structures(), reg := fixed.reg(moving), dose := moving.dose(), loose
    )
    registration = Registration.objects.get()
    result = publish(claim(registration.job_id), reg=fixed.reg(moving, review=UNREVIEWED))
    decision = decide(user=site.reviewer, result=result, verdict="accepted")
    ours = {"user": site.admin, "department": site.department}
    destinations = [add_destination(**ours, **DESTINATION | {"name": name, "ae_title": name}) for name in "AB"]
    structures = [moving.structure()]
    pair = {"user": site.uploader, "fixed": registration.fixed, "moving": registration.moving}
    cancelled = request_registration(**pair).job
    cancel_job(user=site.uploader, job=cancelled)
    conflict = site.upload(*write_scan(tmp_path, name="Phantom^Other")).conflicts.get()
    upload = open_upload(user=site.uploader, department=site.department)
    upload.file_count = 1
    upload.save()
    member = add_user(site.department, "member", Role.AUDITOR)
    rows = {
        "department": site.department,
        "user": member,
        "token": create_token(user=member, name="theirs")[0],
        "patient": registration.patient,
        "volume": registration.fixed,
        "moving": registration.moving,
        "upload": upload,
        "conflict": conflict,
        "job": request_registration(**pair).job,
        "cancelled": cancelled,
        "registration": registration,
        "result": result,
        "decision": decision,
        "rt_object": staged(loose),
        "reg": staged(reg),
        "dose": staged(dose),
        "structure": structures[0],
        "histogram_set": request_histograms(user=site.uploader, dose=staged(dose), structures=structures),
        "derivation": request_propagation(user=site.uploader, registration=registration, structures=structures),
        "caller": add_caller(**ours, **CALLER | {"name": "Other", "ae_title": "OTHER"}),
        "destination": destinations[0],
        "sending": request_sending(user=site.uploader, result=result, destination=destinations[1]),
    }
    (tmp_path / "object.dcm").write_bytes(dose.read_bytes())
    monkeypatch.chdir(tmp_path)
    with queue_held():
        return identifiers(site, rows | {"study_uid": moving.image.provenance.study_uid})


def page_addresses(site, tmp_path, monkeypatch):
    monkeypatch.setattr("isowarp_platform.network.calling.echo", lambda destination: None)
    fixed, moving = two_scans(tmp_path)
    files = {"structure_set": moving.structures(), "dose": moving.dose(), "reg": fixed.reg(moving)}
    site.upload(fixed.folder, moving.folder, *files.values())
    Patient.objects.update(name="Secret^Name", dicom_id="SECRET-ID")
    patient, registration = Patient.objects.get(), finish(Registration.objects.get())
    write_contours(registration.result.viewer_folder, [])
    node = {"user": site.admin, "department": site.department, "name": "Secret", "ae_title": "SECRET"}
    upload = open_upload(user=site.uploader, department=site.department)
    rows = {name: staged(path) for name, path in files.items()} | {
        "department": site.department,
        "derivation": request_propagation(user=None, registration=registration, structures=[moving.structure()]),
        "caller": add_caller(**node, address="127.0.0.1"),
        "destination": add_destination(**node, host="127.0.0.1", port=11112),
        "patient": patient,
        "volume": registration.fixed,
        "moving": registration.moving,
        "registration": registration,
        "result": registration.result,
        "name": "result.json",
        "job": add_queued(site, patient).job,
        "upload": upload,
        "conflict": Conflict.objects.create(upload=upload, patient=patient, kind=ConflictKind.TWO_NAMES),
        "token": create_token(user=site.uploader, name="script")[0],
    }
    with queue_held():
        ids = identifiers(site, rows)
    pages = [pattern for pattern in urlpatterns if isinstance(pattern, URLPattern)]
    return {page.name: reverse(page.name, kwargs={key: ids[key] for key in page.pattern.converters}) for page in pages}
