"""The real `isowarp worker`, with one of these in place of every task: `python -m tests.support.stand_ins TASK ...`."""

import sys
import time

import numpy as np

WAIT_S = 1.0
BEYOND_ANY_MACHINE = 1 << 46
"""Four-byte values: 256 TiB, more than a process can address."""


def wait(attempt):
    time.sleep(WAIT_S)
    attempt.succeed()


def nothing(attempt):
    attempt.succeed()


def nothing_unless_woken(attempt):
    """From its first job on, the worker no longer looks by itself."""
    from isowarp_workers import lanes

    lanes.LOOK_S = 3600
    attempt.succeed()


def allocate(attempt):
    np.ones(BEYOND_ANY_MACHINE, np.float32)


def allocate_with_xla(attempt):
    import jax.numpy as jnp

    jnp.ones(BEYOND_ANY_MACHINE, jnp.float32).block_until_ready()


def grow(attempt):
    """Takes 1 GB bit by bit, for something else to kill it on the way."""
    held = []
    for _ in range(100):
        held.append(np.ones(10_000_000, np.uint8))
        (attempt.scratch / "part").write_bytes(b"unfinished")
        time.sleep(0.02)
    attempt.succeed()


def fill_the_disk(attempt):
    """Beside its own folder, so that removing that frees nothing, and the failure cannot be recorded."""
    with (attempt.scratch.parents[1] / "ballast").open("wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(65536))


if __name__ == "__main__":
    from isowarp_cli.main import main
    from isowarp_platform.startup import configure

    configure()
    from isowarp_workers.running import TASKS

    TASKS.update(dict.fromkeys(TASKS, f"__main__.{sys.argv[1]}"))
    sys.argv[1] = "worker"
    main()
