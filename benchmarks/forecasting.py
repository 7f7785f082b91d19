"""Forecasts 500 ms ahead, against holding the last value and against online ridge regression.

python benchmarks/forecasting.py [liver traces] [--model FOLDER] [--marker LAC]
"""

import argparse
from itertools import product

import numpy as np
from cases import PUBLIC_DATA
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter

import isowarp
from isowarp.motion.recording import SIGNAL
from isowarp.motion.replay import Forecasts

SMOOTHING_PIXELS = 2


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean((errors**2).reshape(len(errors), -1).sum(1))))


def ridge_errors(values: np.ndarray, ahead: int, scored: np.ndarray) -> dict[tuple[int, float], float]:
    """Autoregression on every coordinate's past, refitted at each sample, for several lengths and penalties."""
    errors, values = {}, values - values[0]
    for lags, penalty in product((4, 8, 16, 32), (0.01, 1.0)):
        past = sliding_window_view(np.pad(values, [(lags - 1, 0), (0, 0)]), lags, axis=0).reshape(len(values), -1)
        past, forecast = np.c_[past, np.ones(len(past))], np.zeros_like(values)
        inverse, weights = np.eye(past.shape[1]) / penalty, np.zeros((past.shape[1], values.shape[1]))
        for now in range(ahead, len(values) - ahead):
            row = past[now - ahead]
            gain = inverse @ row / (1 + row @ inverse @ row)
            weights += np.outer(gain, values[now] - row @ weights)
            inverse -= np.outer(gain, row @ inverse)
            forecast[now + ahead] = past[now] @ weights
        errors[lags, penalty] = rms((forecast - values)[scored])
    return errors


def learning(forecasts: Forecasts, columns: slice) -> list[float]:
    """The error online and frozen, the log-likelihood online and frozen, and the band's coverage."""
    errors = [forecasts.rms_mm(each, columns) for each in (forecasts.forecast, forecasts.frozen)]
    return [*errors, *np.nanmean(forecasts.log_likelihood, axis=0), 100 * forecasts.coverage(columns)]


LEARNING = "online {:.2f} mm, frozen {:.2f} mm; log-likelihood {:.2f} and {:.2f}; the 90% band covers {:.1f}%"


def liver(model: object) -> None:
    for path in sorted((PUBLIC_DATA / "cine").glob("liver-*")):
        cine = isowarp.read_cine(path)
        result = isowarp.track(cine, model=model)
        true, forecast = (
            gaussian_filter(frames[:, 0], SMOOTHING_PIXELS, axes=(1, 2)).reshape(len(cine), -1)
            for frames in (cine.frames, result.forecast_frames)
        )
        centred = true - true.mean(0)
        axis = np.linalg.eigh(centred @ centred.T)[1][:, -1] @ centred
        signal, foreseen = (frames @ axis / (true @ axis).std() for frames in (true, forecast))
        scored = cine.times_s >= 30
        held, ours = rms((signal - np.roll(signal, 3))[scored]), rms((signal - foreseen)[scored])
        ridge = min(ridge_errors(signal[:, None].astype(np.float64), 3, scored).values())
        print(f"{path.name}: error as a share of holding's: Isowarp {ours / held:.3f}, best ridge {ridge / held:.3f}")
        print("  tissue:", LEARNING.format(*learning(result.forecasts, SIGNAL)))
        print(f"  holding {result.forecasts.rms_mm(result.forecasts.held, SIGNAL):.2f} mm; flagged", end=" ")
        print(result.record()["flagged_frames"], flush=True)


def traces(marker: str) -> None:
    rows, ridges = [], []
    for path in sorted((PUBLIC_DATA / "traces").glob(f"*-{marker}*.csv")):
        trace = isowarp.read_trace(path)
        forecasts = isowarp.forecast_trace(trace).forecasts
        ridges.append(list(ridge_errors(trace.positions_mm, 5, forecasts.scored).values()))
        rows.append([forecasts.rms_mm(forecasts.held, slice(None)), *learning(forecasts, slice(None))])
        print(path.name, *np.round([min(ridges[-1]), *rows[-1]], 2), flush=True)
    (held, *rest), ridge = np.mean(rows, axis=0), np.array(ridges)[:, np.mean(ridges, axis=0).argmin()]
    print(f"{len(rows)} traces, mean 3D RMS error: holding {held:.2f} mm, best ridge {ridge.mean():.2f} mm,")
    print(LEARNING.format(*rest) + f"; better than ridge on {np.sum(np.array(rows)[:, 1] < ridge)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=("liver", "traces"))
    parser.add_argument("--model")
    parser.add_argument("--marker", default="", help="Only the traces of this marker, of the three in a session.")
    options = parser.parse_args()
    if "liver" in options.parts:
        liver(options.model and isowarp.load_motion_model(options.model))
    if "traces" in options.parts:
        traces(options.marker)
