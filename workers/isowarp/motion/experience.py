"""What followed moments like this one.

Breathing rests after each breath out and then starts abruptly, which no linear model can say. Kernel ridge regression
on the patient's recent past adds that.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from isowarp.geometry.cine import Seconds

Values = NDArray[np.float64]

MEMORY = 384
LAGS_S = np.arange(4) / 6
_RIDGE = 0.3
_LINEAR_SHARE = 0.2
_FEWEST = 20


def interpolate(times_s: Seconds, rows: Values, at_s: Seconds) -> Values:
    """Rows at other times; the first and the last stand in beyond the ends."""
    position = np.interp(at_s, times_s, np.arange(len(times_s)))
    below = position.astype(int)
    share = (position - below)[:, None]
    return np.asarray((1 - share) * rows[below] + share * rows[np.minimum(below + 1, len(rows) - 1)])


class Moment(NamedTuple):
    """A moment's description, in groups that count equally."""

    motion: tuple[Values, ...]
    looks: tuple[Values, ...]
    """What two moments must share to be alike."""

    @classmethod
    def of(cls, latents: Values, cues: Values) -> "Moment":
        """From the latents and the cues at each of `LAGS_S` before now. Without cues, the main latent serves."""
        now, main = latents[0], latents[:, :1]
        bend = main[0] - 2 * main[1] + main[2]
        motion = (now, now - latents[1], now - latents[3], main[0] - main[1], bend)
        shown = cues if cues.size else main
        return cls(motion, (shown[0], shown[0] - shown[1], shown[0] - shown[2]))

    def flat(self) -> Values:
        return np.concatenate([*self.motion, *self.looks])


class Experience:
    def __init__(self, moments: list[Moment]) -> None:
        """The start-up's moments set the scale of each group."""
        groups = [np.array(group) for group in zip(*((*m.motion, *m.looks) for m in moments), strict=True)]
        self._centre = np.concatenate([group.mean(0) for group in groups])
        self._scale = np.concatenate([np.full(g.shape[1], np.sqrt(g.var(0).sum()) + 1e-3) for g in groups])
        self._looks = slice(sum(map(len, moments[0].motion)), None)
        self._cases, self._gram = np.zeros((MEMORY, len(self._centre))), np.zeros((MEMORY, MEMORY))
        self._changes, self._count = np.zeros((MEMORY, len(moments[0].motion[0]))), 0
        self._fitted: tuple[Values, Values] | None = None

    def remember(self, moment: Moment, change: Values) -> None:
        """In the place of the oldest case, once the memory is full."""
        place, self._count = self._count % MEMORY, self._count + 1
        self._cases[place], self._changes[place] = self._features(moment), change
        self._gram[place] = self._gram[:, place] = self._likeness(self._cases[place], self._cases)
        self._gram[place, place] += _RIDGE

    def refit(self) -> None:
        if self._count >= _FEWEST:
            held = slice(self._count)
            root = cho_factor(self._gram[held, held], check_finite=False)
            self._fitted = self._cases[held].copy(), cho_solve(root, self._changes[held], check_finite=False)

    def expected_change(self, moment: Moment) -> Values | None:
        if self._fitted is None:
            return None
        features, weights = self._fitted
        return np.asarray(self._likeness(self._features(moment), features) @ weights)

    def _features(self, moment: Moment) -> Values:
        return np.asarray((moment.flat() - self._centre) / self._scale)

    def _likeness(self, ours: Values, cases: Values) -> Values:
        distances = ((cases[:, self._looks] - ours[self._looks]) ** 2).sum(1)
        return np.asarray(_LINEAR_SHARE * (1 + cases @ ours) + np.exp(-distances / 6))
