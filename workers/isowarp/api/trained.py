"""What ends every training: the model's folder, with its card."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from isowarp import __version__
from isowarp.io.models import ModelCard, Score, write_model
from isowarp.kernels.device import device_name
from isowarp.learning.training import Run
from isowarp.learning.trees import named_arrays
from isowarp.settings import Method


def write_trained(
    folder: Path,
    network: object,
    run: Run[Any],
    settings: Method,
    *,
    trained_on: Sequence[str],
    scored_on: Sequence[str],
    scores: Sequence[Score],
    design: dict[str, Any] | None = None,
) -> None:
    """`network` is the tree of arrays that using the model needs. The data are named by their hashes."""
    weights = named_arrays(network)
    card = ModelCard(
        kind=settings.name,
        settings=dict(settings.record()),
        training_sha256=list(trained_on),
        validation_sha256=list(scored_on),
        scores=list(scores),
        curves=run.curves,
        steps=run.steps,
        seconds=round(run.seconds, 1),
        parameters=sum(array.size for array in weights.values()),
        device=device_name(),
        software_version=__version__,
        design=design or {},
    )
    write_model(folder, card, weights)
