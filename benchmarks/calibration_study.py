"""The study of Bosma et al. (2023) on the first ten public prostate scans, beside the published figures.

python benchmarks/calibration_study.py [--table-1 | --quick] [--patients N] [--out DIR]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from cases import PUBLIC_DATA

import isowarp
from isowarp.api.study import Study
from isowarp.settings.study import StudyReport, StudySettings

PUBLISHED = {
    "dice": "0.84, 0.75, 0.37",
    "jaccard": "0.84, 0.75, 0.37",
    "hausdorff": "0.71, 0.49, 0.38",
    "hausdorff_mean": "0.78, 0.62, 0.36",
    "nmi": "0.92, 0.91, 0.24",
    "ssim": "0.92, 0.91, 0.22",
}
PUBLISHED_GAMMA = {
    "ssim": (75, 81, 92, 95, 97, 98),
    "inverse_consistency": (50, 56, 79, 82, 85, 96),
    "jacobian": (56, 62, 83, 86, 89, 97),
    "curl": (57, 63, 83, 85, 88, 96),
}


def show(report: StudyReport) -> None:
    for analysis in report["analyses"]:
        print(f"{analysis['key']}: {analysis['cases']} cases, cutoff {analysis['cutoff_mm']:.2f} mm")
        for score in analysis["scores"]:
            area, pooled, name = score["auroc"], score["pooled_auroc"], score["criterion"]
            if area and pooled:
                paper = PUBLISHED.get(name) if analysis["key"] == "deformations-plain" else None
                print(
                    f"  {name:15} AUROC {area['value']:.3f} ({area['low']:.3f} to {area['high']:.3f}), pooled "
                    f"{pooled['value']:.3f}, r {score['correlation']:.2f}, error {score['error_mm']:.3f} mm, slope "
                    f"{score['slope']:.2f}{f'; published {paper}' if paper else ''}"
                )
    for table in report["gamma"]:
        print(f"Gamma pass rates, {table['condition'].lower()}: {table['cases']} cases")
        for name in dict.fromkeys(row["criterion"] for row in table["rows"]):
            rates = [round(row["pass_percent"]) for row in table["rows"] if row["criterion"] == name]
            print(f"  {name:20} {rates}; published {PUBLISHED_GAMMA.get(name)}")


def show_own_lines(study: Study) -> None:
    """With a line for each patient, what is left of the error owes nothing to differences between scans."""
    plain = [case for case in study.cases if case.experiment == "deformations" and case.condition.key == "plain"]
    for name in ("nmi", "ssim"):
        misses, means = [], []
        for patient in range(study.report["patients"]):
            x, y = np.transpose([(case.criteria[name], case.error_mm) for case in plain if case.patient == patient])
            misses.append(np.abs(np.polyval(np.polyfit(x, y, 1), x) - y).mean())
            means.append(x.mean())
        print(
            f"{name}: patients' means {min(means):.2f} to {max(means):.2f}; own lines miss by {np.mean(misses):.2f} mm"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table-1", action="store_true", help="Only the 5,000 deformations, at all noise levels.")
    parser.add_argument("--quick", action="store_true", help="A tenth of those, for timing.")
    parser.add_argument("--patients", type=int, default=10)
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    settings = StudySettings()
    if arguments.table_1 or arguments.quick:
        settings = StudySettings(deformations=50 if arguments.quick else 500, estimates=0, pairs=0)
    began, cohort = time.perf_counter(), PUBLIC_DATA / "cohorts" / "prostate"
    paths = sorted((cohort / "images").iterdir())[: arguments.patients]
    found = isowarp.calibrate(((isowarp.read(p), isowarp.read(cohort / "labels" / p.name)) for p in paths), settings)
    seconds = time.perf_counter() - began
    if arguments.out:
        found.save(arguments.out)
    show(found.report)
    show_own_lines(found)
    print(f"{seconds:.0f} s with reading and compiling, {time.process_time():.0f} s of processor time")
    print(found.report["timings_s"])
