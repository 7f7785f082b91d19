"""The segmentation task."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from isowarp.api import atlas_folders
from isowarp.api.segmentation import Segmentation as Segmented
from isowarp.errors import InputError
from isowarp.geometry.structures import Structure
from isowarp.io import rt
from isowarp.io.records import write_record, written_as_dicom
from isowarp.measurement import Measurement
from isowarp.progress import between
from isowarp.segmentation.engine import solve
from isowarp.segmentation.labelling import carried
from isowarp.segmentation.panel import Panel
from isowarp.segmentation.result import GOOD_DICE, Finding
from isowarp.segmentation.validation import compare
from isowarp.settings.segmentation import name_key
from isowarp_platform import viewing
from isowarp_platform.atlases import opinions, selectors
from isowarp_platform.atlases.models import Segmentation, Version
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.patients.volumes import load_image
from isowarp_platform.radiotherapy import models as uploaded
from isowarp_platform.radiotherapy.loading import load_structures, set_hashes
from isowarp_platform.results.models import Proposal, ResultStatus
from isowarp_platform.results.services import publish_result
from isowarp_workers.atlas_libraries import invite_another_worker, load_version

UNCERTAINTY_NOTE = "The spread of the atlases' contours. It cannot show an error that all of them share."
SHOWN_ABOVE_MM = 0.3


def segment_volume(attempt: Attempt) -> None:
    request = Segmentation.objects.get(id=attempt.job.subject_id)
    version, settings, folder = request.version, request.method, attempt.scratch / "result"
    if not selectors.usable_in(request.patient.department_id).filter(id=version.library_id).exists():
        raise InputError("The atlas library is no longer shared with this department.")
    loaded = load_version(version, between(attempt.report, 0, 0.1))
    numbers = {member.name: row.number for member, row in loaded.rows.items()}
    if len(numbers) > 1:
        invite_another_worker(attempt)
    validation = selectors.validation_for(version, settings)
    outcome = solve(
        load_image(request.volume),
        loaded.library,
        settings,
        loaded.store(request.patient_id),
        learning_stores=loaded.own_stores,
        validation=selectors.read_findings(validation) if validation else None,
        progress=between(attempt.report, 0.1, 0.8),
        inspect=lambda panel: _write_opinions(panel, numbers, folder / "viewer"),
    )
    attempt.report(0.8, "Saving the result")
    result = Segmented(**vars(outcome))
    contours = _styled(list(result.contours()), version)
    notes = _save(result, contours, folder)
    compared, compared_hashes = _comparisons(request, result)
    details = result.record() | {
        "numbers": numbers,
        "validation_id": validation and str(validation.id),
        "comparisons": compared,
        "notes": notes,
    }
    write_record(folder / "result.json", details)
    publish_result(
        attempt=attempt,
        folder=folder,
        status=ResultStatus.SUCCEEDED,
        input_hashes={"fixed": request.volume.sha256, "library": version.sha256, **compared_hashes},
        settings=settings.record(),
        device=result.device,
        measurements=[one for finding in result.structures for one in _measurements(finding, compared)],
        details=details,
        proposal=Proposal(result.verdict, result.reasons),
        versions={"library": version.label},
        parts=[structure.name for structure in contours],
    )


def _write_opinions(panel: Panel, numbers: Mapping[str, int], folder: Path) -> None:
    for proposal in panel.proposals:
        shares = {name: (filled.read(), panel.grid.cropped(box)) for name, (box, filled) in proposal.shares.items()}
        opinions.write_opinion(folder, numbers[proposal.name], shares)


def _styled(contours: list[Structure], version: Version) -> list[Structure]:
    """With the colour and type that the library's first atlas gives each structure."""
    rows = uploaded.Structure.objects.filter(id__in=version.atlases.values("structures"))
    first = {version.name_for(row.label): row for row in reversed(rows)}

    def styled(structure: Structure) -> Structure:
        if not (row := first.get(structure.name)):
            return structure
        red, green, blue = bytes.fromhex(row.colour[1:] or "000000")
        return replace(
            structure, colour=(red, green, blue) if row.colour else None, interpreted_type=row.interpreted_type
        )

    return list(map(styled, contours))


