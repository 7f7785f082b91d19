"""The propagation task."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from isowarp.geometry import Image
from isowarp.geometry.rasterising import volume_cc
from isowarp.geometry.structures import Structure, StructureSet
from isowarp.io import rt
from isowarp.io.records import written_as_dicom
from isowarp.measurement import Measurement
from isowarp.progress import between
from isowarp_platform import storage, viewing
from isowarp_platform.derivations.models import Derivation
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.patients.volumes import describe, load_image
from isowarp_platform.radiotherapy.loading import load_structures, set_hashes
from isowarp_platform.registrations.models import Registration
from isowarp_platform.results.models import Result, ResultStatus
from isowarp_platform.results.services import publish_result
from isowarp_workers.outputs import device_name, stored_transform


def propagate_structures(attempt: Attempt) -> None:
    from isowarp.api.structures import propagate  # it brings JAX, which a staging worker never needs
    from isowarp_workers.derived_verdicts import propose_for_structures

    request = Derivation.objects.get(id=attempt.job.subject_id)
    registration = Registration.objects.get(propagations=request)
    source = Result.objects.get(job_id=registration.job_id)
    attempt.report(0.02, "Loading the structures and the registration")
    drawn, fixed = load_structures(request.structures.all()), load_image(request.target)
    carried = propagate(
        [replace(structure, name=row.label) for row, structure in drawn.items()],
        fixed,
        describe(registration.moving),
        stored_transform(source, fixed.grid),
        different_patients=True,  # Staging settled whose they are, perhaps by joining two spellings of a name.
        progress=between(attempt.report, 0.2, 0.7),
    )
    attempt.report(0.7, "Reading the registration's error inside the structures")
    folder = attempt.scratch / "result"
    with ThreadPoolExecutor(1) as pool:
        saved = pool.submit(_save, folder, carried, fixed)
        proposed = propose_for_structures(request, source, list(carried))
    volumes = [
        replace(_volume(str(row.id), row.label, drawn[row], after), structure=row.label)
        for row, after in zip(drawn, carried, strict=True)
    ]
    publish_result(
        attempt=attempt,
        folder=folder,
        status=ResultStatus.SUCCEEDED,
        input_hashes={
            "fixed": request.target.sha256,
            "moving": registration.moving.sha256,
            "registration": source.sha256,
            **set_hashes(drawn),
            "structures": storage.json_sha256([row.sha256 for row in drawn]),
        },
        settings={},
        device=device_name(),
        measurements=[*volumes, *proposed.measurements],
        details={"notes": saved.result()},
        sources=[source],
        proposal=proposed.proposal,
        versions=proposed.versions,
        parts=[structure.name for structure in carried],
    )


def _save(folder: Path, carried: StructureSet, fixed: Image) -> tuple[str, ...]:
    viewing.write_contours(folder / "viewer", carried)
    return written_as_dicom(
        "RTSTRUCT", lambda: rt.write_structures(carried, fixed, folder / "structures.dcm", description=carried.label)
    ) + written_as_dicom(
        "SEG", lambda: rt.write_segmentation(carried, fixed, folder / "segmentation.dcm", description=carried.label)
    )


def _volume(key: str, name: str, before: Structure, after: Structure) -> Measurement:
    key, label, was_cc, is_cc = f"volume:{key}", f"Volume, {name}", volume_cc(before), volume_cc(after)
    if not was_cc:
        return Measurement(key, label, "not_applicable", note=f"It has no volume. {after.note}".strip())
    if not is_cc:
        return Measurement(key, label, "failed", unit="cc", note=after.note)
    change = f"{is_cc / was_cc - 1:+.1%} from {was_cc:.1f} cc. {after.note}".strip()
    return Measurement(key, label, "measured", is_cc, "cc", change)
