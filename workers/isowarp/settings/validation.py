"""What a leave-one-out validation found, and what follows from it: atlases' weights and the quality to expect."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isowarp.formats import Format
from isowarp.settings.segmentation import FEWEST_TO_LEARN, MultiAtlas

Values = NDArray[np.float64]
FEWEST_FOR_A_BOUND = 9
"""With fewer cases, a new one falls below even the worst of them more often than once in ten."""


@dataclass(frozen=True)
class Score:
    """A segmentation against the drawn structure. The distances are None where nothing was found."""

    dice: float
    mean_mm: float | None
    hausdorff_95_mm: float | None


@dataclass(frozen=True)
class Trial:
    """One structure of one atlas, segmented from the other patients' atlases."""

    target: str
    structure: str
    agreement: float
    """The atlases' mean Dice with their own majority, which is known without the drawn structure."""
    atlases: Sequence[str]
    dice: Sequence[float]
    """Of each of those atlases alone."""
    similarity: Mapping[str, Sequence[float]]
    """Of each of them, by `MultiAtlas.comparison`."""
    scores: dict[str, Score] = field(default_factory=dict)
    """By `MultiAtlas.variant`."""


@dataclass(frozen=True)
class Relation:
    """For one target, an atlas's Dice is a constant + slope × its similarity + normal noise of this spread."""

    slope: float = 0.0
    spread: float = 1.0

    def weights(self, similarity: Sequence[float]) -> Values:
        """In proportion to the probability that each atlas does better than the most similar one.

        The difference of two atlases' Dice is normal, with mean slope × ΔS and variance 2 spread².
        """
        difference = NormalDist(0, 2**0.5 * max(self.spread, 1e-9))
        chances = np.array([difference.cdf(self.slope * (value - max(similarity))) for value in similarity])
        return np.asarray(chances / chances.sum(), np.float64)


@dataclass(frozen=True)
class Expectation:
    """The quality to expect of one structure."""

    dice: float
    low_dice: float | None = None
    """Nine in ten validation cases did at least this well, allowing for their agreement. None with too few."""
    mean_mm: float | None = None
    cases: int = 0

    @property
    def basis(self) -> str:
        bound = "" if self.low_dice is None else f"; nine in ten above {self.low_dice:.2f}"
        return f"from {self.cases} validation cases{bound}" if self.cases else "from the atlases' agreement alone"


@dataclass(frozen=True)
class Validation:
    settings: MultiAtlas
    trials: Sequence[Trial]

    @property
    def structures(self) -> list[str]:
        return list(dict.fromkeys(trial.structure for trial in self.trials))

    def of(self, structure: str) -> list[Trial]:
        return [trial for trial in self.trials if trial.structure == structure]

    def centred(self, structure: str, comparison: str, without: Sequence[str] = ()) -> list[tuple[Values, Values]]:
        """For each target, its atlases' similarities and Dice less their means. `without` plays neither part."""
        rows = []
        for trial in self.of(structure):
            kept = [name not in without for name in trial.atlases]
            if trial.target not in without and sum(kept) > 1:
                similarity, dice = np.array(trial.similarity[comparison])[kept], np.array(trial.dice)[kept]
                rows.append((similarity - similarity.mean(), dice - dice.mean()))
        return rows

    def relation(self, structure: str, comparison: str, without: Sequence[str] = ()) -> Relation:
        """The least-squares fit. With no evidence that more similar is better, it gives equal weights."""
        rows = self.centred(structure, comparison, without)
        freedom = sum(len(dice) - 1 for _, dice in rows) - 1
        if freedom < 1:
            return Relation()
        similarity, dice = (np.concatenate(column) for column in zip(*rows, strict=True))
        slope = max(float(similarity @ dice / (similarity @ similarity + 1e-30)), 0.0)
        return Relation(slope, float(np.sqrt(np.sum((dice - slope * similarity) ** 2) / freedom)))

    def mean_score(self, variant: str, structure: str | None = None) -> Score | None:
        trials = self.trials if structure is None else self.of(structure)
        scores = [trial.scores[variant] for trial in trials if variant in trial.scores]
        found = [(s.mean_mm, s.hausdorff_95_mm) for s in scores if s.mean_mm is not None]
        mean_mm, hausdorff_mm = np.mean(np.array(found), axis=0).tolist() if found else (None, None)
        return Score(float(np.mean([s.dice for s in scores])), mean_mm, hausdorff_mm) if scores else None

    def expectation(self, structure: str, variant: str, agreement: float, without: Sequence[str] = ()) -> Expectation:
        """From a line through the validation's Dice against agreement; from the agreement alone with too few cases."""
        trials = [t for t in self.of(structure) if variant in t.scores and t.target not in without]
        if len(trials) < FEWEST_TO_LEARN:
            return Expectation(agreement)
        agreed, dice = np.array([(trial.agreement, trial.scores[variant].dice) for trial in trials]).T
        offsets = agreed - agreed.mean()
        # A prior pulls the slope towards 1, so that atlases which disagree always lower what is promised.
        slope = max((offsets @ dice + 0.01) / (offsets @ offsets + 0.01), 0.5)
        expected = dice.mean() + slope * (agreement - agreed.mean())
        low = expected + np.quantile(dice - dice.mean() - slope * offsets, 0.1, method="weibull")
        distances = [mm for trial in trials if (mm := trial.scores[variant].mean_mm) is not None]
        mean_mm = float(np.mean(distances)) if distances else None
        bound = float(np.clip(low, 0, 1)) if len(trials) >= FEWEST_FOR_A_BOUND else None
        return Expectation(float(np.clip(expected, 0, 1)), bound, mean_mm, len(trials))

    def record(self) -> dict[str, Any]:
        trials = [asdict(trial) for trial in self.trials]
        return Format.VALIDATION.stamped({"settings": self.settings.record(), "trials": trials})

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Validation":
        trials = [
            Trial(**trial | {"scores": {variant: Score(**score) for variant, score in trial["scores"].items()}})
            for trial in Format.VALIDATION.checked(record)["trials"]
        ]
        return cls(MultiAtlas.from_record(record["settings"]), trials)
