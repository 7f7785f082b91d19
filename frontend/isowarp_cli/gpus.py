"""Which GPUs this host's workers may use, found without loading JAX."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from importlib.metadata import entry_points
from itertools import takewhile

from isowarp.errors import InputError

ALL = "all"
_NAME = re.compile(r"\d+|(GPU|MIG)-[\w/-]+")


def chosen(given: Sequence[str]) -> list[str]:
    """What `--gpu` names, each once."""
    gpus = [gpu.strip() for value in given for gpu in value.split(",")]
    if gpus == [ALL]:
        if not (gpus := found()):
            raise InputError("No GPU was found; check with nvidia-smi, and install the extra `cuda`.")
    elif not all(map(_NAME.fullmatch, gpus)):
        raise InputError("--gpu takes a GPU's number or UUID, as `nvidia-smi -L` lists them, or `all` alone.")
    return list(dict.fromkeys(gpus))


def found() -> list[str]:
    """None where JAX could not use them."""
    if not any("cuda" in plugin.name for plugin in entry_points(group="jax_plugins")):
        return []
    if os.environ.get("JAX_PLATFORMS", "").startswith("cpu"):
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        # CUDA, too, reads the list up to its first invalid entry, such as -1.
        return list(takewhile(_NAME.fullmatch, map(str.strip, visible.split(","))))
    if not (program := shutil.which("nvidia-smi")):
        return []
    listed = subprocess.run([program, "--query-gpu=index", "--format=csv,noheader"], capture_output=True, text=True)
    return listed.stdout.split() if listed.returncode == 0 else []
