from datetime import UTC, date, datetime, time

import polars as pl
import pytest

from tabwright.io.new_rows.table import read_like

MORNING, EVENING = datetime(2024, 3, 15, 9, 14, 7), datetime(2024, 3, 15, 21, 14, 7)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("05JAN2020:10:15:00", datetime(2020, 1, 5, 10, 15)),
        ("05JAN20:10:15", datetime(2020, 1, 5, 10, 15)),
        ("5jan2020:10:15:00.250", datetime(2020, 1, 5, 10, 15, 0, 250_000)),
        ("15MAR2024 09:14:07", MORNING),
        ("[15/Mar/2024:09:14:07 +0000]", MORNING.replace(tzinfo=UTC)),
        ("2024-03-15:09:14:07", MORNING),
        ("2024-03-15-09.14.07.000000", MORNING),
        ("15-MAR-24 09.14.07.000000 PM", EVENING),
        ("20240315 09:14:07", MORNING),
        ("15/03/2024 09:14:07 a. m.", MORNING),
        ("15/03/2024, 9:14:07\u202fp.\xa0m.", EVENING),
        ("2024/03/15 9:14:07 p. m. GMT+0", EVENING.replace(tzinfo=UTC)),
        ("15/3/2024 9:14:07 μ.μ.", EVENING),
        ("2024. 3. 15. 오후 9:14:07", EVENING),
        ("2024/3/15 上午9:14:07", MORNING),
        ("15/03/2024 - 21:14:07", EVENING),
        ("Freitag, 15. März 2024 um 21:14:07 Uhr", EVENING),
        ("viernes, 15 de marzo de 2024 a las 9:14:07", MORNING),
        ("mardi 1er octobre 2024", date(2024, 10, 1)),
        ("15.03.2024.", date(2024, 3, 15)),
        ("15.03.2024 г.", date(2024, 3, 15)),
        ("15-mar.-2024", date(2024, 3, 15)),
        ("MAR2024", date(2024, 3, 1)),
        ("2024M03", date(2024, 3, 1)),
        ("2024-Q2", date(2024, 4, 1)),
        ("Q4 2024", date(2024, 10, 1)),
        ("9:14:07 p. m.", time(21, 14, 7)),
        ("12:05 a. m.", time(0, 5)),
        ("오후 9:14", time(21, 14)),
    ],
)
def test_spellings(read_column, cell, expected):
    assert read_column([cell, "NA", cell]).frame["x"].to_list() == [expected, None, expected]


@pytest.mark.parametrize(
    ("cells", "months"),
    [
        (["Jan-19", "Feb-19", "Mar-20"], [(2019, 1), (2019, 2), (2020, 3)]),
        (["Jan-19"], [(2019, 1)]),
        (["Mar-15", "Mar-16", "Mar-17"], [(2015, 3), (2016, 3), (2017, 3)]),
        (["Aug-85", "Jan-01", "Dec-30"], [(1985, 8), (2001, 1), (2030, 12)]),
        (["janv.-19", "févr.-19", "mars-19"], [(2019, 1), (2019, 2), (2019, 3)]),
        (["Nov 19", "Dez 19", "Jan 20"], [(2019, 11), (2019, 12), (2020, 1)]),
        (["Jan '19", "Jan '20"], [(2019, 1), (2020, 1)]),
        (["SEP/21", "Oct-2021"], [(2021, 9), (2021, 10)]),
    ],
)
def test_months_with_short_years(read_column, cells, months):
    reading = read_column(cells)
    expected = [date(year, month, 1) for year, month in months]
    assert reading.frame["x"].to_list() == expected
    for cell, month in zip(cells, expected, strict=True):
        assert read_like(pl.DataFrame({"x": [cell]}), reading.format, needed=["x"]).frame["x"][0] == month


@pytest.mark.parametrize(
    "cells",
    [
        ["Jan 19", "Jan 20", "Feb 11"],
        ["Jan-5", "Jan-19", "Feb-12"],
        ["Mar-01", "Mar-02", "Mar-03"],
        ["Jan-03", "Apr-17", "Jul-30", "Oct-31"],
        ["19-Jan", "20-Feb"],
        ["GEN-41", "GEN-42", "SET-77"],
        ["OCT4", "DEC12"],
        ["01.02.24 - 05.02.24", "11.02.24 - 15.02.24"],
        ["sold 15/03/2024", "sold 16/03/2024"],
    ],
    ids=str,
)
def test_days_with_no_year_and_codes_stay_text(read_column, cells):
    assert read_column(cells).frame["x"].to_list() == cells


def test_a_day_with_no_year_is_no_month_among_full_dates(read_column):
    format = read_column(["Jan 19, 2024", "Mar 5, 2024"]).format
    reading = read_like(pl.DataFrame({"x": ["Jan 19"]}), format, needed=["x"])
    assert reading.frame["x"][0] is None and "Jan 19" in reading.notes[0]


@pytest.mark.parametrize(
    ("cell", "empty"),
    [
        ("15.03.2024", "00.00.0000"),
        ("15.03.24", "00.00.00"),
        ("03/15/2024", "00/00/0000"),
        ("3/15/2024", "1/0/1900"),
        ("15/03/2024", "__/__/____"),
        ("15/03/2024", "  /  /    "),
        ("15.03.2024 00:00", "00.00.0000 00:00"),
        ("2024-03-15T00:00:00", "0000-00-00T00:00:00"),
    ],
)
@pytest.mark.parametrize("count", [1, 3, 400])
def test_empty_dates_are_missing(read_column, cell, empty, count):
    reading = read_column([cell, *[empty] * count, cell])
    assert reading.frame["x"].to_list() == [date(2024, 3, 15), *[None] * count, date(2024, 3, 15)]
    assert not reading.notes.count()
    assert read_like(pl.DataFrame({"x": [empty]}), reading.format, needed=["x"]).notes[0] is None


def test_hours_are_no_time_of_day(read_column):
    assert read_column(["2.50 hrs", "7.25 hrs"]).schema["x"].kind == "number"


def test_midnight_is_no_empty_date(read_column):
    assert read_column(["00.00.00", "18.00.00"]).frame["x"].to_list() == [time(0), time(18)]


@pytest.mark.parametrize(("cell", "empty"), [("20240315", "00000000"), ("20240315", "0"), ("45366", "0")])
def test_zeros_among_dates_that_are_numbers(read, cell, empty):
    frame = read(f"ship_date,n\n{cell},{cell}\n{empty},0\n").frame
    assert frame.rows() == [(date(2024, 3, 15), int(cell)), (None, 0)]
