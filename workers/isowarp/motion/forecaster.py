"""Following a few numbers through time: filtering, forecasting, filling gaps and learning online."""

import copy
from bisect import bisect
from collections import deque
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.signal import lombscargle

from isowarp.errors import InputError
from isowarp.geometry.cine import Seconds
from isowarp.motion.bands import Bands
from isowarp.motion.dynamics import Dynamics, Learner, Window, advance, improve, look_ahead, look_back
from isowarp.motion.experience import LAGS_S, Experience, Moment, Values, interpolate
from isowarp.motion.kalman import Gaussian
from isowarp.settings.motion import Tracking

WINDOW_FRAMES = 128
SAME_TIME_S = 1e-3
"""Files round their times, so three frames at 6 Hz may fall just short of 500 ms."""
LONGEST_PAUSE_S = 3600.0

_FITTING_STEPS = 60
_FITTING_RATE = 0.03
_ONLINE_RATE = 0.005
_TRUST = 0.8
"""The share of experience in a forecast; the state-space model has the rest."""
_LEAST_APART_S = 0.06
"""Between remembered moments, so that the memory of a fast camera still spans several breaths."""
_LONGEST_GAP_S = 1.0
"""Nothing is learned from a forecast whose outcome lies in a longer gap."""


@dataclass(frozen=True, eq=False)
class Prediction:
    time_s: float
    latent: Values
    readings: Values
    half_band: Values
    """Each reading lies within this of its forecast nine times in ten."""


@dataclass(frozen=True, eq=False)
class Step:
    latent: Values
    """As it was given, or else as the model expects it."""
    log_likelihood: float
    """Given the frames before it; NaN for one that was missing or came too late."""
    surprising: bool
    late: bool


@dataclass(eq=False)
class _Entry:
    time_s: float
    latent: Values
    cues: Values
    state: Gaussian
    jolt: float = 0.0


class _Pending(NamedTuple):
    """A forecast that waits for its outcome."""

    moment: Moment
    start: Values
    prediction: Prediction
    sigma: Values


def usual_period_s(times_s: Seconds, signal: Values) -> float:
    """The strongest cycle. One that is seen less than twice, as in a gated cardiac cine, spans the recording."""
    step_s = float(np.median(np.diff(times_s)))
    span_s = float(np.ptp(times_s)) + step_s
    if span_s < 8 * step_s:
        return span_s
    periods_s = np.geomspace(3 * step_s, min(span_s, max(10.0, 4 * step_s)), 200)
    # The speed, because in the position one deep breath or a drift outweighs every ordinary breath.
    speed = np.gradient(signal, times_s)
    strongest_s = float(periods_s[lombscargle(times_s, speed, 2 * np.pi / periods_s).argmax()])
    return span_s if strongest_s > 0.7 * span_s else strongest_s


