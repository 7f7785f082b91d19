"""The stages of a registration, in order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np

from isowarp.errors import InputError
from isowarp.geometry import Image, Landmarks, LinearTransform, Matrix
from isowarp.kernels.device import cores_for_jax, device_name, on_compilation
from isowarp.kernels.layers import Layer
from isowarp.registration import anatomy, inputs
from isowarp.registration.alignment import align, align_region, find_start
from isowarp.registration.fields import densify, unfold
from isowarp.registration.memory import check_memory
from isowarp.registration.methods import SOLVERS
from isowarp.registration.problem import Problem
from isowarp.registration.report import Progress, Report
from isowarp.registration.result import Solution
from isowarp.registration.scan import Scan, prepare
from isowarp.registration.similarity import DataTerm, Kind
from isowarp.settings import Affine, Deformable, Method, Similarity

PLAUSIBLE_SCALES = (0.5, 2.0)


def solve(
    fixed: Image,
    moving: Image,
    mask: Image | None = None,
    *,
    method: Method | None = None,
    structures: Sequence[tuple[Image, Image]] = (),
    landmarks: Landmarks | None = None,
    initial: LinearTransform | None = None,
    different_patients: bool = False,
    progress: Progress | None = None,
) -> Solution:
    """Register `moving` to `fixed`. See `isowarp.register`, which adds saving to files."""
    method, report = method or Deformable(), Report(progress)
    solver = SOLVERS.get(type(method))
    with cores_for_jax(), on_compilation(report.compiling), report.timing("total"):
        with report.timing("prepare"):
            inputs.check_pair(fixed, moving, different_patients=different_patients)
            inputs.check_guides(fixed, moving, structures, landmarks)
            given = inputs.rigid_matrix(initial, fixed.grid) if initial else None
            kinds = data_terms(fixed, moving)
            check_memory(fixed.grid, moving.grid, channels=len(structures) + (6 if kinds[0] == "mind" else 1))
            report.advance(0, "Finding the body")
            ours, region, theirs = _scans(fixed, moving, mask, structures)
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
            if mask:
                # A person who aligns by hand looks at the region, and has chosen the vertebra.
                near, thorough = (matrix, solver is None) if given is None else (given, False)
                matrix = align_region(region, theirs, near, DataTerm(start.kind), landmarks, thorough=thorough)
            if solver is None:
                affine, term = isinstance(method, Affine), DataTerm(kind)
                matrix = align(
                    region, theirs, matrix, term, (32, 96), affine=affine, landmarks=landmarks
                ).fixed_to_moving
        fault = start.doubt() or _implausible(matrix)
        nodes = Layer(np.zeros((3, 1, 1, 1), np.float32), fixed.grid.resized((1, 1, 1)))
        if solver:
            with report.timing("deformable"):
                problem = Problem(
                    region, theirs, matrix, kind, landmarks, report, start.alignment.agreement, start.kind
                )
                nodes, deformation_fault = _checked(solver(problem, method))
                fault = fault or deformation_fault
                del problem
        del ours, region, theirs  # the dense field is the largest array, and needs none of these
        with report.timing("field"):
            report.advance(0.95, "Writing the field")
            field = densify(nodes.resident, nodes.grid, matrix, fixed.grid)
    return Solution(
        fixed=fixed,
        moving=moving,
        method=method,
        status="diverged" if fault else "succeeded",
        reason=fault,
        linear=LinearTransform(matrix),
        field=field,
        is_linear=solver is None,
        choices=report.choices,
        timings_s=report.timings_s,
        device=device_name(),
    )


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
