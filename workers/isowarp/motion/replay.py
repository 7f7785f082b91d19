"""Playing a recording through a forecaster, so that each moment is forecast from what was known a horizon earlier."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from isowarp.errors import InputError
from isowarp.geometry.cine import FEWEST_FRAMES, Seconds
from isowarp.measurement import Measurement
from isowarp.motion.experience import Values
from isowarp.motion.forecaster import SAME_TIME_S
from isowarp.settings.motion import Tracking


@dataclass(frozen=True, eq=False)
class Schedule:
    times_s: Seconds
    origins: NDArray[np.intp]
    """For each moment, the newest one that is at least a horizon earlier; −1 if there is none."""
    startup: int
    """How many moments the model starts from. They end a horizon before the start-up's time is up."""
    settings: Tracking
    """With the horizon rounded up to whole frames, which is how far ahead the forecasts really look."""

    @classmethod
    def of(cls, times_s: Seconds, settings: Tracking) -> "Schedule":
        origins = np.searchsorted(times_s, times_s - settings.horizon_s + SAME_TIME_S, side="right") - 1
        origins = np.minimum(origins, np.arange(len(times_s)) - 1)
        last_s = times_s[0] + settings.startup_s - settings.horizon_s + SAME_TIME_S
        startup = int(np.searchsorted(times_s, last_s, side="right"))
        if startup < FEWEST_FRAMES:
            raise InputError(
                f"The start-up of {settings.startup_s:g} s, less the horizon, holds {startup} of the {FEWEST_FRAMES} "
                "frames that it needs; lengthen it, or check the times."
            )
        leads_s = (times_s - times_s[origins])[:startup][origins[:startup] >= 0]
        if len(leads_s):
            settings = replace(settings, horizon_ms=float(np.clip(1000 * np.median(leads_s), 1, 5_000)))
        return cls(times_s, origins, startup, settings)

    def rounds(self) -> Iterator[tuple[int, NDArray[np.intp]]]:
        """From the start-up's last moment on: each moment, and those that are forecast once it is known."""
        for index in range(self.startup - 1, len(self.times_s)):
            yield index, np.arange(*np.searchsorted(self.origins, (index, index + 1)))


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Readings in mm, with shape (time, reading). Forecasts are NaN during the start-up."""

    times_s: Seconds
    actual: Values = field(repr=False)
    seen: NDArray[np.bool_] = field(repr=False)
    """False where `actual` is itself an estimate, and so scores nothing."""
    forecast: Values = field(repr=False)
    half_band: Values = field(repr=False)
    frozen: Values = field(repr=False)
    """By the model as it was when the start-up ended."""
    held: Values = field(repr=False)
    """The newest reading at the time of the forecast."""
    log_likelihood: Values = field(repr=False)
    """Of each moment given those before it, with shape (time, 2): the model's, and the frozen model's."""

    @classmethod
    def blank(cls, times_s: Seconds, readings: int) -> "Forecasts":
        def empty(columns: int = readings) -> Values:
            return np.full((len(times_s), columns), np.nan)

        return cls(times_s, empty(), np.zeros(len(times_s), bool), empty(), empty(), empty(), empty(), empty(2))

    @property
    def scored(self) -> NDArray[np.bool_]:
        return np.asarray(self.seen & np.isfinite(self.forecast[:, 0]))

    def rms_mm(self, forecast: Values, columns: slice) -> float:
        return float(np.sqrt(np.mean(((forecast - self.actual)[self.scored, columns] ** 2).sum(1))))

    def coverage(self, columns: slice) -> float:
        """Over the readings that move at all: a slice has no motion through its plane."""
        inside = (np.abs(self.forecast - self.actual) <= self.half_band)[self.scored, columns]
        moving = np.ptp(self.actual[self.scored, columns], axis=0) > 1e-4
        return float(inside[:, moving].mean()) if moving.any() else 1.0

    def measurements(self, columns: slice) -> list[Measurement]:
        names = {
            "forecast_error": ("Forecast error (RMS)", "mm"),
            "frozen_error": ("Without online learning", "mm"),
            "held_error": ("Holding the last position", "mm"),
            "band_coverage": ("Inside the 90% band", "%"),
        }
        if not self.scored.any():
            note = "The recording ends within the start-up, so nothing was forecast."
            return [Measurement("forecast_error", names["forecast_error"][0], "not_applicable", note=note)]
        errors = [self.rms_mm(each, columns) for each in (self.forecast, self.frozen, self.held)]
        values = zip(names.items(), (*errors, 100 * self.coverage(columns)), strict=True)
        return [Measurement(name, label, "measured", value, unit) for (name, (label, unit)), value in values]