def _save(result: Segmented, contours: list[Structure], folder: Path) -> tuple[str, ...]:
    image, spread = result.image, result.uncertainty
    result.save_maps(folder)
    viewing.write_contours(folder / "viewer", contours)
    shown = spread.voxels > SHOWN_ABOVE_MM
    top_mm = max(2.0, float(np.ceil(np.quantile(spread.voxels[shown], 0.99)))) if shown.any() else 2.0
    heat_map = viewing.HeatMap(
        "uncertainty", "Uncertainty", spread, shown, (0.0, top_mm), "high", "mm", UNCERTAINTY_NOTE
    )
    viewing.write_volume(folder / "viewer", image, [heat_map])
    if not contours:
        return ()
    return written_as_dicom(
        "RTSTRUCT", lambda: rt.write_structures(contours, image, folder / "structures.dcm", description="Atlas")
    ) + written_as_dicom(
        "SEG", lambda: rt.write_segmentation(contours, image, folder / "segmentation.dcm", description="Atlas")
    )


def _comparisons(request: Segmentation, result: Segmented) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """Each structure against its namesakes in the sets already drawn on the volume, which the fusion never saw."""
    findings, grid = {name_key(finding.name): finding for finding in result.structures}, result.image.grid
    drawn = uploaded.Structure.objects.filter(
        structure_set__volumes=request.volume,
        structure_set__problem="",
        structure_set__instance__replaced=False,
        volume_cc__gt=0,
    )
    paired = {row: findings.get(name_key(request.version.name_for(row.label) or row.label)) for row in drawn}
    compared, hashes = [], dict[str, str]()
    for row, structure in load_structures(row for row in paired if paired[row]).items():
        finding = paired[row]
        if not finding or structure.frame_of_reference not in ("", grid.frame_of_reference):
            continue
        for _, mask in atlas_folders.contour_masks([structure], grid):
            if region := carried(mask.voxels, mask.grid, grid):
                score = asdict(compare(finding.region, region, grid))
                about = {"structure_id": str(row.id), "set": row.structure_set.label, "volume_cc": row.volume_cc}
                compared.append({"structure": finding.name, "name": row.label, **about, **score})
                hashes |= set_hashes([row])
    return compared, hashes


def _measurements(finding: Finding, compared: list[dict[str, Any]]) -> Iterator[Measurement]:
    def one(key: str, label: str, value: float | None, unit: str = "", note: str = "") -> Measurement:
        state: Literal["measured", "not_applicable"] = "not_applicable" if value is None else "measured"
        name = finding.name
        return Measurement(f"{key}:{name}", f"{label}, {name}", state, value, unit, note, structure=name)

    yield one(
        "volume", "Volume", finding.volume_cc, "cc", f"Absent. {finding.note}" if finding.absent else finding.note
    )
    if expected := finding.expected:
        basis = f"Estimated {expected.basis}."
        yield replace(
            one("expected_dice", "Expected Dice", expected.dice, note=basis), limit=GOOD_DICE, limit_is="least"
        )
        if expected.mean_mm is not None:
            yield one("expected_distance", "Expected surface distance", expected.mean_mm, "mm")
    if not finding.absent:
        yield one("uncertainty", "Mean uncertainty", finding.uncertainty_mm, "mm")
    for index, other in enumerate(entry for entry in compared if entry["structure"] == finding.name):
        against = f"“{other['name']}” of {other['set']}, {other['volume_cc']:.1f} cc."
        yield one(f"dice_{index}", "Dice with the drawn structure", other["dice"], note=against)
        yield one(f"distance_{index}", "Mean distance to it", other["mean_mm"], "mm")
