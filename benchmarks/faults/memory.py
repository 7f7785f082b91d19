"""Jobs that run out of memory in real workers: `python -m benchmarks.faults.memory`."""

import psutil

from benchmarks.faults.installation import create_site, empty_job, ended, installed, report, until

MB = 10**6


def outcome(job):
    return f"{job.state} at attempt {job.attempt}. {job.message}"


def allocation_errors(installation, site):
    from isowarp_workers.failures import OUT_OF_MEMORY

    for stand_in, library in (("allocate", "NumPy"), ("allocate_with_xla", "XLA")):
        worker = installation.worker("uploads", stand_in=stand_in)
        first, second = (ended(empty_job(site)) for _ in range(2))
        as_it_should = {(job.state, job.attempt, job.message) for job in (first, second)} == {
            ("failed", 1, OUT_OF_MEMORY)
        }
        yield (
            as_it_should and worker.poll() is None,
            f"{library} cannot allocate, and its worker goes on: {outcome(first)}",
        )
        installation.stop(worker)


def killed(installation, site):
    """With SIGKILL once it holds 400 MB, as the kernel does at a container's limit. A new worker follows each."""
    job, workers = empty_job(site), [installation.worker("uploads", stand_in="grow")]

    def watch():
        if psutil.Process(workers[-1].pid).memory_info().rss > 400 * MB:
            installation.stop(workers[-1])
            workers.append(installation.worker("uploads", stand_in="grow"))
        job.refresh_from_db()
        return not job.is_active

    until(watch, every_s=0.05)
    as_it_should = (job.state, job.attempt, len(workers)) == ("failed", 3, 4) and "memory" in job.message
    yield as_it_should, f"The worker is killed for its memory: {outcome(job)}"
    installation.stop(workers[-1])


def main():
    with installed("embedded") as installation:
        site = create_site()

        def checks():
            yield from allocation_errors(installation, site)
            yield from killed(installation, site)
            yield not any(installation.data.glob("scratch/*")), "no scratch folder is left"
            passed, said = installation.verify()
            yield passed, f"isowarp verify: {said}"

        report(checks())


if __name__ == "__main__":
    main()
