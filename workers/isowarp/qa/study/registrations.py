"""The paper's second experiment: organ-filling motions, registered by its five variational methods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from isowarp.geometry import Mask, Voxels
from isowarp.kernels.layers import Layer
from isowarp.qa.opinions import consult
from isowarp.qa.overlap import overlap
from isowarp.qa.study.cases import Case, Condition, estimated_error_mm, intensity_criteria, mean_length_mm
from isowarp.qa.study.motions import FILLINGS, organ_filling
from isowarp.qa.study.subjects import Subject
from isowarp.registration.methods import SOLVERS
from isowarp.registration.problem import Problem
from isowarp.registration.pyramid import Pair
from isowarp.registration.report import Report
from isowarp.registration.scan import Scan, prepare
from isowarp.settings import AdaptiveEvolution, Evolution, HornSchunck, IncompressibleEvolution, L1Flow, Method
from isowarp.settings.study import StudySettings

METHODS = (HornSchunck(), L1Flow(), Evolution(), IncompressibleEvolution(), AdaptiveEvolution())
CONDITIONS = (Condition(), *(Condition(snr) for snr in (12, 9, 6, 4)), *(Condition(downsampling=n) for n in (2, 3, 4)))
FRAMES = 10
WORKING_SHAPE = (32, 48, 48)
"""The methods stop at 2 mm. With one shape for every scan, their programs are compiled once."""


class _UnguidedProblem(Problem):
    """The fixed scan's structure tells the adaptive method its tissues, and pulls on nothing, for it is scored."""

    def pyramid(self, scales_mm: Sequence[float], *, tight: bool = False) -> list[Pair]:
        return Problem.pyramid(replace(self, fixed=replace(self.fixed, structures=None)), scales_mm, tight=tight)


@dataclass(frozen=True, eq=False)
class Frame:
    """One of the two images of a pair."""

    values: Voxels
    outline: Mask
    scan: Scan

    @classmethod
    def of(cls, subject: Subject, values: Voxels, outline: Mask) -> "Frame":
        layer = Layer(np.stack([values, outline], dtype=np.float32), subject.grid)
        working = layer.on(subject.grid.resized(WORKING_SHAPE), cubic=True)
        image = subject.image(working.values[0], working.grid)
        scan = prepare(image, "simulated", [working.values[1] > 0.5])
        # Within a cube of lung, the engine would not take everything for body.
        return cls(values, outline, scan.focused_on(np.ones(WORKING_SHAPE, bool), working.grid))


@dataclass(frozen=True, eq=False)
class Registered:
    case: Case
    method: Method
    fixed: Frame
    moving: Frame
    nodes: Layer
    truth: Voxels


def register_frames(fixed: Frame, moving: Frame, method: Method) -> Layer:
    """A field of nodes. As in the paper, there is no linear stage."""
    unmarked = replace(moving.scan, structures=None)
    return SOLVERS[type(method)](
        _UnguidedProblem(fixed.scan, unmarked, np.eye(4), "correlation", None, Report()), method
    )


def filling_cases(subject: Subject, patient: int, settings: StudySettings) -> Iterator[list[Registered]]:
    """For each pair, its five registrations. Every 32 pairs join each motion with each condition, at a random frame."""
    random = np.random.default_rng([settings.seed, patient, 1])
    for number in range(settings.pairs):
        turn, place = divmod(number, len(CONDITIONS))
        condition, filling = CONDITIONS[place], FILLINGS[(turn + place) % len(FILLINGS)]
        truth = organ_filling(subject.grid, subject.region, filling, random.integers(1, FRAMES + 1) / FRAMES, random)
        values, outline = subject.deformed(truth)
        fixed = Frame.of(subject, _spoiled(subject, values, condition, random), outline)
        moving = Frame.of(subject, _spoiled(subject, subject.values, condition, random), subject.region)
        opinions = consult(subject.image(fixed.values), subject.image(moving.values)) if settings.estimates else None
        results = []
        for method in METHODS:
            nodes = register_frames(fixed, moving, method)
            field = nodes.on(subject.grid).values
            warped, carried = subject.deformed(field, moving.values)
            criteria = overlap(outline, carried, subject.grid.spacing).criteria()
            criteria |= intensity_criteria(subject, fixed.values, warped, subject.box)
            if opinions:
                criteria["estimate"] = estimated_error_mm(subject, opinions, subject.displacement(field))
            error_mm = mean_length_mm(subject, field - truth)
            case = Case("filling", patient, condition, error_mm, criteria, filling.name, method.name)
            results.append(Registered(case, method, fixed, moving, nodes, truth))
        yield results


def _spoiled(subject: Subject, values: Voxels, condition: Condition, random: np.random.Generator) -> Voxels:
    if condition.snr:
        return subject.noisy(values, condition.snr, random.standard_normal((2, *values.shape), np.float32))
    return subject.downsampled(values, condition.downsampling)
