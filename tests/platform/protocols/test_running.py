"""The registrations are only queued, or ended by hand, so no engine runs."""

import pytest

from isowarp.errors import InputError
from isowarp_platform.derivations.models import Derivation
from isowarp_platform.jobs.attempts import claim
from isowarp_platform.jobs.services import retry_job
from isowarp_platform.patients.services import resolve_conflict
from isowarp_platform.protocols import services
from isowarp_platform.protocols.models import Run
from isowarp_platform.protocols.services import Steps
from isowarp_platform.registrations.models import Registration
from isowarp_platform.worklist import get_worklist
from isowarp_workers.running import run_job
from tests.support.platform_data import edited, publish, write_scan
from tests.support.platform_rt import two_scans

PAIR = {"name": "Daily", "arriving_modality": "ct", "reference_modality": "CT"}


def add(site, **steps):
    return services.add_protocol(user=site.admin, department=site.department, steps=Steps(**PAIR | steps))


def arrive(site, *paths):
    upload = site.upload(*paths, stage=False)
    run_job(upload.job_id)
    return upload


def scan(folder, description, day="20240105"):
    return [edited(path, SeriesDescription=description, SeriesDate=day) for path in write_scan(folder)]


def test_each_step_starts_once_as_soon_as_what_it_needs_has_arrived(site, tmp_path):
    needs = {"intended_use": "contouring", "accuracy_mm": 2.0, "method": {"name": "rigid"}}
    add(site, arriving_words="FIXED", reference_words="moving", propagate=True, structures=["core", "Lung"], **needs)
    daily, planning = two_scans(tmp_path)
    for _ in range(2):
        arrive(site, daily.folder)
    assert "no earlier CT named “moving”" in get_worklist(site.uploader).held_runs[0].message
    assert [notice.kind for notice in site.uploader.notices.all()] == ["held"]
    for _ in range(2):
        arrive(site, planning.folder, daily.folder)
    registration = Registration.objects.get()
    assert (registration.fixed, registration.moving, registration.accuracy_mm) == (daily.volume, planning.volume, 2)
    claim(registration.job_id).fail("No overlap.")
    assert Run.objects.get().message == "Its registration failed."
    retry_job(user=site.uploader, job=registration.job)
    assert publish(claim(registration.job_id)).intended_use == "contouring"
    assert "No structure set has arrived" in Run.objects.get().message
    structures = planning.structures()
    for _ in range(2):
        arrive(site, structures)
    assert [one.name for one in Derivation.objects.get().structures.all()] == ["Core"]
    assert (Run.objects.get().state, Run.objects.get().message) == ("done", "The reference has nothing named Lung.")


def test_the_reference_is_the_latest_earlier_scan_and_a_tie_is_not_guessed(site, tmp_path):
    days = {"Plan old": "20240101", "Plan new": "20240103", "Plan later": "20240109", "Daily before": "20240104"}
    arrive(site, *(path for name, day in days.items() for path in scan(tmp_path, name, day)))
    protocol = add(site, arriving_words="daily", reference_words="plan", arriving_role="moving")
    arrive(site, *scan(tmp_path, "Daily one"))
    assert [(one.fixed.label, one.moving.label) for one in Registration.objects.all()] == [
        ("CT · Plan new", "CT · Daily one")
    ]
    arrive(site, *scan(tmp_path, "Plan twin", "20240103"), *scan(tmp_path, "Daily two"))
    run = Run.objects.get(state="held")
    assert "2 volumes could be the reference" in run.message
    steps = Steps(**PAIR, arriving_words="daily", reference_words="twin")
    services.change_protocol(user=site.admin, protocol=protocol, steps=steps)
    assert services.retry_run(user=site.uploader, run=run).registration.moving.label == "CT · Plan twin"


def test_two_scans_that_fit_both_roles_are_registered_one_way(site, tmp_path):
    add(site)
    arrive(site, *scan(tmp_path, "One"), *scan(tmp_path, "Two"))
    assert Registration.objects.count() == 1


def test_a_series_with_gaps_waits_for_a_person_or_for_its_slices(site, tmp_path):
    add(site, arriving_words="daily", reference_words="plan")
    first, second = scan(tmp_path, "Daily one"), scan(tmp_path, "Daily two")
    upload = arrive(site, *scan(tmp_path, "Plan"), *first[:2], *first[3:], *second[:2], *second[3:])
    assert ["missing slices" in run.message for run in Run.objects.all()] == [True, True]
    arrive(site, first[2])
    resolve_conflict(user=site.uploader, conflict=upload.conflicts.get(resolution=""), resolution="use_with_gaps")
    assert sorted(Run.objects.values_list("state", flat=True)) == ["done", "done", "ended"]


def test_paused_protocols_and_other_departments_start_nothing(site, tmp_path):
    add(site, active=False)
    services.add_protocol(user=site.outsider, department=site.other_department, steps=Steps(**PAIR))
    arrive(site, *scan(tmp_path, "One"), *scan(tmp_path, "Two"))
    assert not Run.objects.exists()


def test_a_protocol_that_could_never_work_is_refused(site):
    add(site)
    for steps, why in (
        ({}, "that name already"),
        ({"name": "B", "arriving_modality": " "}, "Arriving modality"),
        ({"name": "B", "propagate": True, "arriving_role": "moving"}, "must be fixed"),
        ({"name": "B", "structures": ["Lung"]}, "does not propagate"),
        ({"name": "B", "accuracy_mm": 0}, "accuracy needed"),
        ({"name": "B", "method": {"name": "guess"}}, "guess"),
    ):
        with pytest.raises(InputError, match=why):
            add(site, **steps)
