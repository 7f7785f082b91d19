"""The X-ray alignment task."""

from dataclasses import replace

from isowarp.api.location import POSE_FILE, locate
from isowarp.api.xray_models import load_xray_model
from isowarp.geometry.rasterising import to_image
from isowarp.progress import between
from isowarp.settings.xray import Locating, XrayTraining
from isowarp_platform import storage
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.learning.services import check_usable, checked_folder
from isowarp_platform.patients.volumes import load_image
from isowarp_platform.radiotherapy.loading import load_structures, set_hashes
from isowarp_platform.results.models import Proposal, ResultStatus
from isowarp_platform.results.services import publish_result
from isowarp_platform.xrays.loading import load_xrays
from isowarp_platform.xrays.models import Location


def locate_volume(attempt: Attempt) -> None:
    request = Location.objects.select_related("ct__patient", "patient").get(id=attempt.job.subject_id)
    model = request.model
    check_usable(model, XrayTraining.name, request.patient)
    attempt.report(0.02, "Loading the CT and the X-rays")
    ct, views = load_image(request.ct), list(request.views.select_related("xray"))
    shown = list(request.structures.all())
    drawn = load_structures([*shown, *filter(None, [request.region])])
    found = locate(
        ct,
        load_xrays(request, views, ct),
        to_image(drawn[request.region], ct.grid) if request.region else None,
        settings=Locating(**request.settings),
        start=request.start,
        model=load_xray_model(checked_folder(model)) if model else None,
        progress=between(attempt.report, 0.15, 0.75),
    )
    attempt.report(0.8, "Drawing the fusion")
    folder = attempt.scratch / "result"
    notes = found.save(folder, [replace(drawn[row], name=row.label) for row in shown], layers=folder / "viewer")
    record = found.record() | {"notes": notes}
    # The stored file is signed and outlives every decision, so it cannot say that it is unreviewed.
    (folder / POSE_FILE).write_bytes(storage.canonical_json(record))
    inputs = {
        "ct": request.ct.sha256,
        **{f"xray_{view.position + 1}": view.xray.sha256 for view in views},
        **set_hashes(drawn),
        **({"plan": request.plan.instance.sha256} if request.plan else {}),
        **({"region": request.region.sha256} if request.region else {}),
        **({"model": model.sha256} if model else {}),
    }
    publish_result(
        attempt=attempt,
        folder=folder,
        status=ResultStatus.SUCCEEDED,
        input_hashes=inputs,
        settings=found.settings.record(),
        versions={"model": model.label} if model else {},
        device=found.device,
        measurements=found.measurements,
        details=record,
        proposal=Proposal(found.verdict, found.reasons, found.judgement.error_mm),
    )
