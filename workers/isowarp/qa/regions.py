"""The criteria that come from maps, summed up over the whole region or over one structure."""

from dataclasses import dataclass

import numpy as np

from isowarp.geometry import Box, Mask, Voxels
from isowarp.geometry.labels import mask_box
from isowarp.measurement import Measurement
from isowarp.qa.information import normalised_mutual_information
from isowarp.settings.criteria import CRITERIA

UNSEEN = "No part of it lies in both scans."


@dataclass(frozen=True, eq=False)
class Maps:
    """All on the fixed grid. Those that come from the field are NaN where it is undefined."""

    fixed_values: Voxels
    warped_values: Voxels
    compared: Mask
    """Where both scans show something."""
    ssim: Voxels | None
    jacobian: Voxels
    curl: Voxels
    distances_mm: dict[str, Voxels]
    """The inverse consistency and endpoint errors, where there is something to compare with."""

    def summarise(self, wanted: Mask, structure: str = "") -> list[Measurement]:
        box = mask_box(wanted)
        wanted = wanted[box]
        seen = wanted & self.compared[box]
        return [
            self._mean_ssim(box, seen, structure),
            self._information(box, seen, structure),
            *_volume_changes(_known(self.jacobian[box][wanted]), structure),
            *_mean_and_largest("curl", _known(self.curl[box][wanted]), structure),
            *(
                item
                for name, distances in self.distances_mm.items()
                for item in _mean_and_largest(name, _known(distances[box][wanted]), structure)
            ),
            CRITERIA["coverage"].measured(100 * np.count_nonzero(seen) / np.count_nonzero(wanted), structure),
        ]

    def _mean_ssim(self, box: Box, seen: Mask, structure: str) -> Measurement:
        criterion = CRITERIA["ssim"]
        if self.ssim is None:
            return criterion.not_applicable("No evidence between different modalities.", structure)
        if not seen.any():
            return criterion.failed(UNSEEN, structure)
        return criterion.measured(self.ssim[box][seen].mean(dtype=np.float64), structure)

    def _information(self, box: Box, seen: Mask, structure: str) -> Measurement:
        criterion = CRITERIA["nmi"]
        if not seen.any():
            return criterion.failed(UNSEEN, structure)
        value = normalised_mutual_information(self.fixed_values[box][seen], self.warped_values[box][seen])
        if value is None:
            return criterion.failed("Both images are constant in the region.", structure)
        return criterion.measured(value, structure)


def _known(values: Voxels) -> Voxels:
    finite = np.isfinite(values)
    return values if finite.all() else values[finite]


def _volume_changes(jacobians: Voxels, structure: str) -> list[Measurement]:
    criteria = [CRITERIA[name] for name in ("jacobian_min", "jacobian_max", "jacobian_mean", "folded")]
    if not jacobians.size:
        return [criterion.failed("The transform is undefined there.", structure) for criterion in criteria]
    folded = 100 * np.count_nonzero(jacobians <= 0) / jacobians.size
    values = jacobians.min(), jacobians.max(), jacobians.mean(), folded
    return [criterion.measured(float(value), structure) for criterion, value in zip(criteria, values, strict=True)]


def _mean_and_largest(name: str, values: Voxels, structure: str) -> list[Measurement]:
    mean, largest = CRITERIA[f"{name}_mean"], CRITERIA[f"{name}_max"]
    if not values.size:
        return [criterion.failed("The transform is undefined there.", structure) for criterion in (mean, largest)]
    return [mean.measured(float(values.mean()), structure), largest.measured(float(values.max()), structure)]
