"""Forecasting a marker's trace, with the same model as a cine's latents."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from isowarp.geometry.cine import Trace
from isowarp.kernels.device import cores_for_jax
from isowarp.measurement import Measurement
from isowarp.motion.forecaster import Forecaster
from isowarp.motion.replay import Forecasts, Schedule
from isowarp.progress import Progress
from isowarp.settings.motion import Tracking


@dataclass(frozen=True, eq=False)
class FollowedTrace:
    trace: Trace
    settings: Tracking
    forecasts: Forecasts
    surprising: NDArray[np.bool_]
    period_s: float

    @property
    def measurements(self) -> list[Measurement]:
        return self.forecasts.measurements(slice(None))


def follow_trace(trace: Trace, settings: Tracking, progress: Progress) -> FollowedTrace:
    plan, times_s, positions = Schedule.of(trace.times_s, settings), trace.times_s, trace.positions_mm
    # Along the start-up's principal axes, the first latent is the breath however the camera stood.
    centre = positions[: plan.startup].mean(0)
    axes = np.linalg.svd(positions[: plan.startup] - centre)[2].T
    latents = (positions - centre) @ axes
    out, surprising = Forecasts.blank(times_s, len(centre)), np.zeros(len(times_s), bool)
    out.actual[:], out.seen[:] = positions, True
    with cores_for_jax():
        progress(0, "Learning the rhythm")
        live = Forecaster(times_s[: plan.startup], latents[: plan.startup], axes, plan.settings)
        frozen = live.frozen()
        for index, due in plan.rounds():
            if index % 50 == 0:
                progress(index / len(times_s), "Forecasting")
            if index >= plan.startup:
                steps = [model.add(times_s[index], latents[index]) for model in (live, frozen)]
                out.log_likelihood[index], surprising[index] = [s.log_likelihood for s in steps], steps[0].surprising
            for later in due:
                ahead = live.forecast(times_s[later])
                out.forecast[later], out.half_band[later] = centre + ahead.readings, ahead.half_band
                out.frozen[later], out.held[later] = centre + frozen.forecast(times_s[later]).readings, positions[index]
    return FollowedTrace(trace, settings, out, surprising, live.period_s)
