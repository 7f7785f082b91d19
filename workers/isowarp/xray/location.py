"""Where the patient is: the solver's pose in the terms that people use, with its uncertainty and verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isowarp import __version__
from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.geometry import Image, Matrix, Points
from isowarp.geometry.couch import COUCH_AXES, Setup
from isowarp.geometry.poses import checked_rigid, to_six
from isowarp.geometry.projection import Radiograph
from isowarp.kernels.device import device_name, on_compilation
from isowarp.measurement import Measurement
from isowarp.progress import Progress
from isowarp.qa.verdict import Verdict
from isowarp.registration.report import Choice, Report
from isowarp.settings.xray import PATIENT_AXES, Locating
from isowarp.xray import judging
from isowarp.xray.matching import Matcher
from isowarp.xray.model import Model, prepare_ct
from isowarp.xray.solver import Solution, solve

_ALONG_BEAM = 0.5


@dataclass(frozen=True)
class Axis:
    name: str
    value: float
    unit: str
    uncertainty: float
    """Half the width of a 95% interval."""
    weak: bool
    """The value should not be acted on: it is less certain than the tolerance, or is mostly depth in a single view."""


@dataclass(frozen=True, eq=False)
class Pose:
    model: Model
    xrays: tuple[Radiograph, ...]
    settings: Locating
    start: Matrix
    solution: Solution
    judgement: judging.Judgement
    choices: dict[str, Choice]
    timings_s: dict[str, float]
    device: str
    trained: dict[str, Any] | None = None
    """The hash and the size of the trained model that matched the contours, if one did."""

    @property
    def matrix(self) -> Matrix:
        """4×4: it moves the CT's points to where the X-rays show them."""
        return self.solution.ct_to_xray

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict

    @property
    def reasons(self) -> tuple[str, ...]:
        return self.judgement.reasons

    @property
    def setup(self) -> Setup | None:
        """That of the last X-ray, since a correction starts from where the couch stands."""
        return self.xrays[-1].setup

    @property
    def pivot_mm(self) -> Points:
        """The isocentre, or without one the middle of the bone that the X-rays show."""
        return np.array(self.setup.isocentre_mm) if self.setup else self.solution.targets_mm.mean(0)

    @cached_property
    def offset(self) -> tuple[Axis, ...]:
        """How the patient lies against the CT, as `poses.to_six` about the pivot."""
        return self._axes(PATIENT_AXES, lambda matrix: to_six(matrix, self.pivot_mm), np.eye(3))

    @cached_property
    def couch(self) -> tuple[Axis, ...] | None:
        """What to add to the couch's readings. None without a set-up, and for a pose that failed."""
        if self.setup is None or self.verdict == "fail":
            return None
        return self._axes(COUCH_AXES, self.setup.correction, self.setup.patient_to_table[:3, :3])

    @property
    def notes(self) -> tuple[str, ...]:
        source = self.model.ct.provenance
        told = [f"X-ray {number}: {note}" for number, xray in enumerate(self.xrays, start=1) for note in xray.notes]
        return (*self.model.notes, *(f"CT: {note}" for note in (source.notes if source else ())), *told)

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        """The evidence behind the verdict, and then the correction, or the offset where there is none."""
        judged, limit_mm = self.judgement, self.settings.tolerance_mm
        found = [
            Measurement(
                f"agreement_{n}",
                f"Agreement, X-ray {n}",
                "measured",
                value,
                limit=judging.GOOD_AGREEMENT,
                limit_is="least",
            )
            for n, value in enumerate(self.solution.fit.agreements.tolist(), start=1)
        ]
        found.append(
            Measurement("rival", "Next best pose", "measured", self.solution.rival, limit=judging.CLOSEST_RIVAL)
        )
        one_view = judged.blind_direction is not None
        if one_view:
            label = "Uncertainty across the beam"
            found.append(Measurement("across", label, "measured", judged.across_mm, "mm", limit=limit_mm))
        label = "Uncertainty in 3D"
        found.append(
            Measurement("error", label, "measured", judged.error_mm, "mm", limit=None if one_view else limit_mm)
        )
        if self.verdict == "fail":
            return tuple(found)
        kind = "couch" if self.couch else "offset"
        for axis in self.couch or self.offset:
            note = f"±{axis.uncertainty:.2f} {axis.unit}{', weak' if axis.weak else ''}"
            label = f"{kind.capitalize()}, {axis.name.replace('_', ' ')}"
            found.append(Measurement(f"{kind}_{axis.name}", label, "measured", axis.value, axis.unit, note))
        return tuple(found)

    def record(self) -> dict[str, Any]:
        """Ready for JSON."""

        def table(axes: Sequence[Axis]) -> list[dict[str, Any]]:
            return [vars(axis) for axis in axes]

        views = zip(self.xrays, self.solution.views, self.solution.fit.agreements.tolist(), strict=True)
        return {
            "format": Format.POSE.version,
            "matrix": self.matrix.tolist(),
            "verdict": self.verdict,
            "reasons": list(self.reasons),
            "error_mm": self.judgement.error_mm,
            "pivot_mm": self.pivot_mm.tolist(),
            "offset": table(self.offset),
            "couch": table(self.couch) if self.couch else None,
            "setup": vars(self.setup) if self.setup else None,
            "views": [
                {
                    "label": xray.label,
                    "camera": view.camera.matrix.tolist(),
                    "bone_is_dark": view.inverted,
                    "agreement": fit,
                }
                for xray, view, fit in views
            ],
            "start": self.start.tolist(),
            "settings": self.settings.record(),
            "model": self.trained,
            "choices": self.choices,
            "timings_s": self.timings_s,
            "device": self.device,
            "version": __version__,
        }

    def _axes(self, names: Sequence[str], read: Callable[[Matrix], Points], directions: Matrix) -> tuple[Axis, ...]:
        widths, blind = judging.uncertainty_of(read, self.solution, self.judgement), self.judgement.blind_direction
        weak = widths > np.repeat([self.settings.tolerance_mm, self.settings.tolerance_degrees], 3)
        if blind is not None:
            weak[:3] |= np.abs(directions @ blind) > _ALONG_BEAM
        units = ["mm"] * 3 + ["°"] * 3
        return tuple(map(Axis, names, read(self.matrix).tolist(), units, widths.tolist(), weak.tolist()))


