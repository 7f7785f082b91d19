"""The calibration study as the public sees it, and the files that it reads and writes."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from isowarp.errors import InputError
from isowarp.geometry import Image, Provenance
from isowarp.io import kinds
from isowarp.io.records import write_record
from isowarp.io.saving import saving
from isowarp.progress import Progress
from isowarp.qa.study.cases import STUDIED
from isowarp.qa.study.running import Findings, run_study
from isowarp.qa.study.subjects import Subject
from isowarp.settings.calibration import Calibration
from isowarp.settings.study import CASES_FILE, MOST_PATIENTS, REPORT_FILE, StudySettings, calibration_from


@dataclass(frozen=True, eq=False)
class Study(Findings):
    def calibration(self, criterion: str, sensitivity_percent: int = 90, cases: str | None = None) -> Calibration:
        """For `isowarp.judge`. `cases` is the key of an analysis; by default, the first that has the criterion."""
        return calibration_from(self.report, criterion, sensitivity_percent, cases)

    def save(self, folder: str | Path) -> None:
        """Write `study.json` and `cases.csv`. Patients appear only by their number in the study."""
        with saving(folder, kinds.STUDY) as draft:
            self._write_cases(draft / CASES_FILE)
            write_record(draft / REPORT_FILE, self.report, indent=None, allow_nan=False)

    def _write_cases(self, path: Path) -> None:
        with path.open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["experiment", "patient", "condition", "motion", "method", "true_error_mm", *STUDIED])
            for case in self.cases:
                figures = [f"{case.criteria[name]:.6g}" if name in case.criteria else "" for name in STUDIED]
                kind = [case.experiment, case.patient + 1, case.condition.key, case.motion, case.method]
                table.writerow([*kind, f"{case.error_mm:.6g}", *figures])


def calibrate(
    scans: Iterable[tuple[Image, Image | None]],
    settings: StudySettings | None = None,
    *,
    progress: Progress | None = None,
) -> Study:
    """Run the study of Bosma et al. (2023): how well each criterion tells errors that are known, on these scans.

    Args:
        scans: for each patient an image, and a mask of the structure to study or None for a ball in the middle of the
            body. Only a small cube of each is kept, so a generator saves memory.
        progress: called with the fraction done and a message. An exception from it cancels the study.

    Raises:
        InputError: for fewer than two patients, one patient twice, or several modalities.
    """
    return Study(**vars(run_study(list(_subjects(scans)), settings or StudySettings(), progress)))


def _subjects(scans: Iterable[tuple[Image, Image | None]]) -> Iterator[Subject]:
    seen: list[tuple[Provenance | None, int]] = []
    for number, (image, structure) in enumerate(scans, 1):
        if number > MOST_PATIENTS:
            raise InputError(f"A study takes at most {MOST_PATIENTS} patients.")
        try:
            subject = Subject.of(image, structure)
        except InputError as error:
            raise InputError(f"Scan {number}: {error}") from None
        ours, content = image.provenance, hash(subject.values.tobytes())
        for earlier, (theirs, other) in enumerate(seen, 1):
            if content == other or (ours and theirs and ours.same_patient(theirs)):
                raise InputError(f"Scans {earlier} and {number} are of one patient, who may take part only once.")
        seen.append((ours, content))
        yield subject
