"""Running the commissioning trials through the installed system: DICOM in, registration, REG out, and back in."""

import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from isowarp import __version__, phantoms
from isowarp.api.commissioning_report import write_report
from isowarp.api.registration import register
from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.geometry import Provenance
from isowarp.io import itk, kinds, read_image, rt
from isowarp.io.dicom import new_uid, write_series
from isowarp.io.records import write_record
from isowarp.io.saving import saving
from isowarp.kernels.device import device_name
from isowarp.progress import Progress
from isowarp.qa.quality import judge
from isowarp.qa.trials import TRIALS, Outcome, Trial, score
from isowarp.settings.tolerances import Tolerances

COARSE_SHAPE = (48, 64, 64)


@dataclass(frozen=True)
class Commissioning:
    outcomes: tuple[Outcome, ...]
    system: dict[str, str]
    """When, on what and with which versions the trials ran."""

    @property
    def passed(self) -> bool:
        return all(outcome.passed for outcome in self.outcomes)

    def record(self) -> dict[str, Any]:
        trials = [
            {
                "name": outcome.trial.name,
                "description": outcome.trial.description,
                "method": outcome.trial.method.record(),
                "passed": outcome.passed,
                "problem": outcome.problem,
                "verdict": outcome.verdict,
                "allowed_verdicts": list(outcome.trial.verdicts),
                "measurements": [asdict(item) for item in outcome.measurements],
            }
            for outcome in self.outcomes
        ]
        summary = {"passed": self.passed, "complete": len(trials) == len(TRIALS), "system": self.system}
        return Format.COMMISSIONING.stamped(summary | {"trials": trials})

    def save(self, folder: str | Path) -> None:
        """Write `commissioning.pdf` and `commissioning.json`."""
        with saving(folder, kinds.COMMISSIONING) as draft:
            self.write(draft)

    def write(self, folder: Path) -> None:
        """The same into a draft, which may also hold the phantoms."""
        write_record(folder / "commissioning.json", self.record())
        write_report(self.outcomes, self.system, folder / "commissioning.pdf")


def commission(
    only: Sequence[str] = (),
    *,
    coarse: bool = False,
    phantoms_in: str | Path | None = None,
    progress: Progress | None = None,
) -> Commissioning:
    """Register and judge digital phantoms whose true motion is known.

    Args:
        only: names of trials; by default all.
        coarse: use 6 mm voxels in place of 3 mm, which is quick and proves less.
        phantoms_in: a folder in which to keep each trial's DICOM series and true field, to test another system with.
    """
    names = [trial.name for trial in TRIALS]
    if unknown := [name for name in only if name not in names]:
        raise InputError(f"There is no trial called {unknown[0]}; choose from {', '.join(names)}.")
    chosen = [trial for trial in TRIALS if trial.name in (only or names)]
    if phantoms_in and any(Path(phantoms_in, trial.name).exists() for trial in chosen):
        raise InputError(
            "The folder for the phantoms holds those of an earlier run; move them away, or choose another."
        )
    grid, outcomes = phantoms.torso_grid(COARSE_SHAPE) if coarse else phantoms.torso_grid(), []
    for index, trial in enumerate(chosen):
        if progress:
            progress(index / len(chosen), f"Trial {index + 1} of {len(chosen)}: {trial.name}")
        with TemporaryDirectory() as scratch:
            try:
                outcomes.append(_run(trial, trial.simulate(grid), Path(phantoms_in or scratch, trial.name)))
            except InputError as refusal:
                outcomes.append(Outcome(trial, problem=str(refusal)))
    system = {
        "Date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "Isowarp": __version__,
        "Device": device_name(),
        "Host": f"{platform.node()}, {platform.platform()}",
        "Libraries": ", ".join(f"{name} {version(name)}" for name in ("jax", "numpy", "scipy", "pydicom")),
        "Voxels": " × ".join(f"{mm:.2g}" for mm in grid.spacing[::-1]) + " mm",
    }
    return Commissioning(tuple(outcomes), system)


def _run(trial: Trial, pair: phantoms.Pair, folder: Path) -> Outcome:
    study = Provenance(f"COMMISSION-{trial.name.upper()}", f"Phantom^{trial.name}", new_uid(), "")
    write_series(pair.fixed, folder / "fixed", study, description="Fixed (simulated)")
    turned = replace(study, patient_position=trial.position, series_number="2")
    write_series(pair.moving, folder / "moving", turned, description="Moving (simulated)")
    itk.write_field(pair.fixed_to_moving, folder / "truth.nii.gz")
    fixed, moving = read_image(folder / "fixed"), read_image(folder / "moving")
    result = register(fixed, moving, method=trial.method)
    if result.status != "succeeded":
        return Outcome(trial, problem=result.reason)
    # What a planning system would receive is scored, not what is in memory.
    rt.write_registration(result.transform, fixed, moving, folder / "registration.dcm")
    found = rt.read_registration(folder / "registration.dcm", fixed, moving)
    # TG-132's tolerance is the largest side of a voxel. Coarse voxels must not excuse a planted error, though.
    tolerances = Tolerances() if trial.is_wrong_on_purpose else Tolerances(error_mm=max(pair.fixed.grid.spacing))
    quality = judge(fixed, moving, found, tolerances=tolerances) if trial.verdicts else None
    return Outcome(trial, tuple(score(trial, pair, found, quality)), quality.verdict if quality else None)
