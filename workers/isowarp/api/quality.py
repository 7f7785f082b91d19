"""Judging a registration, and saving the outcome."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import NDArray

from isowarp.api.records import write_result
from isowarp.dose.band import Band
from isowarp.dose.histogram import Histogram
from isowarp.errors import InputError
from isowarp.io import itk, kinds
from isowarp.io.documents import read_json
from isowarp.io.doses import write_curves
from isowarp.io.saving import saving
from isowarp.qa import quality
from isowarp.settings.tolerances import PROFILES, Tolerances

P = ParamSpec("P")


@dataclass(frozen=True, eq=False)
class Quality(quality.Quality):
    def save(self, folder: str | Path, bands: Sequence[Band] = (), *, notes: Sequence[str] = ()) -> None:
        """Write `error.nii.gz`, `error-bound.nii.gz`, `verified.nii.gz` and `qa.json`, marked as unreviewed.

        With a dose, `dose-uncertainty.nii.gz` is written too, and with `bands`, `histograms.csv`. `notes` are recorded.
        """
        arrays: dict[str, NDArray[Any]] = {
            "error": self.error.voxels,
            "error-bound": self.bound.voxels,
            # ITK reads infinity in a NIfTI file as 0, which would look like a perfect bound.
            "verified": np.isfinite(self.bound.voxels).view(np.uint8),
            **({"dose-uncertainty": self.dose_uncertainty.voxels} if self.dose_uncertainty else {}),
        }
        figures = [asdict(item) for band in bands for item in band.measurements()]
        with saving(folder, kinds.QUALITY) as draft, ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda n: itk.write_array(arrays[n], self.error.grid, draft / f"{n}.nii.gz"), arrays))
            if bands:
                write_curves([curve for band in bands for curve in _named_curves(band)], draft / "histograms.csv")
            write_result(draft, kinds.QUALITY, self.record() | {"dose_bands": figures, "notes": list(notes)})


def read_tolerances(profile: str | Path, error_mm: float | None = None) -> Tolerances:
    """A built-in profile by its name, or a JSON file of limits. `error_mm` takes the place of its own."""
    if str(profile) in PROFILES:
        tolerances = PROFILES[str(profile)]
    elif not Path(profile).is_file():
        raise InputError(f"The profile is neither one of {', '.join(PROFILES)} nor a file.")
    else:
        record = read_json(profile, "the profile")
        if not isinstance(record, dict):
            raise InputError('The profile is not a JSON object of limits, such as {"error_mm": 2.5}.')
        tolerances = Tolerances.from_record(record)
    return tolerances if error_mm is None else replace(tolerances, error_mm=error_mm)


def _named_curves(band: Band) -> Iterable[Histogram]:
    name = band.nominal.name
    return replace(band.low, name=f"{name}, at least"), band.nominal, replace(band.high, name=f"{name}, at most")


def _with_saving(judging: Callable[P, quality.Quality]) -> Callable[P, Quality]:
    @wraps(judging)
    def judge(*args: P.args, **kwargs: P.kwargs) -> Quality:
        return Quality(**vars(judging(*args, **kwargs)))

    return judge


judge = _with_saving(quality.judge)
