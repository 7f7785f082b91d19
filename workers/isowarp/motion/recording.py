"""Tracking a recorded cine: forecasts as they would have been made live, and gaps filled with hindsight."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField, Points, Voxels
from isowarp.geometry.cine import Cine
from isowarp.kernels.device import cores_for_jax
from isowarp.kernels.filtering import resize
from isowarp.measurement import Measurement
from isowarp.motion.appearance import Painter
from isowarp.motion.encoder import Brightness
from isowarp.motion.experience import Values
from isowarp.motion.nodes import folds, inverse, spacing_of, to_dense, warped
from isowarp.motion.regions import Drawn
from isowarp.motion.replay import Forecasts, Schedule
from isowarp.motion.tracker import Model, Observation, Status, Tracker, check_reference
from isowarp.progress import Progress, between
from isowarp.settings.motion import Tracking

SIGNAL = slice(0, 1)


@dataclass(frozen=True, eq=False)
class FollowedCine:
    cine: Cine
    settings: Tracking
    reference_frame: int
    """The frame that the structures were drawn on."""
    anchor_frame: int
    """The frame that fields start from: the reference frame if the start-up holds it, and otherwise the first."""
    tracker: Tracker = field(repr=False)
    statuses: tuple[Status, ...] = field(repr=False)
    agreements: Values = field(repr=False)
    latents: Values = field(repr=False)
    shifts_mm: Values = field(repr=False)
    forecasts: Forecasts = field(repr=False)
    """The breathing signal, and then each structure's displacement along L, P and S."""
    forecast_frames: Voxels = field(repr=False)
    """During the start-up, the newest frame that was a horizon old."""

    def nodes(self, index: int) -> Voxels:
        return self.tracker.field(self.latents[index], self.shifts_mm[index])

    def field_at(self, index: int) -> DisplacementField:
        """From the anchor frame to this one."""
        return to_dense(self.nodes(index), self.cine.grid)

    def contours_at(self, index: int) -> list[tuple[Points, ...]]:
        return self.tracker.carrier.outlines(self.nodes(index))

    @cached_property
    def backward_nodes(self) -> list[Voxels]:
        """From each frame back to the anchor frame."""
        node_mm = spacing_of(self.tracker.nodes)
        return [np.asarray(inverse(self.nodes(index), node_mm)) for index in range(len(self.cine))]

    @cached_property
    def labels(self) -> NDArray[np.uint16]:
        return np.stack(list(map(self.tracker.carrier.label_map, self.backward_nodes)))

    def estimated_frames(self) -> Iterator[Voxels]:
        """The anchor frame, moved to each frame. Where it differs from the true frame, the tracking is wrong."""
        for back in self.backward_nodes:
            yield np.asarray(warped(self.cine.frames[self.anchor_frame], back, spacing_of(self.cine.grid)))

    @cached_property
    def measurements(self) -> list[Measurement]:
        given = np.isfinite(self.agreements)
        shares = {
            "unexplained": ("Frames that the model does not explain", self.statuses.count("unexplained")),
            "disturbed": ("Frames with a shift or a broken rhythm", sum(map(self.statuses.count, _DISTURBED))),
        }
        found = [
            Measurement("agreement", "Median agreement", "measured", float(np.median(self.agreements[given]))),
            *(Measurement(n, words, "measured", 100 * k / int(given.sum()), "%") for n, (words, k) in shares.items()),
            Measurement("folded", "Tissue folded in the worst frame", "measured", self._folded_percent(), "%"),
            *self.forecasts.measurements(SIGNAL),
        ]
        for order, region in enumerate(self.tracker.carrier.regions):
            path = self.forecasts.actual[:, 1 + 3 * order : 4 + 3 * order]
            amplitude = float(np.linalg.norm(np.ptp(path, axis=0)))
            found.append(
                Measurement("amplitude", "Range of motion", "measured", amplitude, "mm", structure=region.name)
            )
        return found

    def _folded_percent(self) -> float:
        anchor, nodes = self.cine.frames[self.anchor_frame], self.tracker.nodes
        tissue = resize(Brightness.of(anchor).scaled(anchor), nodes.shape) > 0.15
        shares = [np.asarray(folds(self.nodes(k), spacing_of(nodes)))[tissue].mean() for k in range(len(self.cine))]
        return 100 * float(max(shares))


