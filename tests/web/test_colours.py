"""The colour scales, as people without one kind of cone see them."""

import json
import re
from importlib.resources import files

import numpy as np
import pytest
from skimage.color import deltaE_ciede2000, rgb2lab

from isowarp_web.report import pictures

# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
SIGHT = {
    "protan": [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
    "deutan": [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.011820, 0.042940, 0.968881]],
    "tritan": [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.303900]],
}
SCRIPT = (files("isowarp_web") / "static/isowarp/viewer/colours.js").read_text()
VIEWER = {
    name: np.array(json.loads(f"[{rows}]"))[:, :3] / 255
    for name, rows in re.findall(r"const (\w+) = \[\n(.*?),\n\];", SCRIPT, re.DOTALL)
}
SCALES = {name: VIEWER[name] for name in ("RISING", "DIVERGING", "COLD_TO_HOT")}
SCALES |= {"report rising": pictures.RISING, "report diverging": pictures.DIVERGING}
RAINBOW = np.array([(0, 0, 1), (0, 1, 1), (0, 1, 0), (1, 1, 0), (1, 0, 0)])


def least_difference(stops):
    """In CIEDE2000, between any two values a fifth of the scale or more apart, for any of the three deficiencies."""
    colours = pictures.Scale(stops, (0, 40)).paint(steps := np.arange(41))
    linear = np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)
    seen = np.clip(linear @ np.transpose([*SIGHT.values()], (0, 2, 1)), 0, 1)
    lab = rgb2lab(np.where(seen <= 0.0031308, 12.92 * seen, 1.055 * seen ** (1 / 2.4) - 0.055))
    first, second = np.nonzero(steps - steps[:, None] >= 8)
    return deltaE_ciede2000(lab[:, first], lab[:, second]).min()


@pytest.mark.parametrize("name", SCALES)
def test_distant_values_stay_apart_for_colour_blind_readers(name):
    assert least_difference(SCALES[name]) > 9 > 3 > least_difference(RAINBOW)
