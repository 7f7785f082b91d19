"""Training the X-ray networks into a folder, and loading them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isowarp.api.trained import Source, check_unseen, loaders_of, write_trained
from isowarp.errors import InputError
from isowarp.geometry import Points, Voxels
from isowarp.geometry.projection import Radiograph
from isowarp.io.models import CheckpointFile, ModelCard, Score, array_sha256, read_model
from isowarp.kernels.device import cores_for_jax
from isowarp.learning.training import train
from isowarp.learning.trees import filled
from isowarp.progress import Progress, between, silent
from isowarp.settings.xray import XrayTraining
from isowarp.xray import evaluation
from isowarp.xray.learned.lessons import Lessons
from isowarp.xray.learned.network import Network, correspond
from isowarp.xray.learned.sizes import SIZES
from isowarp.xray.learned.validation import FARTHEST_MM, SUCCESS_MM, Trial, trials_of
from isowarp.xray.matching import Matcher
from isowarp.xray.model import Model, prepare_ct
from isowarp.xray.scenes import draw_scene

_STARTS_PER_SCENE = 12
_IN_USE_EVERY, _IN_USE_MM = 3, 2.0


@dataclass(frozen=True, eq=False, kw_only=True)
class XrayModel(Matcher):
    network: Network = field(repr=False)
    card: ModelCard = field(repr=False)


def load_xray_model(folder: str | Path) -> XrayModel:
    """For the `model` of `locate`."""
    card, weights = read_model(Path(folder), XrayTraining.name)
    if (size := SIZES.get(name := str(card.settings.get("size")))) is None:
        raise InputError("The model is of a size that this version of Isowarp does not know.")
    network = filled(Network(np.random.default_rng(0), size), weights)
    told = {"sha256": card.weights_sha256, "size": name}
    return XrayModel(partial(correspond, network), size.pixels, told, network=network, card=card)


def train_xray(
    cts: Sequence[Source],
    folder: str | Path,
    *,
    xrays: Sequence[Radiograph | Voxels] = (),
    validation: Sequence[Source] = (),
    base: XrayModel | None = None,
    settings: XrayTraining | None = None,
    minutes: float | None = None,
    progress: Progress | None = None,
    on_curves: Callable[[dict[str, list[float]]], None] | None = None,
) -> XrayModel:
    """Train on pairs simulated from CTs, adapt to real X-rays, score on other patients' CTs, and write the folder.

    The same call with the same folder goes on from its checkpoint, after an interruption or when `minutes` ran out.

    Args:
        cts: images; or paths, or functions that load them, so that only one is in memory at a time.
        xrays: real ones, as radiographs or as arrays. They need no geometry, no CT and no pose.
        validation: CTs to score on, in simulated X-rays, beside the default matcher.
        base: a model to go on from. With `steps=0` in the settings, it is only adapted.
    """
    folder, settings, report = Path(folder), settings or XrayTraining(), progress or silent
    settings.check_data(len(cts), len(validation), len(xrays), has_base=base is not None)
    if base and base.network.size != SIZES[settings.size]:
        raise InputError(f"The base model is of the {base.card.settings['size']} size, so the training must be too.")
    pixels = [xray.pixels if isinstance(xray, Radiograph) else np.asarray(xray, np.float32) for xray in xrays]
    design: dict[str, Any] = {"base_sha256": base.card.weights_sha256} if base else {}
    with cores_for_jax():
        taught = _prepared(cts, "Training", 0, between(report, 0, 0.02))
        starts = -(-settings.validation_starts // max(len(validation), 1))
        kept = _prepared(validation, "Validation", starts, between(report, 0.02, 0.03))
        trained_on = [*(one.sha256 for one in taught), *map(array_sha256, pixels)]
        trained_on += [sha256 for sha256 in base.card.training_sha256 if sha256 not in trained_on] if base else []
        sources = [
            *(one.model.ct.provenance for one in taught),
            *(x.provenance for x in xrays if isinstance(x, Radiograph)),
        ]
        for one in kept:
            check_unseen(one.model.ct, one.sha256, trained_on, list(filter(None, sources)))
        placed = array_sha256(*(one.model.ct.grid.index_to_patient for one in taught))
        lessons = Lessons([one.model for one in taught], pixels, settings)
        run = train(
            lessons.first_state(base.network if base else None),
            lessons,
            steps=lessons.steps,
            seed=settings.seed,
            checkpoints=CheckpointFile(folder, [settings.record(), trained_on, placed, design]),
            minutes=minutes,
            progress=between(report, 0.03, 0.9),
            on_curves=on_curves,
        )
        network, scores = run.state.network, list[Score]()
        if trials := [trial for one in kept for trial in one.trials]:
            learned = Matcher(partial(correspond, network), network.size.pixels, {"size": settings.size})
            scores, design["errors"] = _validated(trials, learned, between(report, 0.9, 1))
    design |= {"planned_steps": lessons.steps, "adapted_to": len(pixels) if run.steps > settings.steps else 0}
    scored_on = [one.sha256 for one in kept]
    write_trained(
        folder, network, run, settings, trained_on=trained_on, scored_on=scored_on, scores=scores, design=design
    )
    return load_xray_model(folder)


class _Prepared(NamedTuple):
    model: Model
    sha256: str
    trials: list[Trial]


def _prepared(cts: Sequence[Source], role: str, starts: int, report: Progress) -> list[_Prepared]:
    """The trials are the same for any training, so that two models' scores on the same CTs can be compared."""
    found = []
    for index, load in enumerate(loaders_of(cts, role)):
        report(index / len(cts), "Preparing the CTs")
        ct = load()
        try:
            model, scenes = prepare_ct(ct), [draw_scene(ct, seed) for seed in range(-(-starts // _STARTS_PER_SCENE))]
        except InputError as error:
            raise InputError(f"{role} scan {index + 1}: {error}") from None
        # A hundred whole CTs would not fit in memory, and from here on only a CT's identity is read.
        corner = (slice(0, 2),) * 3
        model = replace(
            model, ct=replace(ct, voxels=ct.voxels[corner].copy(), grid=ct.grid.cropped(corner), scanned=None)
        )
        found.append(_Prepared(model, array_sha256(ct.voxels), trials_of(model, scenes, starts, 0)))
    return found


def _validated(trials: Sequence[Trial], learned: Matcher, report: Progress) -> tuple[list[Score], dict[str, Any]]:
    alone, in_use, both = [], [], (learned, Matcher())
    for index, trial in enumerate(trials):
        report(index / len(trials), "Validating")
        alone.append([trial.error_alone_mm(matcher) for matcher in both])
        if index % _IN_USE_EVERY == 0:
            in_use.append([trial.error_in_use_mm(matcher) for matcher in both])
    errors = np.transpose(alone)
    succeeded, used = 100 * (errors <= SUCCESS_MM).mean(1), 100 * (np.array(in_use) <= _IN_USE_MM).mean(0)

    def score(label: str, figures: Points, unit: str) -> Score:
        ours, default = figures.tolist()
        return Score(label, ours, default, unit, lower_is_better=unit == "mm", decimals=2 if unit == "mm" else 0)

    starts = f"{len(trials)} starts up to {FARTHEST_MM:g} mm in simulated X-rays"
    scores = [
        score(f"Contours alone: within {SUCCESS_MM:g} mm, of {starts}", succeeded, "%"),
        score("Contours alone: median reprojection distance", np.median(errors, 1), "mm"),
        score(f"With the search and the refinement: within {_IN_USE_MM:g} mm, of {len(in_use)} of them", used, "%"),
    ]
    return scores, evaluation.distributions({"Trained": errors[0], "Default": errors[1]})
