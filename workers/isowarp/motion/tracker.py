"""The live tracker: one frame in; its field, the moved structures and a forecast out."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from isowarp.errors import InputError
from isowarp.geometry import DisplacementField, Image, Points, Voxels
from isowarp.geometry.cine import Cine
from isowarp.kernels.device import cores_for_jax
from isowarp.kernels.filtering import resize
from isowarp.motion.appearance import Cues
from isowarp.motion.components import Components
from isowarp.motion.encoder import Brightness, Encoded, Encoder
from isowarp.motion.experience import Values
from isowarp.motion.forecaster import Forecaster, Prediction, rehearse
from isowarp.motion.nodes import to_dense
from isowarp.motion.regions import Carrier, Drawn, carried_back, regions_on
from isowarp.progress import Progress, between, silent
from isowarp.settings.motion import Tracking

Status = Literal["tracked", "surprising", "shifted", "unexplained", "missing"]
"""Tracked; tracked, though the motion broke the rhythm; tracked, after the whole patient moved; not matched by any
motion that the model knows; not given. In the last two, the result is the model's expectation."""

_POOREST_AGREEMENT = 0.5


class Model(Protocol):
    def encoder_for(self, reference: Image) -> Encoder: ...


@dataclass(frozen=True, eq=False)
class Moved:
    name: str
    label: int
    contours: tuple[Points, ...] = field(repr=False)
    centre_mm: Points
    half_band_mm: Points | None = None
    """In a forecast: nine times in ten, each coordinate of the centre lies within this."""


@dataclass(frozen=True, eq=False)
class Pose:
    """Where everything is at one time."""

    time_s: float
    reference_to_frame: DisplacementField
    structures: tuple[Moved, ...]
    signal_mm: float
    """The breathing signal: how far the most mobile tissue has moved along its main direction."""
    signal_half_band_mm: float | None = None


@dataclass(frozen=True, eq=False)
class Update:
    status: Status
    now: Pose
    forecast: Pose
    """One horizon after the newest frame."""
    late: bool
    agreement: float
    """The frame's correlation with the reference once its motion is undone; NaN for a missing frame."""
    log_likelihood: float


class Observation(NamedTuple):
    """What one frame said, before it is turned into fields and contours."""

    status: Status
    latent: Values
    shift_mm: Values
    cues: Values | None
    agreement: float
    log_likelihood: float = np.nan
    late: bool = False


