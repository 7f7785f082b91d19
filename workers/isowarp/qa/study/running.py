"""The three experiments in order, and the sets of cases that are analysed."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from heapq import nlargest

import numpy as np

from isowarp import __version__
from isowarp.errors import InputError
from isowarp.formats import Format
from isowarp.kernels.device import cores_for_jax, device_name
from isowarp.progress import Progress
from isowarp.qa.study import statistics
from isowarp.qa.study.cases import STUDIED, Case, Condition
from isowarp.qa.study.deformations import deformation_cases
from isowarp.qa.study.registrations import Registered, filling_cases
from isowarp.qa.study.subjects import Subject
from isowarp.qa.study.voxelwise import MappedCase, gamma_table, mapped
from isowarp.registration.report import Report
from isowarp.settings.study import Analysis, StudyReport, StudySettings, check_patient_count

MAPPED_SHARE, MOST_MAPPED = 0.1, 200
ALL_CONDITIONS = "All conditions"


@dataclass(frozen=True, eq=False)
class Findings:
    report: StudyReport
    cases: tuple[Case, ...]


def run_study(subjects: Sequence[Subject], settings: StudySettings, progress: Progress | None = None) -> Findings:
    check_patient_count(len(subjects))
    if len(modalities := sorted({subject.modality or "unnamed" for subject in subjects})) > 1:
        raise InputError(f"A study is of one modality, and these scans are {' and '.join(modalities)}.")
    report = Report(progress)
    with cores_for_jax(), report.timing("total"):
        with report.timing("deformations"):
            cases = _deform(subjects, settings, report)
        with report.timing("filling"):
            registered, maps = _register(subjects if settings.pairs else (), settings, report)
            cases += registered
        with report.timing("gamma"):
            scoring = partial(report.advance, 0.9, "Scoring the maps by gamma")
            tables = [gamma_table(condition, chosen, scoring) for condition, chosen in maps.items()]
        with report.timing("analysis"):
            report.advance(0.98, "Fitting the models")
            analyses = list(analyse(cases, settings.cutoff_mm))
    record = StudyReport(
        format=Format.STUDY.version,
        version=__version__,
        device=device_name(),
        modality=subjects[0].modality,
        settings=asdict(settings),
        patients=len(subjects),
        analyses=analyses,
        gamma=tables,
        timings_s=report.timings_s,
    )
    return Findings(record, tuple(cases))


def _deform(subjects: Sequence[Subject], settings: StudySettings, report: Report) -> list[Case]:
    cases: list[Case] = []
    for patient, subject in enumerate(subjects):
        for done, found in enumerate(deformation_cases(subject, patient, settings)):
            cases += found
            if done % 10 == 0:
                share = (patient + done / settings.deformations) / len(subjects)
                report.advance(0.4 * share, f"Deforming patient {patient + 1} of {len(subjects)}")
    return cases


def _register(
    subjects: Sequence[Subject], settings: StudySettings, report: Report
) -> tuple[list[Case], dict[str, list[MappedCase]]]:
    """The cases, and the maps of the tenth with the largest errors: of all, as in the paper, and of the unspoiled.

    Taking each patient's own tenth keeps every patient in the folds.
    """
    cases: list[Case] = []
    maps: dict[str, list[MappedCase]] = {}
    most = MOST_MAPPED // max(len(subjects), 1)
    for patient, subject in enumerate(subjects):
        worst: dict[str, list[Registered]] = {ALL_CONDITIONS: [], Condition().label: []}
        counts: Counter[str] = Counter()
        for done, results in enumerate(filling_cases(subject, patient, settings)):
            cases += [result.case for result in results]
            for label in worst.keys() & {ALL_CONDITIONS, results[0].case.condition.label}:
                counts[label] += len(results)
                worst[label] = nlargest(most, [*worst[label], *results], key=lambda result: result.case.error_mm)
            share = (patient + done / settings.pairs) / len(subjects)
            report.advance(0.4 + 0.5 * share, f"Registering patient {patient + 1} of {len(subjects)}")
        random = np.random.default_rng([settings.seed, patient, 2])
        for label, results in worst.items():
            tenth = results[: math.ceil(MAPPED_SHARE * counts[label])]
            maps.setdefault(label, []).extend(mapped(subject, result, random) for result in tenth)
    return cases, maps


def analyse(cases: Sequence[Case], cutoff_mm: float) -> Iterator[Analysis]:
    """Each condition by itself, all the registrations together, and the deformations that the estimator scored."""
    for experiment in dict.fromkeys(case.experiment for case in cases):
        own = [case for case in cases if case.experiment == experiment]
        sets = {("all", ALL_CONDITIONS): own} if experiment == "filling" else {}
        for case in own:
            sets.setdefault((case.condition.key, case.condition.label), []).append(case)
        estimated = [case for case in own if "estimate" in case.criteria]
        if 0 < len(estimated) < len(own):
            sets["estimated", "As scanned, with the estimator"] = estimated
        for (key, label), chosen in sets.items():
            errors_mm, patients = np.array([c.error_mm for c in chosen]), np.array([c.patient for c in chosen])
            cutoff = cutoff_mm or float(np.median(errors_mm))
            yield Analysis(
                key=f"{experiment}-{key}",
                experiment=experiment,
                condition=label,
                cases=len(chosen),
                cutoff_mm=cutoff,
                scores=[
                    statistics.score(name, np.array([c.criteria[name] for c in chosen]), errors_mm, patients, cutoff)
                    for name in STUDIED
                    if all(name in case.criteria for case in chosen)
                ],
            )
