"""The criteria by which a registration is scored, under the names that measurements, studies and calibrations share."""

from dataclasses import dataclass

from isowarp.measurement import Measurement


@dataclass(frozen=True)
class Criterion:
    name: str
    label: str
    unit: str = ""
    higher_is_better: bool = False

    def measured(self, value: float, structure: str = "") -> Measurement:
        return Measurement(*self._titles(structure), "measured", float(value), self.unit, structure=structure)

    def failed(self, note: str, structure: str = "") -> Measurement:
        return Measurement(*self._titles(structure), "failed", None, self.unit, note, structure=structure)

    def not_applicable(self, note: str, structure: str = "") -> Measurement:
        return Measurement(*self._titles(structure), "not_applicable", None, self.unit, note, structure=structure)

    def _titles(self, structure: str) -> tuple[str, str]:
        return (f"{self.name}:{structure}", f"{self.label}, {structure}") if structure else (self.name, self.label)


CRITERIA = {
    criterion.name: criterion
    for criterion in (
        Criterion("dice", "Dice", higher_is_better=True),
        Criterion("jaccard", "Jaccard", higher_is_better=True),
        Criterion("hausdorff", "Hausdorff distance", "mm"),
        Criterion("hausdorff_95", "95% Hausdorff distance", "mm"),
        Criterion("hausdorff_mean", "Mean Hausdorff distance", "mm"),
        Criterion("nmi", "Normalised mutual information", higher_is_better=True),
        Criterion("ssim", "Mean SSIM", higher_is_better=True),
        Criterion("estimate", "Estimated error", "mm"),
        Criterion("landmark_mean", "Mean landmark error", "mm"),
        Criterion("landmark_max", "Largest landmark error", "mm"),
        Criterion("endpoint_mean", "Mean endpoint error", "mm"),
        Criterion("endpoint_max", "Largest endpoint error", "mm"),
        Criterion("inverse_consistency_mean", "Mean inverse consistency error", "mm"),
        Criterion("inverse_consistency_max", "Largest inverse consistency error", "mm"),
        Criterion("jacobian_min", "Smallest Jacobian"),
        Criterion("jacobian_max", "Largest Jacobian"),
        Criterion("jacobian_mean", "Mean Jacobian"),
        Criterion("folded", "Folded voxels", "%"),
        Criterion("curl_mean", "Mean curl"),
        Criterion("curl_max", "Largest curl"),
        Criterion("coverage", "Region in both scans", "%", higher_is_better=True),
    )
}

SCREENING = ("estimate", "ssim", "nmi")
"""Those that every registration within one modality has, and that can therefore carry an operating point."""
