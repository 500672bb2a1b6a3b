"""Signs, limits, flags and stray units beside numbers."""

import polars as pl
import pytest

from tabwright.io.new_rows.table import read_like


def read_new(trained, cells):
    return read_like(pl.DataFrame({"x": cells}), trained.format, needed=["x"])


@pytest.mark.parametrize(
    ("cells", "expected", "kinds"),
    [
        (["5.10", "50.90 CR", "7.25"], [5.1, -50.9, 7.25], ["credit_debit"]),
        (["5.10 DR", "50.90 CR", "7.25 DR"], [-5.1, 50.9, -7.25], ["credit_debit"]),
        (["1,200.00 Cr", "50.00 Dr.", "0.00"], [1200, -50, 0], ["credit_debit"]),
        (["$5.10", "$50.90CR", "$7"], [5.1, -50.9, 7], ["credit_debit"]),
        (["5,10", "1.009,00 DR", "3,00"], [5.1, -1009, 3], ["credit_debit"]),
        (["CR 5.10", "DR 3.00"], [5.1, -3], ["credit_debit"]),
        (["1.2 Cr", "3 Cr"], [1.2, 3], []),
        (["60 dB", "70 dB"], [60, 70], []),
        (["72", "80", "180 lbs"], [72, 80, 180], ["stray_unit"]),
        (["1.5", "2 km", "3", "4"], [1.5, 2, 3, 4], ["stray_unit"]),
        (["12", "€15", "14"], [12, 15, 14], ["stray_unit"]),
        (["0", "0", "0", "$4.99"], [0, 0, 0, 4.99], []),
        (["$120.00", "$ -", "$18.00"], [120, 0, 18], []),
        ([" £-   "] * 9 + [" £5.50 "], [0] * 9 + [5.5], []),
        (["12,50 €", "-   €", "-"], [12.5, 0, None], []),
        (["12.5 p", "13.1 e", ":", "11.9"], [12.5, 13.1, None, 11.9], ["flagged"]),
        (["12.5 bp", ": c", "3.0 ep", "1 234.5 d"], [12.5, None, 3, 1234.5], ["flagged"]),
        (["12,5 u", "13", "14 (p)", "15*", "16[1]"], [12.5, 13, 14, 15, 16], ["flagged"]),
        (["12 s", "14 s"], [12, 14], []),
        (["50 p", "20 p"], [50, 20], []),
    ],
)
def test_marked_numbers(read_column, cells, expected, kinds):
    reading = read_column(cells)
    assert reading.frame["x"].to_list() == expected
    assert [finding.kind for finding in reading.findings] == kinds
    assert bool(reading.notes.count()) == bool(kinds)
    assert read_new(reading, cells).frame["x"].to_list() == expected
    assert [read_new(reading, [cell]).frame["x"][0] for cell in cells] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["1.20 Cr", "85.00 Lac", "2.00 Cr"],
        ["CR 101", "DR 102"],
        ["5 s", "2 d"],
        ["3*", "4*"],
        ["<=50K", ">50K"],
        ["<18", "18-25", ">65"],
    ],
)
def test_look_alikes_stay_text(read_column, cells):
    assert read_column(cells).frame["x"].to_list() == cells


def test_the_direction_and_the_unit_are_stated(read_column):
    (sign,) = read_column(["5.10", "50.90 CR", "7.25"]).findings
    assert "negative" in sign.message and "'50.90 CR'" in sign.message
    unit = read_column(["72", "80", "180 lbs"])
    assert "'180 lbs'" in unit.findings[0].message and "'180 lbs'" in unit.notes[2]


def test_new_marks_are_noted_or_refused(read_column):
    new = read_new(read_column(["5.10", "7.25", "6.5"]), ["6 lbs", "6.5 p", "<5.5", "6.00 CR", "$ -", "$6"])
    assert new.frame["x"].to_list() == [6, 6.5, 5.5, None, 0, 6]
    for note, text in zip(new.notes, ["6 lbs", "6.5 p", "<5.5", "6.00 CR"], strict=False):
        assert text in note
    assert new.notes[5] is None


@pytest.mark.parametrize(
    ("cells", "numbers", "below", "above"),
    [
        (["1.2", "<0.8", "", "> 200"], [1.2, 0.8, None, 200], [0, 1, 0, 0], [0, 0, 0, 1]),
        (["<0,8", "1,25", "≤0,5", "≥9"], [0.8, 1.25, 0.5, 9], [1, 0, 1, 0], [0, 0, 0, 1]),
        (["<=5 mg/L", "7 mg/L", "9 mg/L", ">1,000 mg/L"], [5, 7, 9, 1000], [1, 0, 0, 0], [0, 0, 0, 1]),
    ],
)
def test_limits_give_a_number_and_a_flag(read_column, cells, numbers, below, above):
    reading = read_column(cells)
    frame = reading.frame.drop("label")
    assert frame.to_dict(as_series=False) == {"x": numbers, "x_below_limit": below, "x_above_limit": above}
    assert [read_new(reading, [cell]).frame.row(0) for cell in cells] == frame.rows()
    assert read_like(frame, reading.format, needed=frame.columns).frame.equals(frame)


def test_a_limit_is_no_sentinel(read_column):
    assert read_column([*range(50), ">999", ">999"]).frame["x"][-1] == 999


def test_a_flag_never_takes_the_name_of_a_column(read):
    frame = read("x,x_below_limit\n<0.8,a\n1.5,b\n").frame
    assert frame.row(0, named=True) == {"x": 0.8, "x_below_limit_2": True, "x_below_limit": "a"}


def test_a_bad_row_keeps_flags_and_notes_in_place(read):
    reading = read("k,x\na,1.5\nb,2.5,extra\nc,<0.8\nd,3.5\ne,4.5\n")
    assert reading.frame["x_below_limit"].to_list() == [False, False, True, False, False]
    assert "'<0.8'" in reading.notes[2]


def test_a_target_gets_no_flag_and_its_classes_stay(read_column):
    amounts = read_column(["1.5", "<0.8", "2.5"], target="x")
    assert amounts.frame.drop("label").to_dict(as_series=False) == {"x": [1.5, 0.8, 2.5]}
    assert read_column(["1", "2", ">2"], target="x").frame["x"].to_list() == ["1", "2", ">2"]
