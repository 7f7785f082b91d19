"""The verdict proposed for what was carried through registrations.

It is never better than theirs. A registration's verdict is for its own region, so its error map is also read inside
the structures and the dose that were carried, which may lie elsewhere.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from isowarp.dose.histogram import Histogram
from isowarp.geometry import Image
from isowarp.geometry.dose import Dose
from isowarp.geometry.rasterising import bounding_box, to_mask
from isowarp.geometry.structures import Structure
from isowarp.geometry.tracing import trace
from isowarp.io import itk
from isowarp.measurement import Measurement
from isowarp.qa import verdict as rules
from isowarp.qa.estimate import Bound, Estimate
from isowarp.qa.verdict import Finding, Verdict
from isowarp.settings.criteria import CRITERIA
from isowarp.settings.tolerances import Tolerances
from isowarp_platform.results.models import Computation, Proposal, Result
from isowarp_platform.tolerances.selectors import profile_in_force
from isowarp_workers.outputs import read_checked

MAP_FILES = ("error.nii.gz", "error-bound.nii.gz")
HIGH_DOSE = "50% isodose"
_IN_WORDS = {"fail": "fails", "review": "needs a look"}


@dataclass(frozen=True)
class Proposed:
    proposal: Proposal
    measurements: Sequence[Measurement]
    versions: dict[str, str]


def propose_for_structures(request: Computation, source: Result, carried: Sequence[Structure]) -> Proposed:
    """A structure's note says that it was cut short, or that its file was read with doubts."""
    noted = [Finding("review", f"{one.name}: {one.note}") for one in carried if one.note]
    return _propose(request, {source: "The registration"}, carried, noted)


def propose_for_dose(
    request: Computation,
    sources: Mapping[Result, str],
    dose: Dose,
    histograms: Mapping[Structure, Histogram],
    doubts: Iterable[str],
) -> Proposed:
    """`sources` has the words that name each registration in a reason."""
    findings = [Finding("review", doubt) for doubt in doubts] + [
        Finding("review", f"{one.name}: the dose is unknown in {curve.unknown_fraction:.1%} of it.")
        for one, curve in histograms.items()
        if curve.unknown_fraction >= 0.0005
    ]
    if not sources:
        findings.append(Finding("pass", "No dose was warped, so no registration's error enters."))
    high = trace(HIGH_DOSE, dose.image.voxels > dose.image.voxels.max() / 2, dose.grid)
    return _propose(request, sources, [high, *histograms], findings)


def _propose(
    request: Computation, sources: Mapping[Result, str], structures: Sequence[Structure], own: Iterable[Finding]
) -> Proposed:
    profile = profile_in_force(request.patient.department_id)
    needs_mm = [mm for mm in (request.accuracy_mm, *(source.accuracy_mm for source in sources)) if mm]
    tolerances = profile.tolerances_for(min(needs_mm, default=None))
    errors = _worst_of_each(one for source in sources for one in _errors_inside(source, structures, tolerances))
    measurements = [rules.with_limit(one, tolerances) for one in errors]
    findings = [*_inherited(sources), *rules.about_measurements(measurements, tolerances), *own]
    estimates = [one for one in measurements if one.name.startswith("estimate:") and one.value is not None]
    largest = max(estimates, key=_size, default=None)
    if largest and largest.within_limit:
        words = f"The estimated error is largest in {largest.structure}: {largest.value:.1f} mm"
        findings.append(Finding("pass", f"{words}, within the limit of {tolerances.error_mm:g} mm."))
    proposal = Proposal(*rules.decide(findings), error_mm=largest.value if largest else None)
    return Proposed(proposal, measurements, {"tolerances": profile.label})


def _inherited(sources: Mapping[Result, str]) -> Iterator[Finding]:
    doubtful = {source: name for source, name in sources.items() if not _passed(source)}
    for source, name in doubtful.items():
        if source.proposed_verdict in ("", "pass"):
            yield Finding("review", f"{name} has no error map; run it again to get one.")
        else:
            reason = f"{name} {_IN_WORDS[source.proposed_verdict]}. {''.join(source.proposal_reasons[:1])}"
            yield Finding(cast(Verdict, source.proposed_verdict), reason.strip())
    if sources and not doubtful:
        yield Finding("pass", f"{'Every' if len(sources) > 1 else 'The'} registration passes.")


def _passed(source: Result) -> bool:
    return source.proposed_verdict == "pass" and _has_maps(source)


def _has_maps(source: Result) -> bool:
    return all(name in source.file_hashes for name in MAP_FILES)


def _errors_inside(source: Result, structures: Sequence[Structure], tolerances: Tolerances) -> Iterator[Measurement]:
    if not _has_maps(source):
        return
    # As frames, because the bound is not finite where it is unverified, and an image must be.
    with ThreadPoolExecutor() as pool:
        ([error], grid, *_), ([bound], *_) = pool.map(partial(read_checked, source, read=itk.read_frames), MAP_FILES)
    for structure in structures:
        box = bounding_box(structure, grid) if structure.has_volume else None
        if box is None or not (inside := to_mask(structure, part := grid.cropped(box))).any():
            yield CRITERIA["estimate"].failed("It holds no voxel of the image.", structure.name)
            continue
        known, errors = np.isfinite(bound[box]), Image(error[box], part)
        bounds = Bound(np.where(known, bound[box], np.float32(np.inf)), part)
        # No map of the least error is stored. The expected error stands in, which can only enlarge the far-off share.
        maps = Estimate(errors, bounds, errors, known)
        mean, _, mean_bound, far_off, unverified = maps.summarise(inside, structure.name, far_mm=tolerances.local_mm)
        far_off = replace(far_off, label=f"Beyond the local limit, {structure.name}")
        yield from [mean] if mean.value is None else [mean, mean_bound, far_off, unverified]


def _worst_of_each(measurements: Iterable[Measurement]) -> list[Measurement]:
    worst: dict[str, Measurement] = {}
    for one in measurements:
        worst[one.name] = max(worst.get(one.name, one), one, key=_size)
    return list(worst.values())


def _size(measurement: Measurement) -> float:
    return np.inf if measurement.value is None else measurement.value
