import numpy as np
import pytest

from isowarp import InputError, read_trace

ROWS = [(0, 1.5, -2), (100, 2.5, -1), (200, 3.5, 0), (300, 2.5, 1)]


def table(tmp_path, heading, line="{},{},{}", rows=ROWS, decimal="."):
    body = "\r\n".join(line.format(*row).replace(".", decimal) for row in rows)
    (path := tmp_path / "trace.csv").write_text(f"{heading}\r\n{body}\r\n", encoding="utf-8-sig")
    return path


@pytest.mark.parametrize(
    "form",
    [
        {"heading": "time (ms),x,y"},
        {"heading": '"Frame";"Timestamp";"x";"y"', "line": "7;{};{};{}", "decimal": ","},
        {"heading": "Session 3\n\nt\tX [mm]\tY [mm]\tnote", "line": "{}\t{}\t{}\tfine"},
        {"heading": "# time_s x_cm y_cm", "line": "{} {} {}", "rows": np.divide(ROWS, (1000, 10, 10))},
        {"heading": "time,x,y\ns,cm,cm", "rows": np.divide(ROWS, (1000, 10, 10))},
    ],
)
def test_tables_as_people_save_them_give_the_same_trace(tmp_path, form):
    trace = read_trace(table(tmp_path, **form))
    assert trace.times_s == pytest.approx([0, 0.1, 0.2, 0.3])
    assert trace.positions_mm == pytest.approx(np.array(ROWS)[:, 1:])
    assert trace.names == ("x", "y")


def test_lost_readings_and_stray_times_cost_only_their_rows(tmp_path):
    rows = [(100 * k, k + 1, 1) for k in range(120)]
    rows[5], rows[9], rows[20] = (2.2, 6, 1), (90_000, 10, 1), (2000, "NaN", "")
    trace = read_trace(table(tmp_path, "time (ms),x,y", rows=[*rows, (0, 0, 0)]))
    assert trace.positions_mm[:, 0] == pytest.approx(10 * trace.times_s + 1)
    assert len(trace.times_s) == 117
    assert [note[-2:] for note in trace.notes] == ["2.", "2."]


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ({"heading": "a,b,c"}, "needs a row of headings"),
        ({"heading": "time,x,x"}, "rename one"),
        ({"heading": "time,x,y", "rows": ROWS[:3]}, "at least 4 samples"),
        ({"heading": "time,x,y", "rows": ROWS[::-1]}, "must increase"),
        ({"heading": "time,x,y", "rows": [(k, 1, 2) for k in range(5)]}, "unknown unit"),
        ({"heading": "time,x,y", "rows": [*ROWS, (400, "far", 0)]}, "Line 6 .* “far”"),
        ({"heading": "time,x,y", "decimal": ","}, "more values than"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, form, words):
    with pytest.raises(InputError, match=words):
        read_trace(table(tmp_path, **form))


def test_a_numbered_marker_is_not_in_metres(tmp_path):
    trace = read_trace(table(tmp_path, "time (ms),M1_x,m2 x (m)"))
    assert trace.positions_mm == pytest.approx(np.array(ROWS)[:, 1:] * (1, 1000))


@pytest.mark.parametrize(("offset_mm", "kept"), [(400, 4), (0, 5)])
def test_zeros_are_a_lost_marker_only_far_from_its_path(tmp_path, offset_mm, kept):
    rows = [*np.add(ROWS, (0, offset_mm, 0)), (400, 0, 0)]
    assert len(read_trace(table(tmp_path, "time (ms),x,y", rows=rows)).times_s) == kept
