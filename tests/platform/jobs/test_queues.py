import pytest

from isowarp.errors import InputError
from isowarp_platform.jobs.attempts import claim_next
from isowarp_platform.jobs.models import JobKind, Queue
from isowarp_platform.jobs.queues import named, queue_of
from tests.support.jobs import empty_job

ROUTINE = [Queue.ROUTINE]


def served_by(name):
    return {kind for kind in JobKind.values if queue_of(kind) in named([name])}


def test_the_four_names_of_the_last_release_serve_the_jobs_that_they_did():
    others = {"staging": {"staging", "histograms", "sending"}, "training": {"training"}, "stream": {"stream"}}
    assert {name: served_by(name) for name in others} == others
    assert served_by("compute") == set(JobKind.values).difference(*others.values())


def test_an_unknown_queue_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"no queue called gpu; choose from couch, .*, compute\."):
        named(["couch", "gpu"])


def test_a_worker_of_several_queues_takes_the_couch_first_and_batch_work_last(site):
    for kind in ("calibration", "registration", "training", "location"):
        empty_job(site.department, kind)
    taken = [attempt.job.kind for attempt in iter(lambda: claim_next(named(["batch", "compute"])), None)]
    assert taken == ["location", "registration", "calibration"]


def test_a_helper_waits_in_the_queue_of_the_job_that_it_helps(site):
    leading = [empty_job(site.department, kind) for kind in ("segmentation", "atlas_validation")]
    assert [empty_job(site.department, "atlas_registration", job).queue for job in leading] == ["routine", "batch"]


def test_one_departments_hundred_jobs_do_not_starve_anothers_few(site):
    many = [empty_job(site.department) for _ in range(100)]
    claim_next(ROUTINE).succeed()
    few, order = [empty_job(site.other_department) for _ in range(2)], []
    for _ in range(5):
        order.append((attempt := claim_next(ROUTINE)).job)
        attempt.succeed()
    assert order == [few[0], many[1], few[1], many[2], many[3]]


def test_long_jobs_do_not_win_a_department_more_than_its_share_of_the_workers(site):
    long, short = ([empty_job(one) for _ in range(4)] for one in (site.department, site.other_department))
    assert claim_next(ROUTINE).job == long[0]
    for job in short:
        attempt = claim_next(ROUTINE)
        assert attempt.job == job
        attempt.succeed()
