"""The one training loop. It knows nothing of networks: a state is any tree of arrays, and a step any function of it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from isowarp.errors import InputError
from isowarp.learning.trees import Arrays, filled, named_arrays
from isowarp.progress import Progress

State = TypeVar("State")
Step = Callable[[State, np.random.Generator], tuple[State, Mapping[str, Any]]]
"""Draws a batch with the generator and nothing else, and gives the next state and each term of its loss."""

CHECKPOINT_S = 30.0
_REPORT_S = 1.0
_CURVE_POINTS = 400


class Checkpoints(Protocol):
    def load(self) -> tuple[Arrays, dict[str, Any]] | None: ...

    def save(self, arrays: Arrays, record: dict[str, Any]) -> None: ...


@dataclass
class Run(Generic[State]):
    state: State
    steps: int = 0
    seconds: float = 0.0
    stride: int = 1
    """Steps to each point of the curves."""
    sums: dict[str, list[float]] = field(default_factory=dict)

    @property
    def curves(self) -> dict[str, list[float]]:
        """The mean of each loss term over each stride, with the step at its end under "step"."""
        ends = np.minimum(np.arange(self.stride, self.steps + self.stride, self.stride), self.steps)
        counts = np.diff(ends, prepend=0)
        return {"step": ends.tolist()} | {name: (sums / counts).tolist() for name, sums in self.sums.items()}

    def record(self) -> dict[str, Any]:
        return {"steps": self.steps, "seconds": self.seconds, "stride": self.stride, "sums": self.sums}


def train(
    start: State,
    step: Step[State],
    *,
    steps: int,
    seed: int,
    checkpoints: Checkpoints | None = None,
    minutes: float | None = None,
    progress: Progress | None = None,
    on_curves: Callable[[dict[str, list[float]]], None] | None = None,
) -> Run[State]:
    """Take `steps` steps, or as many as fit in `minutes`, going on from a checkpoint if there is one.

    Each step's generator depends only on the seed and the step's number, so a run that was interrupted, by an exception
    from `progress` or by the death of its process, ends with the same bits as one that was not.
    """
    run = Run(start, stride=-(-steps // _CURVE_POINTS))
    if checkpoints and (stored := checkpoints.load()):
        run = Run(filled(start, stored[0]), **stored[1])
    began = saved = time.monotonic()
    reported, earlier_s = -np.inf, run.seconds

    def keep() -> None:
        if checkpoints:
            checkpoints.save(named_arrays(run.state), run.record())

    while run.steps < steps and (minutes is None or time.monotonic() - began < 60 * minutes):
        if (now := time.monotonic()) - saved > CHECKPOINT_S:
            keep()
            saved = now
        if progress and now - reported > _REPORT_S:
            reported = now
            if on_curves:
                on_curves(run.curves)
            try:
                progress(run.steps / steps, "Training")
            except BaseException:
                keep()
                raise
        state, losses = step(run.state, np.random.default_rng([seed, run.steps]))
        values = {name: float(value) for name, value in losses.items()}
        if not np.isfinite(list(values.values())).all():
            raise InputError(f"The training diverged at step {run.steps + 1}; lower the learning rate.")
        for name, value in values.items():
            sums = run.sums.setdefault(name, [])
            sums.append(value + (sums.pop() if run.steps % run.stride else 0))
        run.state, run.steps, run.seconds = state, run.steps + 1, earlier_s + time.monotonic() - began
    keep()
    return run
