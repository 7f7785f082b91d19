"""The paper's first experiment. Nothing is registered: each random deformation stands for a registration's error."""

from collections.abc import Iterator

import numpy as np

from isowarp.geometry import LinearTransform
from isowarp.geometry.labels import mask_box
from isowarp.qa.opinions import consult
from isowarp.qa.overlap import overlap
from isowarp.qa.ssim import RADIUS_VOXELS
from isowarp.qa.study.cases import Case, Condition, estimated_error_mm, intensity_criteria, mean_length_mm
from isowarp.qa.study.motions import random_bspline
from isowarp.qa.study.subjects import Subject
from isowarp.settings.study import StudySettings

NOISE_LEVELS = (9, 6, 4)


def deformation_cases(subject: Subject, patient: int, settings: StudySettings) -> Iterator[list[Case]]:
    """For each deformation, its case as scanned and at each level of noise."""
    random = np.random.default_rng([settings.seed, patient, 0])
    # Noise is needed only where SSIM's windows reach.
    reach = mask_box(subject.region, RADIUS_VOXELS)
    box = mask_box(subject.region[reach])
    for number in range(settings.deformations):
        field = random_bspline(subject.grid, settings.control_spacing_mm, settings.displacement_mm, random)
        values, outline = subject.deformed(field)
        error_mm = mean_length_mm(subject, field)
        contours = overlap(outline, subject.region, subject.grid.spacing).criteria()
        pair = values[reach], subject.values[reach]
        criteria = contours | intensity_criteria(subject, *pair, box)
        if number < settings.estimates:
            opinions = consult(subject.image(values), subject.image(subject.values))
            criteria["estimate"] = estimated_error_mm(subject, opinions, LinearTransform())
        cases = [Case("deformations", patient, Condition(), error_mm, criteria)]
        draws = random.standard_normal((2, 2, *pair[0].shape), np.float32)
        for snr in NOISE_LEVELS:
            fixed, moving = (subject.noisy(image, snr, own) for image, own in zip(pair, draws, strict=True))
            criteria = contours | intensity_criteria(subject, fixed, moving, box)
            cases.append(Case("deformations", patient, Condition(snr), error_mm, criteria))
        yield cases
