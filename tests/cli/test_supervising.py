from isowarp.geometry import Grid
from isowarp_cli import supervising
from isowarp_platform.jobs.broker import queue_name
from isowarp_platform.jobs.services import cancel_job
from isowarp_platform.motion.streams import open_stream
from tests.support.platform_motion import stage_small_cine


def test_long_jobs_have_workers_of_their_own_only_while_they_are_needed(site, monkeypatch):
    assert len({queue_name(kind) for kind in ("registration", "training", "stream")}) == 3
    patient, demand = stage_small_cine(site)[0].patient, supervising._Demand()

    def workers():
        demand.look()
        return [sum(demand.wants(queue, slot) for slot in range(4)) for queue in ("stream", "training")]

    assert workers() == [0, 0]
    first, second = (open_stream(user=site.uploader, patient=patient, grid=Grid((1, 16, 16))) for _ in range(2))
    assert workers() == [2, 0]
    cancel_job(user=site.uploader, job=first.job)
    assert workers() == [2, 0]  # nothing says which of the two is the busy one
    cancel_job(user=site.uploader, job=second.job)
    monkeypatch.setattr(supervising, "IDLE_S", 0)
    assert workers() == [0, 0]
