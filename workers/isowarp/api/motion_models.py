"""Training the paper's motion model into a folder, and loading one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from isowarp.api.tracking import track
from isowarp.api.trained import write_trained
from isowarp.errors import InputError
from isowarp.geometry import Image
from isowarp.geometry.cine import Cine
from isowarp.io.models import CheckpointFile, ModelCard, Score, array_sha256, read_model
from isowarp.kernels.device import cores_for_jax
from isowarp.learning.training import train
from isowarp.learning.trees import filled
from isowarp.motion.learned import Learned, check_slices
from isowarp.motion.network import SIZES, Network, Size, skeleton
from isowarp.motion.tracker import Model
from isowarp.motion.variational import Lessons, first_state
from isowarp.progress import Progress, between, silent
from isowarp.settings.motion import MotionTraining

_VALIDATION_FRAMES = 60


@dataclass(frozen=True, eq=False)
class MotionModel:
    network: Network = field(repr=False)
    size: Size
    card: ModelCard | None = None

    def encoder_for(self, reference: Image) -> Learned:
        return Learned(self.network, self.size, reference)


def load_motion_model(folder: str | Path) -> MotionModel:
    """For the `model` of `track` and `Tracker`."""
    card, weights = read_model(Path(folder), MotionTraining.name)
    if (size := SIZES.get(str(card.settings.get("size")))) is None:
        raise InputError("The model is of a size that this version of Isowarp does not know.")
    return MotionModel(filled(skeleton(size), weights), size, card)


def train_motion(
    cines: Sequence[Cine],
    folder: str | Path,
    *,
    validation: Sequence[Cine] = (),
    settings: MotionTraining | None = None,
    minutes: float | None = None,
    progress: Progress | None = None,
    on_curves: Callable[[dict[str, list[float]]], None] | None = None,
) -> MotionModel:
    """Train on unlabelled cines, score on other patients' beside the default encoder, and write the model's folder.

    The same call with the same folder goes on from its checkpoint, after an interruption or when `minutes` ran out.
    """
    folder, settings, report = Path(folder), settings or MotionTraining(), progress or silent
    trained_on, scored_on = ([array_sha256(c.frames, c.times_s) for c in group] for group in (cines, validation))
    if not cines:
        raise InputError("Training needs at least one cine.")
    if set(trained_on) & set(scored_on):
        raise InputError("A cine that is trained on is no evidence for the model, so it cannot also validate it.")
    for cine in (*cines, *validation):
        check_slices(cine.grid.shape[0])
    with cores_for_jax():
        run = train(
            first_state(settings),
            Lessons(cines, settings),
            steps=settings.steps,
            seed=settings.seed,
            checkpoints=CheckpointFile(folder, [settings.record(), trained_on]),
            minutes=minutes,
            progress=between(report, 0, 0.9),
            on_curves=on_curves,
        )
    scores, network = [], run.state.network
    if validation:
        report(0.9, "Validating")
        encoders = (MotionModel(network, SIZES[settings.size]), None)
        left = [float(np.mean([_difference_left(cine, each) for cine in validation])) for each in encoders]
        scores.append(Score("Difference from the reference that is left after its motion", left[0], left[1], "%"))
    write_trained(folder, network, run, settings, trained_on=trained_on, scored_on=scored_on, scores=scores)
    return load_motion_model(folder)


def _difference_left(cine: Cine, model: Model | None) -> float:
    """As a percentage of the RMS difference without motion, which is also what a model that fails outright scores."""
    cine = cine.part(slice(_VALIDATION_FRAMES))
    try:
        estimates = np.array(list(track(cine, model=model).estimated_frames()))
    except InputError:
        return 100.0
    after, before = (np.mean((cine.frames - other) ** 2) for other in (estimates, cine.frames[0]))
    return 100 * float(np.sqrt(after / max(before, 1e-12)))
