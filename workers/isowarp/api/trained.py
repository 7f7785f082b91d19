"""What every training shares: reading its scans, keeping the validation apart, and the model's folder."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from isowarp import __version__
from isowarp.errors import InputError
from isowarp.geometry import Image, Provenance
from isowarp.io import read_image
from isowarp.io.documents import parse_json
from isowarp.io.models import ModelCard, Score, write_model
from isowarp.kernels.device import device_name
from isowarp.learning.training import Run
from isowarp.learning.trees import named_arrays
from isowarp.settings import Method

Source = Image | str | Path | Callable[[], Image]
"""An image, its path, or a function that reads it."""


def loaders_of(sources: Sequence[Source], role: str) -> list[Callable[[], Image]]:
    """Each names its scan when it cannot be read."""

    def load(number: int, source: Source) -> Image:
        try:
            return source if isinstance(source, Image) else source() if callable(source) else read_image(source)
        except InputError as error:
            named = f" ({Path(source).name})" if isinstance(source, str | Path) else ""
            raise InputError(f"{role} scan {number}{named}: {error}") from None

    return [partial(load, number, source) for number, source in enumerate(sources, start=1)]


def check_unseen(image: Image, sha256: str, trained_on: Sequence[str], patients: Sequence[Provenance]) -> None:
    """For a validation scan, given the hashes and the patients of the training data."""
    if sha256 in trained_on or (image.provenance and any(map(image.provenance.same_patient, patients))):
        raise InputError("A patient who is trained on is no evidence for the model, so cannot validate it.")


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
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise InputError("The training diverged: some weights are not finite, so no model was written.")
    # What reading would refuse must not take an earlier model's place.
    parse_json(json.dumps(asdict(card)), "no model was written, because its record")
    write_model(folder, card, weights)
