"""The calibration study's task."""

from collections.abc import Iterator
from dataclasses import replace

from isowarp.api import study as library
from isowarp.errors import InputError
from isowarp.geometry import Image
from isowarp.geometry.rasterising import to_image
from isowarp.io.saving import LIST_FILE
from isowarp.progress import between
from isowarp.settings.study import StudySettings
from isowarp_platform.calibrations.models import CalibrationStudy
from isowarp_platform.calibrations.services import publish_study
from isowarp_platform.jobs.attempts import Attempt
from isowarp_platform.patients.volumes import load_image
from isowarp_platform.radiotherapy.loading import load_structures


def calibrate(attempt: Attempt) -> None:
    study = CalibrationStudy.objects.get(id=attempt.job.subject_id)
    rows = list(study.scans.select_related("volume__patient", "structure"))

    def check_nobody_was_erased() -> None:
        if study.scans.count() < study.patient_count:
            raise InputError("A patient of this study has been erased; start a new study.")

    def scans() -> Iterator[tuple[Image, Image | None]]:
        for row in rows:
            attempt.report(0.05 * (row.number - 1) / len(rows), f"Loading scan {row.number} of {len(rows)}")
            # Staging settled who is who, perhaps by parting two people with one ID.
            image = replace(load_image(row.volume), provenance=None)
            drawn = load_structures([row.structure])[row.structure] if row.structure else None
            yield image, to_image(drawn, image.grid) if drawn else None

    check_nobody_was_erased()
    found = library.calibrate(
        scans(),
        StudySettings(**study.settings),
        progress=between(attempt.report, 0.05, 1),
    )
    check_nobody_was_erased()
    found.save(attempt.scratch / "study")
    (attempt.scratch / "study" / LIST_FILE).unlink()
    publish_study(attempt=attempt, study=study, folder=attempt.scratch / "study")
