import os
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from isowarp.errors import InputError
from isowarp.geometry import Grid
from isowarp_cli import gpus, supervising
from isowarp_platform.jobs.services import cancel_job
from isowarp_platform.motion.streams import open_stream
from isowarp_workers import devices
from tests.support.jobs import empty_job
from tests.support.platform_motion import stage_small_cine


def test_long_jobs_have_workers_of_their_own_only_while_they_are_needed(site, monkeypatch):
    patient, demand = stage_small_cine(site)[0].patient, supervising.Demand()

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


def wanted(gpus, demand):
    children = supervising.workers_of_a_host(gpus, demand)
    return [" ".join(child.arguments[2::2]) for child in children if child.wanted()]


def test_the_couch_keeps_its_worker_once_x_rays_have_been_aligned(site):
    cancel_job(user=site.uploader, job=empty_job(site.department, "location"))
    demand = supervising.Demand()
    assert wanted([], demand) == ["staging", "routine"]
    demand.look()
    assert wanted([], demand) == ["staging", "routine", "couch"]


def test_each_gpu_gets_a_worker_and_long_work_stays_off_the_couchs(site):
    for kind in ("location", "stream", "calibration", "training", "training", "training"):
        empty_job(site.department, kind)
    demand = supervising.Demand()
    demand.look()
    assert wanted(["0", "1", "2"], demand) == [
        *("staging", "routine 0", "routine 1", "routine 2"),
        *("couch 0", "stream 0", "batch 2", "training 2", "training 1"),
    ]


@pytest.fixture
def three_gpus(tmp_path, monkeypatch):
    """A stand-in for nvidia-smi, and for JAX's plug-in."""
    (program := tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf '0\\n1\\n2\\n'\n")
    program.chmod(0o700)
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)})
    monkeypatch.setattr(gpus, "entry_points", lambda group: [SimpleNamespace(name="xla_cuda13")])


@pytest.mark.parametrize(
    ("variables", "found"),
    [
        ({}, ["0", "1", "2"]),
        ({"CUDA_VISIBLE_DEVICES": "2, GPU-8932f937"}, ["2", "GPU-8932f937"]),
        ({"CUDA_VISIBLE_DEVICES": ""}, []),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, []),
        ({"JAX_PLATFORMS": "cpu"}, []),
    ],
)
def test_gpus_are_found_within_what_the_environment_allows(three_gpus, variables, found):
    os.environ.update(variables)
    assert gpus.found() == found


@pytest.mark.parametrize(("plugins", "options"), [(["xla_cuda13"], ["--gpu", "0"]), ([], [])])
def test_a_single_gpu_is_insisted_on_unless_jax_is_for_the_cpu_alone(three_gpus, monkeypatch, plugins, options):
    os.environ["CUDA_VISIBLE_DEVICES"], children = "0", []
    monkeypatch.setattr(gpus, "entry_points", lambda group: [SimpleNamespace(name=name) for name in plugins])
    monkeypatch.setattr(supervising, "keeping", lambda given: nullcontext(children.extend(given)))
    monkeypatch.setattr(supervising, "repeating", lambda *_, **__: nullcontext())
    with supervising.supervising():
        assert children[1].arguments == ["worker", "--queue", "routine", *options]


def test_gpus_that_jax_cannot_use_are_not_found(three_gpus, monkeypatch):
    assert (gpus.chosen(["all"]), gpus.chosen(["1,0", "1"])) == (["0", "1", "2"], ["1", "0"])
    monkeypatch.setattr(gpus, "entry_points", lambda group: [])
    for given, refusal in ((["all"], "No GPU was found"), (["cuda:0"], "number or UUID")):
        with pytest.raises(InputError, match=refusal):
            gpus.chosen(given)


def test_a_worker_keeps_to_its_gpu_and_does_not_fall_back_to_the_cpu(three_gpus, monkeypatch):
    monkeypatch.setattr(devices, "device", devices.device.__wrapped__)
    monkeypatch.setattr("isowarp.kernels.device.device_name", lambda: "gpu: Mock")
    devices.use_gpu("2")
    assert (devices.device(), os.environ["CUDA_VISIBLE_DEVICES"]) == ("gpu: Mock #2", "2")
    monkeypatch.setattr("isowarp.kernels.device.device_name", lambda: "cpu")
    with pytest.raises(InputError, match="JAX cannot use GPU 2"):
        devices.use_gpu("2")
