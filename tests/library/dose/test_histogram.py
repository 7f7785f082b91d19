import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from isowarp.dose.histogram import histogram
from isowarp.errors import InputError
from isowarp.geometry import Grid, Image
from isowarp.geometry.dose import Dose
from isowarp.geometry.structures import Structure
from isowarp.io import read_image, rt
from tests.support.shapes import ramp_dose, sphere, square, structure_of

GRID = Grid((15, 15, 15), spacing=(3, 3, 3), origin=(-21, -21, -21))
BOX = structure_of([square(10, z) for z in range(-9, 10, 2)])


def along_z(grid):
    return Dose(Image(30 + grid.points()[..., 2], grid, "RTDOSE"))


def analytic_values(path):
    """Mean, D95 and D5 in Gy by (structure, gradient), from the benchmark's own spreadsheet."""
    with zipfile.ZipFile(path) as book:
        words = ["".join(item.itertext()) for item in ElementTree.fromstring(book.read("xl/sharedStrings.xml"))]
        sheet = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml"))
    rows = [
        [words[int(v)] if c.get("t") == "s" else v for c in row if (v := c.findtext("{*}v"))]
        for row in sheet.findall(".//{*}row")
    ]
    return {
        (row[0], "AntPost" if "AP" in row[4] else "SupInf"): [float(row[i]) / 100 for i in (8, 10, 11)]
        for row in rows
        if row and re.search("_[23]0_", row[0])
    }


def test_the_nelms_phantom_matches_its_analytic_values(vendor_set):
    folder = vendor_set("nelms-dvh-phantom")
    expected = analytic_values(folder / "ANALYTICAL RESULTS/Extracted Analytical D points.xlsx")
    doses = {way: rt.read_dose(folder / f"DOSE GRIDS/Linear_{way}_1mm_Aligned.dcm") for way in ("AntPost", "SupInf")}
    assert {name for name, _ in expected} == {path.stem for path in (folder / "STRUCTURES").iterdir()}
    errors = []
    for (name, way), (mean, d95, d5) in expected.items():
        (shape,) = (s for s in rt.read_structures(folder / f"STRUCTURES/{name}.dcm") if s.has_volume)
        found = histogram(doses[way], shape)
        errors.append([found.mean_gy / mean - 1, found.dose_to_percent(95) - d95, found.dose_to_percent(5) - d5])
    worst = np.abs(errors).max(axis=0)
    print(f"{len(errors)} cases; worst mean {worst[0]:.2%}, D95 {worst[1]:.2f} Gy, D5 {worst[2]:.2f} Gy")
    assert (worst <= (0.01, 0.6, 0.6)).all()


def test_the_prostates_curves_follow_eclipses(vendor_set):
    folder = vendor_set("eclipse8-prostate")
    dose = Dose(read_image(folder / "expected/EclipseProstate_Dose.nrrd"))
    table = np.genfromtxt(folder / "expected/EclipseProstate_DvhTable_Eclipse.csv", delimiter=",", skip_header=1)
    structures = [s for s in rt.read_structures(next(folder.glob("RS*"))) if s.has_volume]
    for index, structure in list(enumerate(structures))[1:]:
        doses, percents = table[:, 2 * index : 2 * index + 2].T
        theirs = np.trapezoid(np.nan_to_num(percents) / 100, np.nan_to_num(doses, nan=np.nanmax(doses)))
        assert histogram(dose, structure).mean_gy == pytest.approx(theirs, rel=0.02)


def test_a_box_in_a_ramp_has_a_straight_histogram():
    found = histogram(along_z(GRID), BOX)
    assert (found.volume_cc, found.unknown_cc, found.mean_gy) == pytest.approx((8, 0, 30), abs=0.04)
    assert [found.dose_to_percent(p) for p in (95, 50, 5)] == pytest.approx([21, 30, 39], abs=0.25)
    assert (found.cc_receiving(35), found.dose_to_cc(2)) == pytest.approx((2, 35), abs=0.25)
    assert (found.cc_receiving(0), found.cc_receiving(99), found.dose_to_cc(9)) == (found.at_least_cc[0], 0, None)


def test_a_uniform_dose_gives_that_dose_for_every_figure():
    figures = histogram(Dose(Image(np.full(GRID.shape, 2), GRID)), BOX).measurements()
    assert [figure.value for figure in figures[2:]] == pytest.approx([2] * 8, abs=1e-5)


def test_beyond_the_dose_grid_is_unknown_not_zero():
    found = histogram(along_z(Grid((10, 15, 15), (2, 3, 3), (-21, -21, 1))), BOX)
    assert (found.unknown_fraction, found.mean_gy) == pytest.approx((0.5, 35), abs=0.06)
    assert "50.0%" in found.measurements()[2].note


def test_unknown_voxels_never_dilute_their_neighbours():
    known = GRID.points()[..., 0] < 1
    found = histogram(Dose(Image(10 * known, GRID, scanned=known)), BOX)
    assert (found.unknown_fraction, found.dose_to_percent(100)) == pytest.approx((0.5, 10), abs=0.02)


def test_with_no_known_dose_every_dose_figure_fails():
    figures = histogram(along_z(GRID), sphere(5, (200, 0, 0))).measurements()
    assert figures[1].value == 100
    assert {(figure.state, figure.value) for figure in figures[2:]} == {("failed", None)}


def test_relative_doses_other_frames_and_empty_structures_are_refused():
    placed = ramp_dose(replace(GRID, frame_of_reference="1.2"))
    for dose, structure, cause in (
        (ramp_dose(GRID, units="RELATIVE"), BOX, "relative units"),
        (placed, replace(BOX, frame_of_reference="1.3"), "another frame"),
        (placed, Structure("Empty"), "no volume"),
    ):
        with pytest.raises(InputError, match=cause):
            histogram(dose, structure)


def test_the_web_process_can_use_it_without_jax():
    modules = "isowarp.dose.histogram, isowarp.dose.contributions, isowarp.geometry.tracing, isowarp.io.rt"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; sys.exit('jax' in sys.modules)"], check=True)
