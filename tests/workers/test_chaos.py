import subprocess
import sys

import pytest

from tests.support.platform_server import ROOT
from tests.support.servers import postgres_program


@pytest.mark.embedded_only("It starts a PostgreSQL and a Redis of its own, so once is enough.")
def test_every_job_ends_once_through_each_kind_of_fault(program):
    """One round of the benchmark: a killed worker, a crashed database, a lost broker and doubled messages."""
    program(postgres_program("initdb") or "initdb")
    program("redis-server")
    options = ["--uploads=15", "--batch=3", "--registrations=0", "--workers=1", "--containers=0"]
    command = [sys.executable, "-m", "benchmarks.faults.chaos", *options]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "15 of 15 jobs succeeded" in run.stdout
    assert "crash the database (1), restart the broker (1), flush the broker (1)" in run.stdout
