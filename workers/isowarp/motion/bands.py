"""How wide a forecast's band must be to hold 90% of what then happens."""

from collections import deque

import numpy as np

from isowarp.motion.experience import Values

COVERAGE = 0.9
_GAUSSIAN_WIDTH = 1.645
_MEMORY = 240
_FEWEST = 20
_STEP = 0.03


class Bands:
    """Breathing's errors have heavier tails than a Gaussian's, so each width is a quantile of the recent errors.

    It also widens after a miss and narrows after a hit, which brings the long-run coverage to 90% when errors change.
    """

    def __init__(self, count: int) -> None:
        self._errors: deque[Values] = deque(maxlen=_MEMORY)
        self._log_factor = np.zeros(count)

    def width(self) -> Values:
        """Half of each band, in the model's standard deviations."""
        if len(self._errors) < _FEWEST:
            return np.full(len(self._log_factor), _GAUSSIAN_WIDTH)
        rank = int(COVERAGE * len(self._errors))
        return np.asarray(np.partition(np.array(self._errors), rank, axis=0)[rank] * np.exp(self._log_factor))

    def score(self, error: Values, width: Values) -> None:
        """One forecast's error and the width that it was given, both in the model's standard deviations."""
        self._errors.append(np.abs(error))
        self._log_factor = np.clip(self._log_factor + _STEP * ((np.abs(error) > width) - (1 - COVERAGE)), -1, 1)
