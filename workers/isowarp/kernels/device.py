"""The device that JAX computes on, and the programs compiled for it."""

import inspect
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import jax
from threadpoolctl import ThreadpoolController

from isowarp.home import data_folder

P = ParamSpec("P")
R = TypeVar("R")


def use_persistent_cache() -> None:
    """Keep compiled programs in the data folder, unless the caller has given JAX a cache of their own."""
    # A server's GPU is shared, and a job's memory is estimated beforehand, so JAX need not claim it all.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(data_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """`jax.jit` for an outermost program, with options that suit the device. Keyword-only arguments are static."""

    @cache
    def program() -> Callable[P, R]:
        options: dict[str, object] = {}
        if jax.default_backend() == "cpu":
            # The CPU compiler drops optimisation barriers before it fuses, and then repeats gathers inside every
            # stencil that reads them. Keeping the barriers makes a deformable step three times faster.
            options = {"xla_disable_hlo_passes": "cse_barrier_expander", "xla_cpu_prefer_vector_width": 512}
        elif jax.default_backend() == "gpu":
            # Tuning small products takes far longer than running them.
            options = {"xla_gpu_enable_triton_gemm": False, "xla_gpu_autotune_level": 0}
        static = [p.name for p in inspect.signature(function).parameters.values() if p.kind is p.KEYWORD_ONLY]
        return cast(Callable[P, R], jax.jit(function, static_argnames=static, compiler_options=options))

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        return program()(*args, **kwargs)

    return run


@contextmanager
def cores_for_jax() -> Iterator[None]:
    """Keep NumPy's products on one thread while JAX computes on the CPU.

    BLAS threads spin for a while after each product, and would take a core from the compiled program that follows.
    """
    with _thread_pools().limit(limits=1 if jax.default_backend() == "cpu" else None, user_api="blas"):
        yield


_thread_pools = cache(ThreadpoolController)


def is_accelerator() -> bool:
    """Whether arrays live apart from the host's memory, and each small operation costs a launch."""
    return bool(jax.default_backend() != "cpu")


def device_name() -> str:
    device = jax.devices()[0]
    return "cpu" if device.platform == "cpu" else f"{device.platform}: {device.device_kind}"


def free_host_bytes() -> int | None:
    """Memory that this process can still take, within its container's limit. None where Linux does not say."""
    free = []
    with suppress(OSError):
        lines = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
        free.append(int(lines["MemAvailable"].split()[0]) * 1024)
    with suppress(OSError, ValueError, KeyError):  # the limit reads "max" where there is none
        group = Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().strip().rpartition("::")[2])
        used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        free.append(int((group / "memory.max").read_text()) - int(used["anon"]))
    return min(free, default=None)


def free_device_bytes() -> int | None:
    """Memory left on the accelerator; None on a CPU."""
    stats = jax.devices()[0].memory_stats()
    return int(stats["bytes_limit"] - stats["bytes_in_use"]) if stats and "bytes_limit" in stats else None


@contextmanager
def on_compilation(callback: Callable[[], None]) -> Iterator[None]:
    """Call back whenever this thread is about to prepare a program that is not yet in memory."""
    thread = threading.get_ident()

    def listen(event: str, *_: object, **__: object) -> None:
        if event == "/jax/core/compile/jaxpr_to_mlir_module_duration" and threading.get_ident() == thread:
            callback()

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
