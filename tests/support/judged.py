"""The breathing torso with its second opinions, which the tests of quality assurance share."""

from functools import cache

import numpy as np

import isowarp
from isowarp import DisplacementField, Image
from isowarp.phantoms import Organ
from tests.support import torso

TOLERANCES = isowarp.Tolerances(error_mm=torso.VOXEL_MM)


@cache
def opinions():
    return isowarp.consult(torso.breathing().fixed, torso.breathing().moving)


def truth_plus(extra_mm):
    return DisplacementField(torso.breathing().fixed_to_moving.displacement_mm + extra_mm, torso.GRID)


def organ(*organs):
    return Image(np.isin(torso.breathing().fixed_labels.voxels, organs), torso.GRID)


def lungs():
    return organ(Organ.LEFT_LUNG, Organ.RIGHT_LUNG)


def judge(transform, mask=None, *, moving=None, **options):
    pair = torso.breathing()
    options = {"tolerances": TOLERANCES, "opinions": opinions()} | options
    return isowarp.judge(pair.fixed, moving or pair.moving, transform, mask, **options)


def figures(quality):
    return {item.name: item for item in quality.measurements}