class Tracker:
    """Learns a patient from their first frames, and then follows them.

    Args:
        startup: the first frames, over a few breaths.
        structures: a label map or contours, drawn on the reference frame or else on `drawn_on`.
        reference_frame: counted from 0. Fields map its points to each frame.
        given: false for the start-up's frames that are to be treated as missing.
        model: a trained model from `isowarp.load_motion_model`, in place of the default encoder.
    """

    def __init__(
        self,
        startup: Cine,
        structures: Drawn | None = None,
        *,
        reference_frame: int = 0,
        drawn_on: Image | None = None,
        given: ArrayLike | None = None,
        settings: Tracking | None = None,
        model: Model | None = None,
        progress: Progress | None = None,
    ) -> None:
        began, report = time.perf_counter(), progress or silent
        self.settings, self.grid = settings or Tracking(), startup.grid
        check_reference(reference_frame, len(startup))
        used = np.ones(len(startup), bool) if given is None else np.asarray(given, bool)
        if used.shape != (len(startup),) or not used[reference_frame] or used.sum() < 2:
            raise InputError("The start-up needs its reference frame and at least one more.")
        images, place = [startup.image(k) for k in np.flatnonzero(used).tolist()], int(used[:reference_frame].sum())
        regions, reference = regions_on(self.grid, structures), startup.frames[reference_frame]
        brightness = Brightness.of(reference)
        with cores_for_jax(), ThreadPoolExecutor(1) as pool:
            rehearsal = pool.submit(rehearse, self.settings.components) if model is None else None
            self.encoder: Encoder = (
                model.encoder_for(images[place])
                if model
                else Components(images, place, self.settings.components, between(report, 0, 0.7))
            )
            report(0.7, "Learning the rhythm")
            self.nodes = self.encoder.nodes
            self._cues = Cues(startup.frames[used], self.grid, self.nodes, brightness)
            self._previous: Encoded | None = None
            self.least_agreement = _POOREST_AGREEMENT
            self.startup = self._watch([f if use else None for f, use in zip(startup.frames, used, strict=True)])
            if drawn_on:
                regions = carried_back(regions, self._field_of_drawing(drawn_on), self.grid)
            self.carrier = Carrier(regions, self.grid, self.nodes)
            seen = np.array([each.cues is not None for each in self.startup])
            latents = np.array([each.latent for each in self.startup if each.cues is not None])
            cues = np.array([each.cues for each in self.startup if each.cues is not None])
            self._signal = self._find_signal(latents, brightness.scaled(reference))
            readout = _slopes(lambda latent: self.readings(self.encoder.decode(latent)), latents)
            if rehearsal:
                rehearsal.result()
            self.forecaster = Forecaster(
                startup.times_s[seen], latents, readout, self.settings, cues=cues, trained=self.encoder.dynamics
            )
            # Once, so that the first live frame does not wait for a compiler.
            self.forecast(self.forecaster.latest.time_s)
        self.ready_s = time.perf_counter() - began

    def add(self, frame: Image | ArrayLike | None, time_s: float) -> Update:
        """Take one frame, or None for one that was dropped. Frames may be unevenly spaced, and may come late."""
        with cores_for_jax():
            seen = self.observe(frame, time_s)
            now, ahead = self._pose(time_s, self.field(seen.latent, seen.shift_mm)), self.forecaster.latest
            if seen.cues is None and time_s + self.settings.horizon_s > ahead.time_s:
                ahead = self.forecaster.forecast(time_s + self.settings.horizon_s)
            return Update(seen.status, now, self._predicted(ahead), seen.late, seen.agreement, seen.log_likelihood)

    def forecast(self, time_s: float) -> Pose:
        return self._predicted(self.forecaster.forecast(time_s))

    def observe(self, frame: Image | ArrayLike | None, time_s: float) -> Observation:
        """`add`, without the fields and contours."""
        voxels = None if frame is None else self._checked(frame)
        late = self.forecaster.check_time(time_s)
        seen = self._encode(voxels, keep=not late)
        step = self.forecaster.add(time_s, None if seen.cues is None else seen.latent, seen.cues)
        status = "surprising" if step.surprising and seen.status == "tracked" else seen.status
        return seen._replace(status=status, latent=step.latent, log_likelihood=step.log_likelihood, late=late)

    @property
    def shift_mm(self) -> Values:
        return self._previous.shift_mm if self._previous else np.zeros(3)

    def field(self, latent: Values, shift_mm: Values) -> Voxels:
        """The field of nodes from the reference to the frame."""
        return np.asarray(self.encoder.decode(latent) + shift_mm.astype(np.float32)[:, None, None, None])

    def readings(self, field: Voxels) -> Values:
        """The breathing signal, and then each structure's displacement along L, P and S."""
        return np.asarray(np.r_[self._signal @ field.ravel(), self.carrier.displacements_mm(field).ravel()])

    def _watch(self, frames: list[Voxels | None]) -> list[Observation]:
        """Encode the start-up, and learn from it how well a frame should agree."""
        watched = [self._encode(frame) for frame in frames]
        misfits = [1 - each.agreement for each in watched if each.cues is not None]
        if len(misfits) < max(2, sum(frame is not None for frame in frames) / 2):
            raise InputError("The model does not explain the first frames: they do not resemble the reference frame.")
        self.least_agreement = max(1 - 1.5 * float(np.percentile(misfits, 90)) - 0.03, _POOREST_AGREEMENT)
        return [
            o._replace(status="unexplained", cues=None) if o.agreement < self.least_agreement else o for o in watched
        ]

    def _encode(self, frame: Voxels | None, *, keep: bool = True) -> Observation:
        if frame is None:
            return Observation("missing", np.empty(0), self.shift_mm, None, np.nan)
        found = self.encoder.encode(frame, self._previous, self.least_agreement)
        if not found.agreement >= self.least_agreement:
            return Observation("unexplained", found.latent, self.shift_mm, None, found.agreement)
        if keep:
            self._previous = found
        status: Status = "shifted" if found.shifted else "tracked"
        return Observation(status, found.latent, found.shift_mm, self._cues.of(frame), found.agreement)

    def _field_of_drawing(self, image: Image) -> Voxels:
        seen = self._encode(self._checked(image), keep=False)
        if seen.cues is None:
            raise InputError("The model does not explain the frame that the structures were drawn on; choose another.")
        return self.field(seen.latent, seen.shift_mm)

    def _checked(self, frame: Image | ArrayLike) -> Voxels:
        if isinstance(frame, Image) and not frame.grid.matches(self.grid, tolerance_mm=0.1):
            raise InputError("The frame has another slice position or size than the first frames.")
        voxels = np.asarray(frame.voxels if isinstance(frame, Image) else frame, np.float32)
        if voxels.squeeze().shape != tuple(size for size in self.grid.shape if size > 1):
            raise InputError(f"The frame has shape {voxels.shape}, and the first frames have {self.grid.shape}.")
        if not np.isfinite(voxels).all():
            raise InputError("The frame has NaN or infinite voxels.")
        return voxels.reshape(self.grid.shape)

    def _find_signal(self, latents: Values, reference: Voxels) -> Voxels:
        """Weights that average a field over the tenth of the tissue that moves most, along its main direction."""
        some = latents[:: max(len(latents) // 32, 1)]
        fields = np.array([self.encoder.decode(latent).reshape(3, -1) for latent in some])
        tissue = resize(reference, self.nodes.shape).ravel() > 0.15
        spread = fields.var(0).sum(0) * tissue
        mobile = spread >= np.quantile(spread[tissue], 0.9)
        direction = np.linalg.eigh(np.cov(fields[..., mobile].mean(-1).T))[1][:, -1]
        in_patient = direction @ self.grid.direction
        sign = np.sign(in_patient[np.abs(in_patient).argmax()])
        return np.asarray(np.outer(sign * direction, mobile / mobile.sum()).ravel(), np.float32)

    def _predicted(self, ahead: Prediction) -> Pose:
        return self._pose(ahead.time_s, self.field(ahead.latent, self.shift_mm), ahead.half_band)

    def _pose(self, time_s: float, field: Voxels, half_band: Values | None = None) -> Pose:
        readings, carrier = self.readings(field), self.carrier
        centres = carrier.centres_mm + readings[1:].reshape(-1, 3)
        bands = [None] * len(centres) if half_band is None else list(half_band[1:].reshape(-1, 3))
        parts = zip(carrier.regions, carrier.outlines(field), centres, bands, strict=True)
        structures = tuple(Moved(r.name, r.label, loops, centre, band) for r, loops, centre, band in parts)
        signal_band = None if half_band is None else float(half_band[0])
        return Pose(time_s, to_dense(field, self.grid), structures, float(readings[0]), signal_band)


def check_reference(reference_frame: int, count: int) -> None:
    if not 0 <= reference_frame < count:
        raise InputError(f"There is no frame {reference_frame}: the {count} frames are numbered from 0 to {count - 1}.")


def _slopes(read: Callable[[Values], Values], latents: Values) -> Values:
    """How the readings change with each latent, over its usual range. Exact for the default encoder."""
    centre, steps = latents.mean(0), np.diag(latents.std(0) + 1e-2)
    return np.transpose([(read(centre + step) - read(centre - step)) / (2 * step.sum()) for step in steps])
