"""Numbers that stand, or may stand, for a missing value."""

import numpy as np
import polars as pl
import pytest

from tabwright.io.options import ReadOptions
from tabwright.io.read.table import read_table

ANSWERS = [1, 2, 3, 4, 5] * 10


@pytest.mark.parametrize(
    ("rest", "codes"),
    [
        (ANSWERS, [98, 99, 99]),
        (ANSWERS, [-8, -9]),
        (ANSWERS, [-8, -9, 98, 99]),
        (ANSWERS, [77, 88, 99]),
        ([*range(11)] * 5, [96, 97, 98, 99]),
        ([*range(150, 200)], [-1, -1]),
    ],
)
def test_codes_far_from_the_rest_are_missing(read_column, rest, codes):
    reading = read_column([*rest, *codes])
    assert reading.frame["x"].to_list() == [*rest, *[None] * len(codes)]
    assert reading.notes.tail(len(codes)).to_list() == [f"x: '{code}' read as missing" for code in codes]


@pytest.mark.parametrize(
    ("name", "cells", "named"),
    [
        ("x", [*range(18, 90), -1, -1], "-1"),
        ("age", [34, 51, -1, 0, 28], "-1"),
        ("x", [*range(90), *[-1] * 9], "-1"),
        ("x", [*ANSWERS, 99], "99"),
        ("x", [*ANSWERS, 8, 9, 9], "8 or 9"),
        ("x", [*range(11), -8, -9], "-9 or -8"),
        ("x", [*range(18, 90), *[99] * 9], "99"),
    ],
)
def test_codes_near_the_rest_are_pointed_out(name, cells, named):
    reading = read_table(pl.DataFrame({name: cells, "k": "a"}))
    assert reading.frame[name].to_list() == cells
    (finding,) = reading.findings
    assert finding.serious and f"{named} in {name!r}" in finding.message and "--missing" in finding.message


def test_ordinary_numbers_raise_no_doubt():
    random = np.random.default_rng(0)
    columns = {
        "sign": random.choice([-1, 1], 400),
        "mood": random.choice([-1, 0, 1], 400),
        "scale": random.choice([-2, -1, 1, 2], 400),
        "degrees": random.integers(-1, 30, 400),
        "mark": random.integers(40, 100, 400),
        "digit": random.integers(0, 10, 400),
        "floor": random.choice([-1, 1, 2, 3], 400),
        "relatives": [0] * 300 + [1] * 60 + [2] * 30 + [3, 3, 3, 4, 4, 4, 5, 6, 9, 9],
    }
    assert read_table(pl.DataFrame(columns)).findings == ()


@pytest.mark.parametrize("code", [-500, 9999, -1])
def test_a_target_is_never_blanked(read_column, code):
    cells = [*range(100, 150), *[code] * 6]
    reading = read_column(cells, target="x")
    assert reading.frame["x"].to_list() == cells
    (finding,) = reading.findings
    assert finding.serious and f"--missing 'x={code}'" in finding.message
    assert read_column(cells, target="x", missing=[f"x={code}"]).frame["x"].null_count() == 6
    assert not read_column(cells, target="x", not_missing=[f"x={code}"]).findings


def test_a_real_code_in_a_target_names_the_option(real_data):
    path = real_data / "air_quality_uci.csv"
    reading = read_table(path, target="CO(GT)")
    assert (reading.frame["CO(GT)"] == -200).sum() == 1683
    assert any(f.serious and "--missing 'CO(GT)=-200'" in f.message for f in reading.findings)
    told = read_table(path, ReadOptions(missing=["CO(GT)=-200"]), target="CO(GT)")
    assert told.frame["CO(GT)"].null_count() == 1683


@pytest.mark.parametrize("options", [{"types": {"a": "number"}}, {"not_missing": ["a=999"]}])
def test_an_option_keeps_the_codes_of_one_column(options):
    cells = [*ANSWERS, 999, 999]
    frame = read_table(pl.DataFrame({"a": cells, "b": cells}), ReadOptions(**options)).frame
    assert frame.row(-1) == (999, None)
