"""The tasks on dose: accumulation, and the histograms of an uploaded dose."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from uuid import UUID

from isowarp.dose.contributions import Contribution
from isowarp.dose.histogram import Histogram, histogram
from isowarp.geometry import DisplacementField, Grid, LinearTransform, structures
from isowarp.geometry.dose import Dose
from isowarp.io import rt
from isowarp.io.records import written_as_dicom
from isowarp.measurement import Measurement
from isowarp_platform import storage, viewing
from isowarp_platform.derivations.models import Derivation, Term
from isowarp_platform.derivations.selectors import HISTOGRAMS_FILE
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.patients.volumes import describe
from isowarp_platform.radiotherapy.histograms import curve
from isowarp_platform.radiotherapy.loading import load_dose, load_structures
from isowarp_platform.radiotherapy.models import HistogramSet, Structure
from isowarp_platform.results.models import Result, ResultStatus
from isowarp_platform.results.services import publish_result
from isowarp_workers.outputs import device_name, stored_transform


def measure_histograms(attempt: Attempt) -> None:
    request = HistogramSet.objects.get(id=attempt.job.subject_id)
    found = _histograms(attempt, load_dose(request.dose), load_structures(request.structures.all()), start=0.1)
    request.histograms = [curve(*entry) for entry in found.items()]
    with attempt.publishing(last=True):
        request.save(update_fields=["histograms"])


def accumulate_doses(attempt: Attempt) -> None:
    from isowarp.api.doses import accumulate  # it brings JAX, which a staging worker never needs
    from isowarp_workers.derived_verdicts import propose_for_dose

    request = Derivation.objects.get(id=attempt.job.subject_id)
    terms, target = list(request.terms.all()), describe(request.target)
    sources = {term: Result.objects.get(job_id=term.registration.job_id) for term in terms if term.registration}
    contributions, grid = _contributions(attempt, terms, sources, target.grid)
    rows = Structure.objects.in_bulk([key for key, _ in request.alpha_beta_in])
    ratios = {rows[UUID(key)]: gy for key, gy in request.alpha_beta_in}
    attempt.report(0.5, "Adding the doses")
    dose = accumulate(
        contributions,
        target,
        alpha_beta_gy=request.alpha_beta_gy,
        alpha_beta_in={drawn: ratios[row] for row, drawn in load_structures(ratios).items()},
        grid=grid,
    ).dose
    outlines = load_structures(request.structures.all())
    found = _histograms(attempt, dose, outlines, start=0.6)
    folder = attempt.scratch / "result"
    doubts = [*_link_notes(terms), *_fraction_notes(terms)]
    names = {sources[term]: f"The registration of dose {n}" for n, term in enumerate(terms, start=1) if term in sources}
    curves = {replace(drawn, name=row.label): found[row] for row, drawn in outlines.items()}
    proposed = propose_for_dose(request, names, dose, curves, doubts)
    notes = [*_save(folder, dose, target, found), *doubts]
    if ratios:
        notes.append("Within a voxel of the edge of a structure with its own alpha/beta, a histogram blends the two.")
    inputs = {"target": request.target.sha256}
    for number, term in enumerate(terms, start=1):
        inputs[f"dose_{number}"] = term.dose.instance.sha256
        if term in sources:
            inputs[f"registration_{number}"] = sources[term].sha256
    for name, chosen in (("structures", found), ("alpha_beta_structures", ratios)):
        if chosen:
            inputs[name] = storage.json_sha256([row.sha256 for row in chosen])
    publish_result(
        attempt=attempt,
        folder=folder,
        status=ResultStatus.SUCCEEDED,
        input_hashes=inputs,
        settings={
            "alpha_beta_gy": request.alpha_beta_gy,
            "alpha_beta_in": [{"structure": row.label, "alpha_beta_gy": gy} for row, gy in ratios.items()],
            "doses": [{"fractions": term.fractions, "delivered": term.delivered} for term in terms],
        },
        device=device_name(),
        measurements=[*_measurements(dose), *proposed.measurements],
        details={"dose_type": dose.dose_type, "notes": list(dict.fromkeys(notes))},
        sources=sources.values(),
        proposal=proposed.proposal,
        versions=proposed.versions,
    )


def _contributions(
    attempt: Attempt, terms: Sequence[Term], sources: dict[Term, Result], image: Grid
) -> tuple[list[Contribution], Grid]:
    """Each field is kept only on the sum's grid, because a course's worth at an image's resolution fills the memory."""
    from isowarp.api.doses import dose_grid
    from isowarp.registration.transforms import field_on

    doses = {dose: load_dose(dose) for dose in {term.dose for term in terms}}
    contributions = [
        Contribution(
            doses[term.dose],
            LinearTransform() if term in sources else None,
            term.fractions,
            tuple(term.delivered) if term.delivered else None,
        )
        for term in terms
    ]
    grid, transforms = dose_grid(contributions, image), {}
    for done, source in enumerate(results := set(sources.values())):
        attempt.report(0.1 + 0.4 * done / len(results), f"Loading registration {done + 1} of {len(results)}")
        transform = stored_transform(source, image)
        transforms[source] = field_on(transform, grid) if isinstance(transform, DisplacementField) else transform
    return [
        replace(item, fixed_to_moving=transforms[sources[term]]) if term in sources else item
        for term, item in zip(terms, contributions, strict=True)
    ], grid


