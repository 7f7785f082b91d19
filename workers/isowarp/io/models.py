"""Model folders: `model.json` says what a model is, and `weights.safetensors` holds it. Neither can run code."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from isowarp.errors import InputError
from isowarp.files import replacing
from isowarp.formats import Format
from isowarp.io import limits
from isowarp.io.documents import read_json

CARD_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Score:
    """One figure on data that the model was not trained on, beside that of the method that needs no training."""

    label: str
    value: float
    untrained: float | None = None
    unit: str = ""
    lower_is_better: bool = True
    decimals: int = 1

    @property
    def is_worse(self) -> bool:
        """Than the method that needs no training, by enough to show in its decimals."""
        gain = 0 if self.untrained is None else round(self.value, self.decimals) - round(self.untrained, self.decimals)
        return gain > 0 if self.lower_is_better else gain < 0

    def in_words(self, value: float) -> str:
        return f"{value:.{self.decimals}f}{'' if self.unit in ('', '%') else ' '}{self.unit}"


@dataclass(frozen=True)
class ModelCard:
    kind: str
    settings: dict[str, Any]
    training_sha256: list[str]
    validation_sha256: list[str]
    scores: list[Score]
    curves: dict[str, list[float]]
    """Each loss term against "step"."""
    steps: int
    seconds: float
    parameters: int
    device: str
    software_version: str
    weights_sha256: str = ""
    design: dict[str, Any] = field(default_factory=dict)
    """What the kind of model took from its data, beside the weights."""


def write_model(folder: Path, card: ModelCard, weights: Arrays) -> None:
    data = save(weights)
    _replace(folder / WEIGHTS_FILE, data)
    record = Format.MODEL.stamped(asdict(card)) | {"weights_sha256": hashlib.sha256(data).hexdigest()}
    _replace(folder / CARD_FILE, json.dumps(record, indent=1).encode())


def read_card(folder: Path) -> ModelCard:
    path = folder / CARD_FILE
    if not path.is_file():
        raise InputError(f"There is no model in {folder}: it has no {CARD_FILE}.")
    record = read_json(path, f"the model's {CARD_FILE}", limits.MAX_TABLE_BYTES)
    try:
        return TypeAdapter(ModelCard).validate_python(Format.MODEL.checked(record))
    except ValidationError as error:
        raise InputError(f"The model's {CARD_FILE} is damaged.") from error


def read_model(folder: Path, kind: str) -> tuple[ModelCard, Arrays]:
    card, path = read_card(folder), folder / WEIGHTS_FILE
    if card.kind != kind:
        raise InputError(f"The model is of the kind “{card.kind[:40]}”, and this needs a {kind} model.")
    if not path.is_file():
        raise InputError(f"The model's folder has no {WEIGHTS_FILE}.")
    limits.check_file_bytes(path.stat().st_size)
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != card.weights_sha256:
            raise InputError(f"The model's weights are damaged, or are not those that its {CARD_FILE} describes.")
    return card, _stored(path)[0]


def array_sha256(*arrays: NDArray[Any]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


class CheckpointFile:
    """One training's latest state. `identity` holds its settings and its data's hashes, so that no other resumes it."""

    def __init__(self, folder: Path, identity: object) -> None:
        self.path, self._identity = folder / CHECKPOINT_FILE, json.dumps(identity, sort_keys=True)

    def load(self) -> tuple[Arrays, dict[str, Any]] | None:
        if not self.path.exists():
            return None
        arrays, notes = _stored(self.path)
        run = Format.CHECKPOINT.checked(json.loads(notes.get("run", "{}")))
        if notes.get("identity") != self._identity:
            raise InputError(
                f"The folder holds a training on other data or settings; use another, or delete {CHECKPOINT_FILE}."
            )
        return arrays, run

    def save(self, arrays: Arrays, record: dict[str, Any]) -> None:
        notes = {"identity": self._identity, "run": json.dumps(Format.CHECKPOINT.stamped(record))}
        _replace(self.path, save(arrays, notes))


def _stored(path: Path) -> tuple[Arrays, dict[str, str]]:
    try:
        with safe_open(path, "np") as file:
            return load_file(path), file.metadata() or {}
    except (SafetensorError, TypeError) as error:
        raise InputError(f"The file {path.name} is damaged.") from error


def _replace(path: Path, data: bytes) -> None:
    """A process that dies while it writes leaves the earlier file whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, durable=True) as file:
        file.write(data)
