"""The device that this process computes on. Asking for it loads JAX, which a worker for uploads never needs."""

import os
from functools import cache

from isowarp.errors import InputError

CPU = "cpu"
VISIBLE = "CUDA_VISIBLE_DEVICES"


def use_gpu(gpu: str) -> None:
    """Keep this process to one GPU, given by nvidia-smi's number or UUID. Call it before JAX is loaded."""
    os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # the order in which nvidia-smi counts
    os.environ[VISIBLE] = gpu
    # JAX would go on without it, many times slower.
    if device() == CPU:
        raise InputError(f"JAX cannot use GPU {gpu}; check it with nvidia-smi, and install the extra `cuda`.")


@cache
def device() -> str:
    from isowarp.kernels.device import device_name

    name = device_name()
    return name if name == CPU else f"{name} #{os.environ.get(VISIBLE, '0').partition(',')[0].strip()}"


def device_if_loaded() -> str:
    return device() if device.cache_info().currsize else ""