_DISTURBED: tuple[Status, ...] = ("shifted", "surprising")


def follow_cine(
    cine: Cine,
    structures: Drawn | None,
    reference_frame: int,
    given: ArrayLike | None,
    settings: Tracking,
    model: Model | None,
    progress: Progress,
) -> FollowedCine:
    check_reference(reference_frame, len(cine))
    plan, times_s = Schedule.of(cine.times_s, settings), cine.times_s
    used = np.ones(len(cine), bool) if given is None else np.asarray(given, bool)
    if used.shape != (len(cine),) or not used[reference_frame]:
        raise InputError("Say for every frame whether it is given, and give the reference frame.")
    # A later reference must not shape the model, or the forecasts before it would depend on the future.
    anchor = reference_frame if reference_frame < plan.startup else int(used.argmax())
    tracker = Tracker(
        cine.part(slice(plan.startup)),
        structures,
        reference_frame=anchor,
        given=used[: plan.startup],
        drawn_on=None if anchor == reference_frame else cine.image(reference_frame),
        settings=plan.settings,
        model=model,
        progress=between(progress, 0, 0.4),
    )
    with cores_for_jax():
        seen, out, pictures = _replay(cine, used, plan, tracker, progress)
        out.seen[:] = [each.cues is not None for each in seen]
        blank = np.full(len(tracker.forecaster.latest.latent), np.nan)
        latents = tracker.forecaster.smooth(times_s, np.array([blank if o.cues is None else o.latent for o in seen]))
        shifts_mm = np.array([each.shift_mm for each in seen])
        out.actual[:] = [tracker.readings(tracker.field(*pair)) for pair in zip(latents, shifts_mm, strict=True)]
    statuses, agreements = tuple(o.status for o in seen), np.array([o.agreement for o in seen])
    return FollowedCine(
        cine, settings, reference_frame, anchor, tracker, statuses, agreements, latents, shifts_mm, out, pictures
    )


def _replay(
    cine: Cine, used: NDArray[np.bool_], plan: Schedule, tracker: Tracker, progress: Progress
) -> tuple[list[Observation], Forecasts, Voxels]:
    live, frozen, times_s = tracker.forecaster, tracker.forecaster.frozen(), cine.times_s
    out = Forecasts.blank(times_s, len(live.latest.readings))
    painter, held = Painter(cine.grid, tracker.nodes, len(live.latest.latent)), out.held[0].copy()
    newest = np.maximum.accumulate(np.where(used, np.arange(len(cine)), used.argmax()))
    pictures = cine.frames[newest[np.maximum(plan.origins, 0)]]
    seen = list(tracker.startup)

    def show(index: int) -> None:
        if seen[index].cues is not None:
            field = tracker.field(seen[index].latent, seen[index].shift_mm)
            painter.see(cine.frames[index], seen[index].latent, field)
            held[:] = tracker.readings(field)

    for index in range(plan.startup - 1):
        show(index)
    for index, due in plan.rounds():
        if index % 10 == 0:
            progress(0.4 + 0.6 * index / len(cine), "Tracking and forecasting")
        if index >= plan.startup:
            seen.append(now := tracker.observe(cine.frames[index] if used[index] else None, times_s[index]))
            if now.cues is not None:
                without = frozen.add(times_s[index], now.latent, now.cues)
                out.log_likelihood[index] = now.log_likelihood, without.log_likelihood
        show(index)
        for later in due:
            ahead = live.forecast(times_s[later])
            field = tracker.field(ahead.latent, tracker.shift_mm)
            pictures[later], out.held[later] = painter.paint(ahead.latent, field), held
            out.forecast[later], out.half_band[later] = tracker.readings(field), ahead.half_band
            out.frozen[later] = tracker.readings(
                tracker.field(frozen.forecast(times_s[later]).latent, tracker.shift_mm)
            )
    return seen, out, pictures
