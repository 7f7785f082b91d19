"""The stages of a registration, in order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Image, Landmarks, LinearTransform, Matrix
from isowarp.kernels.device import cores_for_jax, device_name, on_compilation
from isowarp.kernels.layers import Layer
from isowarp.progress import Progress
from isowarp.registration import anatomy, inputs
from isowarp.registration.alignment import align, align_region, find_start
from isowarp.registration.fields import densify, unfold
from isowarp.registration.memory import check_memory
from isowarp.registration.methods import SOLVERS
from isowarp.registration.prediction import Predictor, check_model
from isowarp.registration.problem import Problem
from isowarp.registration.report import Report
from isowarp.registration.result import Solution
from isowarp.registration.scan import Scan, prepare
from isowarp.registration.similarity import DataTerm, Kind
from isowarp.settings import Affine, Deformable, Method, Similarity
from isowarp.settings.learned import Learned

PLAUSIBLE_SCALES = (0.5, 2.0)


class _Task(NamedTuple):
    fixed: Scan
    region: Scan
    """The fixed scan focused on the mask, or that scan itself."""
    moving: Scan
    kinds: tuple[Kind, ...]
    landmarks: Landmarks | None
    given: Matrix | None
    report: Report


class _Found(NamedTuple):
    fixed_to_moving: Matrix
    nodes: Layer | None
    fault: str
    unfamiliar: tuple[str, ...] = ()


def solve(
    fixed: Image,
    moving: Image,
    mask: Image | None = None,
    *,
    method: Method | None = None,
    model: Predictor | None = None,
    structures: Sequence[tuple[Image, Image]] = (),
    landmarks: Landmarks | None = None,
    initial: LinearTransform | None = None,
    different_patients: bool = False,
    progress: Progress | None = None,
) -> Solution:
    """Register `moving` to `fixed`. See `isowarp.register`, which adds saving to files."""
    method, report = _method(method, model), Report(progress)
    with cores_for_jax(), on_compilation(report.compiling), report.timing("total"):
        with report.timing("prepare"):
            inputs.check_pair(fixed, moving, different_patients=different_patients)
            inputs.check_guides(fixed, moving, structures, landmarks)
            if model and isinstance(method, Learned):
                check_model(model, method, fixed, moving, guided=bool(structures or landmarks))
            given = inputs.rigid_matrix(initial, fixed.grid) if initial else None
            kinds = data_terms(fixed, moving)
            check_memory(fixed.grid, moving.grid, channels=len(structures) + (6 if kinds[0] == "mind" else 1))
            report.advance(0, "Finding the body")
            task = _Task(*_scans(fixed, moving, mask, structures), kinds, landmarks, given, report)
        found = _predicted(task, method, model, fixed, moving) if model else _solved(task, method)
        del task  # the dense field is the largest array, and needs none of the scans
        with report.timing("field"):
            report.advance(0.95, "Writing the field")
            nodes = found.nodes or Layer(np.zeros((3, 1, 1, 1), np.float32), fixed.grid.resized((1, 1, 1)))
            field = densify(nodes.resident, nodes.grid, found.fixed_to_moving, fixed.grid)
    return Solution(
        fixed=fixed,
        moving=moving,
        method=method,
        status="diverged" if found.fault else "succeeded",
        reason=found.fault,
        linear=LinearTransform(found.fixed_to_moving),
        field=field,
        is_linear=found.nodes is None,
        choices=report.choices,
        timings_s=report.timings_s,
        device=device_name(),
        model=model.record() if model else None,
        unfamiliar=found.unfamiliar,
    )


def _method(method: Method | None, model: Predictor | None) -> Method:
    method = method or (Learned() if model else Deformable())
    if model and not isinstance(method, Learned):
        raise InputError(f"A model takes the place of the {method.name} method; give only one of them.")
    if isinstance(method, Learned) and not model:
        raise InputError("The learned method needs a trained model.")
    return method


def _solved(task: _Task, method: Method) -> _Found:
    solver = SOLVERS.get(type(method))
    problem, fault = _aligned(task, method, final=solver is None)
    if solver is None:
        return _Found(problem.fixed_to_moving, None, fault)
    with task.report.timing("deformable"):
        nodes, deformation_fault = _checked(solver(problem, method))
    return _Found(problem.fixed_to_moving, nodes, fault or deformation_fault)


def _predicted(task: _Task, method: Method, model: Predictor, fixed: Image, moving: Image) -> _Found:
    report, alone = task.report, method == Learned(refine=False)
    unfamiliar = model.unlike(fixed, task.fixed, "fixed") + model.unlike(moving, task.moving, "moving")
    # The linear stage takes longer than the network. It is left out only where nothing else says how the scans lie.
    placed = task.given is not None or task.region is not task.fixed or fixed.grid.frame_of_reference
    prediction, problem, fault = None, None, ""
    if alone and not (placed or unfamiliar):
        with report.timing("network"):
            report.advance(0.1, "Predicting")
            report.choose("start", "centres of the scans")
            prediction = model.predict_from_centres(task.fixed, task.moving)
    if prediction is None:
        problem, fault = _aligned(task, method, final=False)
        with report.timing("network"):
            report.advance(0.2, "Predicting")
            prediction = model.predict(task.fixed, task.moving, problem.fixed_to_moving, task.region)
    report.choose("network_agreement", round(prediction.agreement, 3))
    with report.timing("deformable"):
        refined = model.refine(problem, prediction) if problem and not alone else prediction.field
        nodes, deformation_fault = _checked(refined)
    return _Found(prediction.fixed_to_moving, nodes, fault or deformation_fault, unfamiliar + prediction.unfamiliar)


def _aligned(task: _Task, method: Method, *, final: bool) -> tuple[Problem, str]:
    """The linear stage, and what is wrong with it. It is `final` if no deformation follows."""
    ours, region, theirs, kinds, landmarks, given, report = task
    with report.timing("linear"):
        report.advance(0.1, "Aligning")
        start = find_start(ours, theirs, kinds, landmarks, given)
        requested: Similarity = getattr(method, "similarity", "auto")
        kind: Kind = start.kind if requested == "auto" else requested
        if start.kind == "mind" and kind in ("correlation", "squared_difference"):
            raise InputError(
                f"The similarity {kind} needs images of the same contrast, and these differ as CT and MR do; "
                "choose auto, mind or mutual_information."
            )
        report.choose("start", start.origin)
        if start.caution():
            report.choose("caution", start.caution())
        report.choose("similarity", kind)
        report.choose("agreement", round(start.alignment.agreement, 3))
        matrix = start.alignment.fixed_to_moving
        # Before a deformation the stage is rigid: bones keep their size, and scaling them gained no accuracy.
        if region is not ours:
            # A person who aligns by hand looks at the region, and has chosen the vertebra.
            near, thorough = (matrix, final) if given is None else (given, False)
            matrix = align_region(region, theirs, near, DataTerm(start.kind), landmarks, thorough=thorough)
        if final:
            affine, term = isinstance(method, Affine), DataTerm(kind)
            matrix = align(region, theirs, matrix, term, (32, 96), affine=affine, landmarks=landmarks).fixed_to_moving
    problem = Problem(region, theirs, matrix, kind, landmarks, report, start.alignment.agreement, start.kind)
    return problem, start.doubt() or _implausible(matrix)


def data_terms(fixed: Image, moving: Image) -> tuple[Kind, ...]:
    """Correlation is the more accurate where it applies. Two MR scans may differ in contrast; two CTs cannot."""
    if not anatomy.may_look_alike(fixed, moving):
        return ("mind",)
    return ("correlation",) if fixed.is_hounsfield else ("correlation", "mind")


def _scans(
    fixed: Image, moving: Image, mask: Image | None, structures: Sequence[tuple[Image, Image]]
) -> tuple[Scan, Scan, Scan]:
    """The fixed scan, the same focused on the mask, and the moving scan."""
    turned = inputs.parallel_to(moving, fixed.grid)
    with ThreadPoolExecutor(1) as pool:
        drawn = (inputs.mask_on(s, turned.grid, "moving structure") for _, s in structures)
        theirs = pool.submit(prepare, turned, "moving", drawn)
        ours = prepare(fixed, "fixed", (inputs.mask_on(s, fixed.grid, "fixed structure") for s, _ in structures))
        region = ours.focused_on(inputs.region_on(mask, fixed.grid), fixed.grid) if mask else ours
    return ours, region, theirs.result()


def _implausible(matrix: Matrix) -> str:
    scales = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    if PLAUSIBLE_SCALES[0] <= scales.min() and scales.max() <= PLAUSIBLE_SCALES[1]:
        return ""
    return f"The affine transform scales the anatomy by {scales.min():.2f} to {scales.max():.2f}, which no body does."


def _checked(nodes: Layer) -> tuple[Layer, str]:
    """The field without folds, and what is wrong with it if that cannot be had."""
    values, clear = unfold(jnp.asarray(nodes.resident), np.array(nodes.grid.spacing, np.float32))
    if clear:
        return Layer(values, nodes.grid), ""
    if not np.isfinite(nodes.values).all():
        return Layer(np.zeros_like(nodes.values), nodes.grid), "The deformation grew without bound."
    return Layer(values, nodes.grid), "The deformation folds, and smoothing did not mend it."
