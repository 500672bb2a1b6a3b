from datetime import time, timedelta

import numpy as np
import polars as pl
import pytest

from tabwright.io.new_rows.table import read_like


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("x", ["3:10:05", "41:02:00", "NA"], [11_405, 147_720, None]),
        ("x", ["13:45", "1:02:05"], [825, 3725]),
        ("x", ["12:30", "61:15"], [750, 3675]),
        ("x", ["1:23.456", "58.3", "1:01,2"], [83.456, 58.3, 61.2]),
        ("x", ["2h 50m", "19h", "5 min", "1 day, 2 hours"], [10_200, 68_400, 300, 93_600]),
        ("x", ["PT1H2M3S", "P1D", "PT0.5S"], [3723, 86_400, 0.5]),
        ("x", ["0 days 01:02:03", "1.02:03:04", "-1 days +23:00:00", "-0:00:30"], [3723, 93_784, -3600, -30]),
        ("x", ["09:00", "24:00"], [32_400, 86_400]),
        ("call_duration", ["00:01:30", "00:16:39"], [90, 999]),
        ("hours worked", ["37:30", "8:15"], [135_000, 29_700]),
    ],
)
def test_durations_are_seconds(read, name, cells, expected):
    reading = read(f"k;{name}\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert reading.frame[name].to_list() == expected
    assert "seconds" in reading.findings[0].message
    alone = (read_like(pl.DataFrame({name: [cell]}), reading.format, needed=[name]) for cell in cells)
    assert [each.frame[name][0] for each in alone] == expected
    assert read_like(reading.frame, reading.format, needed=[name]).frame.equals(reading.frame)


def test_what_python_writes_is_read_back(read_column):
    lengths = np.random.default_rng(0).integers(-(10**9), 10**9, size=300) / 1000
    reading = read_column([str(timedelta(seconds=each)) for each in lengths])
    assert reading.frame["x"].to_list() == pytest.approx(lengths, abs=1e-6)
    assert reading.schema["x"].role == "feature"


def test_times_of_day_and_plain_units_are_not_durations(read, read_column):
    assert read_column(["9:05", "14:30", "8:15:30"]).frame["x"][0] == time(9, 5)
    assert read("k,start\na,13:45\nb,1:02:05\n").frame["start"][0] == time(13, 45)
    assert read_column(["90 min", "5 min"]).frame["x"].to_list() == [90, 5]
    assert read_column(["90 min", "2 h"]).frame["x"].to_list() == ["90 min", "2 h"]


def test_a_target_that_could_be_a_clock_is_a_duration(read_column):
    assert read_column(["3:10:05", "4:01:00"], target="x").frame["x"].to_list() == [11_405, 14_460]


def test_the_type_settles_what_two_parts_mean(read_column):
    assert "--type 'x=h:mm'" in read_column(["12:30", "61:15"]).findings[0].message
    for told, first in {"h:mm": 45_000, "m:ss": 750, "duration": 750, "time": time(12, 30)}.items():
        assert read_column(["12:30", "13:15"], types={"x": told}).frame["x"][0] == first
    assert read_column(["41:02:00"], types={"x": "number"}).frame["x"][0] == 147_720
