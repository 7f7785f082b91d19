"""What a job says when its task raises. An error's own text can quote a file's contents, so it is never shown."""

import errno

from isowarp.errors import InputError
from isowarp_platform import faults

OUT_OF_MEMORY = "The worker ran out of memory; crop the images, or retry the job on a larger machine."
OUT_OF_GPU_MEMORY = "The worker's GPU ran out of memory; crop the images, or retry the job when the GPU is less busy."
GPU_FAULT = "The worker's GPU reported a fault, so the worker was stopped; retry the job."
UNEXPECTED = "The job failed for an unexpected reason; the worker's log has the details under the job's ID."
# XLA and ITK have no type of error for it.
_NO_MEMORY = ("RESOURCE_EXHAUSTED", "Out of memory", "CUDA_ERROR_OUT_OF_MEMORY", "bad_alloc", "Failed to allocate")


def message_for(error: Exception, *, on_gpu: bool) -> str:
    """Call it before the job's files are removed. The machine's faults come first: readers blame their file for any."""
    if faults.is_disk_full(error) or not faults.has_room():
        return faults.DISK_FULL
    if any(isinstance(one, MemoryError) or getattr(one, "errno", 0) == errno.ENOMEM for one in faults.causes(error)):
        return OUT_OF_MEMORY
    if _mentions(error, *_NO_MEMORY):
        return OUT_OF_GPU_MEMORY if on_gpu and not _mentions(error, "bad_alloc", "itk") else OUT_OF_MEMORY
    if on_gpu and _mentions(error, "CUDA_ERROR"):
        return GPU_FAULT
    if isinstance(error, InputError):
        return " ".join(str(error).splitlines())
    if isinstance(error, OSError) and error.strerror:
        return f"The worker could not read or write a file: {error.strerror}."
    return UNEXPECTED


def _mentions(error: Exception, *signs: str) -> bool:
    native = [one for one in faults.causes(error) if isinstance(one, RuntimeError) or type(one) is ValueError]
    return any(sign in str(one) for one in native for sign in signs)