def _histograms(
    attempt: Attempt, dose: Dose, drawn: Mapping[Structure, structures.Structure], start: float
) -> dict[Structure, Histogram]:
    found = {}
    for done, (row, structure) in enumerate(drawn.items()):
        attempt.report(start + (0.95 - start) * done / len(drawn), f"Histogram {done + 1} of {len(drawn)}")
        found[row] = histogram(dose, structure)
    return found


def _save(folder: Path, dose: Dose, target: rt.Series, found: dict[Structure, Histogram]) -> tuple[str, ...]:
    from isowarp.io.doses import save_dose, write_curves

    viewing.write_dose(folder / "viewer", dose)
    if found:
        (folder / HISTOGRAMS_FILE).write_text(json.dumps([curve(*entry) for entry in found.items()]))
        write_curves(found.values(), folder / "histograms.csv")
    return (
        *dose.notes,
        *save_dose(dose, folder / "dose.nii.gz", folder / "known.nii.gz"),
        *written_as_dicom(
            "RTDOSE", lambda: rt.write_dose(dose, target, folder / "dose.dcm", description="Accumulated")
        ),
    )


def _link_notes(terms: Sequence[Term]) -> list[str]:
    notes = []
    for number, term in enumerate(terms, start=1):
        if term.registration and not term.dose.volumes.filter(id=term.registration.moving_id).exists():
            notes.append(f"Dose {number} is taken to hold on a moving volume that it was not computed on.")
        elif term.dose.link_note:
            notes.append(f"Dose {number}: {term.dose.link_note}")
    return notes


def _fraction_notes(terms: Sequence[Term]) -> list[str]:
    """The entered count stands, because a course can differ from its plan, but a slip in it scales the dose."""
    return [
        f"Dose {number} is taken to cover {term.fractions} fractions, but its plan says {term.dose.fractions}."
        for number, term in enumerate(terms, start=1)
        if term.fractions and term.dose.fractions and term.fractions != term.dose.fractions
    ]


def _measurements(dose: Dose) -> list[Measurement]:
    label = "Maximum EQD2" if dose.dose_type == "EQD2" else "Maximum dose"
    return [
        Measurement("max", label, "measured", float(dose.image.voxels.max()), "Gy"),
        Measurement("unknown", "Grid where the dose is unknown", "measured", 100 * float(1 - dose.known.mean()), "%"),
    ]
