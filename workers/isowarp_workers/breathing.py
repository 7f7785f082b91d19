"""The 4DCT task."""

from dataclasses import replace

import isowarp
from isowarp.io import dicom, itk, rt
from isowarp.io.records import written_as_dicom
from isowarp.io.sequences import load_phases
from isowarp.progress import between
from isowarp_platform import viewing
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.motion.models import Breathing
from isowarp_platform.motion.sequences import in_time
from isowarp_platform.results.models import ResultStatus
from isowarp_platform.results.services import publish_result
from isowarp_workers.motion_verdicts import propose_for_breath
from isowarp_workers.outputs import device_name
from isowarp_workers.tracking import drawn_structures


def model_phases(attempt: Attempt) -> None:
    request = Breathing.objects.get(id=attempt.job.subject_id)
    attempt.report(0.01, "Loading the phases")
    found, (drawn, hashes) = in_time(request.phases.all()), drawn_structures(request)
    phases = load_phases(found.intact())
    reference = found.volumes.index(request.reference)
    source = phases.images[reference].provenance
    # Staging settled whose they are, perhaps by joining two spellings of a name.
    phases = replace(phases, images=tuple(replace(image, provenance=source) for image in phases.images))
    result = isowarp.model_breathing(
        phases,
        drawn,
        reference_percent=phases.percents[reference],
        progress=between(attempt.report, 0.05, 0.65),
    )
    proposed = propose_for_breath(request, result, drawn, between(attempt.report, 0.65, 0.85, "QA: "))
    attempt.report(0.85, "Making the mid-position image")
    folder, series = attempt.scratch / "result", attempt.scratch / "series"
    viewing.write_volume(folder / "viewer", result.mid_position)
    itk.write_image(result.mid_position, folder / "mid-position.nii.gz")
    notes = result.save_mid_position(series)
    if result.structures:
        viewing.write_contours(folder / "viewer", result.outlines)
        on_phase = (result.outlines, phases.images[reference], folder / "structures.dcm")
        notes += written_as_dicom("RTSTRUCT", lambda: rt.write_structures(*on_phase, description="Motion"))
    own_uids = set()
    for header in map(dicom.read_header, series.glob("*.dcm")):
        is_slice = header.kind == "image"
        header.path.rename(folder / f"mid-position-{f'{header.instance_number:04}' if is_slice else 'structures'}.dcm")
        own_uids |= {header.sop_instance_uid, header.provenance.series_uid} if is_slice else set()
    publish_result(
        attempt=attempt,
        folder=folder,
        status=ResultStatus.SUCCEEDED,
        input_hashes=hashes | {f"phase_{p:g}": v.sha256 for p, v in zip(phases.percents, found.volumes, strict=True)},
        settings={"reference_percent": phases.percents[reference]},
        device=device_name(),
        measurements=proposed.measurements,
        details=result.record() | {"notes": notes, "own_image_uids": sorted(own_uids)},
        proposal=proposed.proposal,
        versions=proposed.versions,
        parts=[structure.name for structure in result.outlines],
    )