class Forecaster:
    """Starts from a patient's first latents, and then takes them one at a time.

    `readout` maps a latent to the readings, in mm, that get bands. `cues` are further numbers for each frame, which
    may hint at what comes next and are not themselves forecast. Dynamics that are not `trained` are
    fitted to the start-up.
    """

    def __init__(
        self,
        times_s: Seconds,
        latents: Values,
        readout: Values,
        settings: Tracking,
        *,
        cues: Values | None = None,
        trained: Dynamics | None = None,
    ) -> None:
        self.settings, self._readout = settings, readout
        spread = latents.std(0)
        self.period_s = usual_period_s(times_s, latents[:, spread.argmax()])
        self._centre, self._scale = np.zeros(len(spread)), np.ones(len(spread))
        self._learner = Learner.at(trained or Dynamics.oscillators(len(spread)))
        states = len(self._learner.dynamics.spin)
        self._at_large = Gaussian(*jax.device_put([np.zeros(states, np.float32), np.eye(states, dtype=np.float32)]))
        if trained is None:
            # Weak latents are mostly noise, and are not blown up to the size of the breath.
            self._centre, self._scale = latents.mean(0), np.maximum(spread, 0.3 * spread.max() + 1e-3)
            self._fit(times_s, self._scaled(latents))
        cues = np.empty((len(times_s), 0)) if cues is None else cues
        lagged = ((interpolate(times_s, a, t - LAGS_S) for a in (self._scaled(latents), cues)) for t in times_s)
        self._experience = Experience([Moment.of(*pair) for pair in lagged])
        self._bands, self._learned_s, self._remembered_s = Bands(len(readout)), -np.inf, -np.inf
        self._entries: list[_Entry] = []
        self._pending: deque[_Pending] = deque()
        self._starting = True
        for time_s, latent, cue in zip(times_s, latents, cues, strict=True):
            self.add(time_s, latent, cue)
        self._starting = False

    @property
    def latest(self) -> Prediction:
        """The forecast that was made at the newest frame."""
        return self._pending[-1].prediction

    def frozen(self) -> "Forecaster":
        """A copy that learns nothing more."""
        other = copy.deepcopy(self)
        other.settings = replace(self.settings, online=False)
        return other

    def check_time(self, time_s: float) -> bool:
        """Refuse a time that cannot be used, and say whether it is late."""
        if not abs(time_s) < 1e11:
            raise InputError("A frame's time must be a number of seconds.")
        if any(abs(entry.time_s - time_s) < 1e-6 for entry in self._since(time_s - 1e-6)):
            raise InputError(f"A frame has been given for {time_s:g} s already.")
        # Once taken, a time from another clock would make every later frame a late one.
        if self._entries and time_s > self._entries[-1].time_s + LONGEST_PAUSE_S:
            raise InputError("The frame's time is over an hour after the last one's; check its clock and its unit.")
        return bool(self._entries and time_s < self._entries[-1].time_s)

    def add(self, time_s: float, latent: Values | None, cues: Values | None = None) -> Step:
        """Take one latent, or None for a frame that says nothing. A late one is put in its place in time."""
        entries, late = self._entries, self.check_time(time_s)
        place = bisect(entries, time_s, key=lambda entry: entry.time_s)
        if latent is None or (late and place == 0):
            expected = self._linear(entries[max(place - 1, 0)], time_s)[0]
            return Step(self._unscaled(expected) if latent is None else latent, np.nan, False, late)
        entry = _Entry(time_s, self._scaled(latent), np.empty(0) if cues is None else cues, self._at_large)
        entries.insert(place, entry)
        log_likelihood, *_ = [self._filter(index) for index in range(place, len(entries))]
        del entries[: -WINDOW_FRAMES - 1]
        if late:
            self._pending.pop()
        self._settle()
        if time_s - self._learned_s >= self.settings.update_ms / 1000 - SAME_TIME_S:
            self._learn()
        self._pending.append(self._forecast(entries[-1].time_s + self.settings.horizon_s))
        return Step(latent, log_likelihood - float(np.log(self._scale).sum()), entry.jolt > 0, late)

    def forecast(self, time_s: float, *, linear: bool = False) -> Prediction:
        """For any time after the newest frame. With `linear`, the state-space model alone, as in the paper."""
        if not self._entries[-1].time_s - SAME_TIME_S <= time_s < np.inf:
            raise InputError(
                f"A forecast's time must not lie before the newest frame, at {self._entries[-1].time_s:g} s."
            )
        if not linear and abs(time_s - self.latest.time_s) < SAME_TIME_S:
            return self.latest
        return self._forecast(time_s, linear=linear).prediction

    def smooth(self, times_s: Seconds, latents: Values) -> Values:
        """The latents, with every row of NaN filled from the frames before and after it."""
        seen = np.isfinite(latents[:, 0])
        if seen.all():
            return latents
        length = max(WINDOW_FRAMES, 2 ** (len(times_s) - 1).bit_length())
        window = self._window(np.diff(times_s, prepend=times_s[0]), self._scaled(latents), 0 * times_s, length)
        filled = np.asarray(look_back(self._learner.dynamics, window).mean)[: len(times_s)]
        return np.where(seen[:, None], latents, self._unscaled(filled))

    def _fit(self, times_s: Seconds, latents: Values) -> None:
        starts = np.unique(np.linspace(0, max(len(times_s) - WINDOW_FRAMES, 0), 4).astype(int))
        parts = [slice(start, start + WINDOW_FRAMES) for start in starts]
        steps_s = np.diff(times_s, prepend=times_s[0])
        windows = [self._window(steps_s[part], latents[part], 0 * steps_s[part]) for part in parts]
        # A handful of frames cannot tell rhythm from noise, so they move the prior in proportion.
        rate = _FITTING_RATE * min(len(times_s) / WINDOW_FRAMES, 1)
        for step in range(_FITTING_STEPS):
            falling = rate * (1 - step / _FITTING_STEPS)
            self._learner = improve(self._learner, self._at_large, windows[step % len(windows)], falling)

    def _learn(self) -> None:
        if self._starting or self.settings.online:
            self._learned_s = self._entries[-1].time_s
            self._experience.refit()
        if self.settings.online and not self._starting:
            first, *rest = self._entries
            steps_s = np.diff([entry.time_s for entry in self._entries])
            window = self._window(steps_s, np.array([e.latent for e in rest]), np.array([e.jolt for e in rest]))
            self._learner = improve(self._learner, first.state, window, _ONLINE_RATE)

    def _filter(self, index: int) -> float:
        entry, before = self._entries[index], self._entries[max(index - 1, 0)]
        step = self._radians(entry.time_s - before.time_s)
        filtered, jolt = advance(self._learner.dynamics, before.state, step, entry.latent.astype(np.float32))
        entry.state, entry.jolt = filtered.state, float(jolt)
        return float(filtered.log_likelihood)

    def _settle(self) -> None:
        """Learn from the forecasts whose time has come."""
        while self._pending and self._pending[0].prediction.time_s <= self._entries[-1].time_s + SAME_TIME_S:
            moment, start, prediction, sigma = self._pending.popleft()
            if prediction.time_s - self._remembered_s < _LEAST_APART_S:
                continue
            around = self._since(prediction.time_s - self.settings.horizon_s - LAGS_S[-1])
            times_s = np.array([entry.time_s for entry in around])
            if any(entry.jolt for entry in around) or np.diff(times_s).max(initial=0) > _LONGEST_GAP_S:
                continue
            self._remembered_s = prediction.time_s
            actual = interpolate(times_s, np.array([e.latent for e in around]), np.array([prediction.time_s]))[0]
            if self._starting or self.settings.online:
                self._experience.remember(moment, actual - start)
            error = self._readout @ self._unscaled(actual) - prediction.readings
            self._bands.score(error / sigma, prediction.half_band / sigma)

    def _forecast(self, time_s: float, *, linear: bool = False) -> _Pending:
        newest = self._entries[-1]
        mean, covariance = self._linear(newest, time_s)
        recent = self._since(newest.time_s - LAGS_S[-1])
        times_s = np.array([entry.time_s for entry in recent])
        columns = (np.array([entry.latent for entry in recent]), np.array([entry.cues for entry in recent]))
        moment = Moment.of(*(interpolate(times_s, column, newest.time_s - LAGS_S) for column in columns))
        # Experience is of ordinary moments and of one horizon, so it counts for less the further off this one is.
        lead = (time_s - newest.time_s) / self.settings.horizon_s
        share = 0 if linear or any(entry.jolt for entry in recent) else max(1 - abs(lead - 1), 0)
        if (change := self._experience.expected_change(moment)) is not None:
            reach = 4 * np.sqrt(np.diag(covariance))
            mean = mean + share * _TRUST * np.clip(newest.latent + change - mean, -reach, reach)
        latent = self._unscaled(mean)
        readout = self._readout * self._scale
        sigma = np.sqrt(((readout @ covariance) * readout).sum(1)) + 1e-9
        prediction = Prediction(time_s, latent, self._readout @ latent, sigma * self._bands.width())
        return _Pending(moment, newest.latent, prediction, sigma)

    def _linear(self, entry: _Entry, time_s: float) -> tuple[Values, Values]:
        ahead = look_ahead(self._learner.dynamics, entry.state, self._radians(max(time_s - entry.time_s, 0)))
        return np.asarray(ahead.mean, np.float64), np.asarray(ahead.covariance, np.float64)

    def _since(self, time_s: float) -> list[_Entry]:
        """The entries after a time, and the last one before it."""
        return self._entries[max(bisect(self._entries, time_s, key=lambda entry: entry.time_s) - 1, 0) :]

    def _window(self, steps_s: Seconds, latents: Values, jolts: Values, length: int = WINDOW_FRAMES) -> Window:
        columns = (self._radians(steps_s), np.nan_to_num(latents).astype(np.float32), np.isfinite(latents[:, 0]))
        padded: list[Any] = [
            np.pad(a, [(0, length - len(a))] + [(0, 0)] * (a.ndim - 1)) for a in (*columns, jolts.astype(np.float32))
        ]
        return Window(*padded)

    def _radians(self, seconds: float | Seconds) -> np.ndarray:
        return np.asarray(2 * np.pi * seconds / self.period_s, np.float32)

    def _scaled(self, latents: Values) -> Values:
        return np.asarray((latents - self._centre) / self._scale, np.float64)

    def _unscaled(self, latents: Values) -> Values:
        return np.asarray(latents * self._scale + self._centre, np.float64)


def rehearse(latents: int) -> None:
    """Have the programs for so many latents compiled, which another thread can do while an encoder is being built."""
    still = np.zeros((2, latents))
    model = Forecaster(np.arange(2.0), still, still, Tracking(), trained=Dynamics.oscillators(latents))
    model.add(2.0, still[0])
