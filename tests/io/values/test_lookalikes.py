"""Codes that would pass for numbers."""

import numpy as np
import pandas as pd
import pytest

from tabwright.io.read.table import read_table

SURVEY = 'price,Q5\n12.50,"1,2"\n3.25,3\n8.75,"1,10"\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SURVEY, ["1,2", "3", "1,10"]),
        ("price;Q4;Q5\n12.5;2,3;4,1\n3.25;1,4;2,5\n", ["4,1", "2,5"]),
        ('k,Q5\na,"1,2,3"\nb,2\nc,"1,3"\n', ["1,2,3", "2", "1,3"]),
        ("k,Q5\n" + 'a,"1,2"\nb,3\n' * 60 + 'c,"1,2,4"\n', ["1,2", "3"] * 60 + ["1,2,4"]),
    ],
)
def test_lists_of_choices_stay_text(read, text, expected):
    reading = read(text)
    assert reading.frame["Q5"].to_list() == expected
    assert "--decimal 'Q5=,'" in reading.findings[-1].message


def test_stored_fractions_show_the_point_and_an_option_outranks_it(read, saved):
    assert read_table(pd.read_csv(saved(SURVEY))).frame["Q5"].to_list() == ["1,2", "3", "1,10"]
    assert read(SURVEY, decimal={"Q5": ","}).frame["Q5"].to_list() == [1.2, 3, 1.1]


@pytest.mark.parametrize(
    "cells", [["12,50", "3,25"], ["20,0", "21,5"], ["0,5", "1,2"], ["-1,2", "3,4"], ["1,2 kg", "3,4 kg"]]
)
def test_decimal_commas_beside_points_are_still_numbers(read, cells):
    text = "lat;x\n" + "".join(f"52.52;{cell}\n" for cell in cells)
    expected = [float(cell.removesuffix(" kg").replace(",", ".")) for cell in cells]
    assert read(text).frame["x"].to_list() == expected


def test_many_measurements_are_no_lists(read):
    values = np.random.default_rng(0).integers(150, 300, size=80) / 10
    text = "lat;x\n" + "".join("52.52;" + f"{value:g}\n".replace(".", ",") for value in values)
    assert read(text).frame["x"].to_list() == values.tolist()


def test_versions_and_codes_are_known_by_name(read):
    frame = read("version,lot code,size\n3.1,12E3,3.1\n3.10,1205,3.10\n").frame
    assert frame.rows() == [("3.1", "12E3", 3.1), ("3.10", "1205", 3.1)]