def find_pose(
    ct: Image | Model,
    xrays: Sequence[Radiograph],
    mask: Image | None = None,
    *,
    settings: Locating | None = None,
    start: ArrayLike | None = None,
    matcher: Matcher | None = None,
    progress: Progress | None = None,
) -> Pose:
    """See `isowarp.locate`. This part needs no file format, and checks no identity."""
    settings, matcher, report = settings or Locating(), matcher or Matcher(), Report(progress)
    first = np.eye(4) if start is None else checked_rigid(start)
    if isinstance(ct, Model) and mask is not None:
        raise InputError("A prepared CT takes its mask when it is prepared.")
    frame = (ct.ct if isinstance(ct, Model) else ct).grid.frame_of_reference
    if frame and any(xray.camera_frame not in ("", frame) for xray in xrays):
        raise InputError("The X-rays were placed in another frame of reference than the CT's; read them with this CT.")
    with report.timing("total"), on_compilation(report.compiling):
        report.advance(0, "Preparing the CT")
        with report.timing("ct"):
            model = ct if isinstance(ct, Model) else prepare_ct(ct, settings.style, mask)
        solution = solve(model, xrays, settings, first, matcher, report)
        judgement = judging.judge_pose(solution, settings)
    if doubts := [f"X-ray {number}: {doubt}" for number, xray in enumerate(xrays, start=1) for doubt in xray.doubts]:
        verdict: Verdict = "fail" if judgement.verdict == "fail" else "review"
        judgement = replace(judgement, verdict=verdict, reasons=(*judgement.reasons, *doubts))
    told = (report.choices, report.timings_s, device_name(), matcher.model)
    return Pose(model, tuple(xrays), settings, first, solution, judgement, *told)
