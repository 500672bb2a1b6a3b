from datetime import UTC, date, datetime, time

import numpy as np
import polars as pl
import pytest

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.io.options import ReadOptions
from tabwright.io.read.table import read_table


def kinds(reading):
    return [finding.kind for finding in reading.findings]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,200", "$30.50", "-$4", "$-5", "$(6.00)", "0"], [1200, 30.5, -4, -5, -6, 0]),
        (["$1,200", "$3,400"], [1200, 3400]),
        (["5%", "12.5 %", "-3%"], [5, 12.5, -3]),
        (["(12.50)", "12.50-", "−3", "+4", "(1,200.00)"], [-12.5, -12.5, -3, 4, -1200]),
        (["1.234,56", "1.234", "7"], [1234.56, 1234, 7]),
        (["1 234,56", "1\xa0234\xa0567", "2\u202f000,5"], [1234.56, 1234567, 2000.5]),
        (["1'234.50", "12’000"], [1234.5, 12000]),
        (["1,23,456", "12,34,567.5"], [123456, 1234567.5]),
        (["10,000+", "1,000,000+", "0", "5+"], [10000, 1000000, 0, 5]),
        (["19M", "1.1k", "201k", "3B", "7"], [19e6, 1100, 201000, 3e9, 7]),
        (["$1.5m", "$2bn", "$3 million"], [1.5e6, 2e9, 3e6]),
        (["12 kg", "7.5kg", "3 KG", "4"], [12, 7.5, 3, 4]),
        (["5 m", "12m"], [5, 12]),
        (["1 year", "10+ years", "3 Years"], [1, 10, 3]),
        (["12,50 €", "1.200,00 EUR", "€ 3", "4,- €"], [12.5, 1200, 3, 4]),
        (["Rs.5", "Rs. 1,200.50"], [5, 1200.5]),
        (["0,123", "4,567"], [0.123, 4.567]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1,5E+03", "2,5e-1"], [1500, 0.25]),
        (["$.5", "-$.25", "$.75", "3."], [0.5, -0.25, 0.75, 3]),
        (["２２", " 7 ", "\t43"], [22, 7, 43]),
        (["1", "NA", "None", "-", "?", "inf", "NaN", "#DIV/0!", "2.5"], [1, *[None] * 7, 2.5]),
        (["9007199254740993", "-9223372036854775807"], [9007199254740993, -9223372036854775807]),
    ],
)
def test_numbers_as_people_write_them(read_column, cells, expected):
    reading = read_column(cells)
    assert reading.frame["x"].to_list() == expected
    assert reading.notes.count() == 0


@pytest.mark.parametrize(
    "cells",
    [
        ["00501", "02134", "10001"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["9007199254740993", "0.5"],
        ["12 kg", "5 lb", "3 kg"],
        ["$5", "€5", "$7"],
        ["5%", "20%", "0.35"],
        ["12A", "14A", "3A"],
        ["1st", "2nd", "3rd"],
        ["1.2.10", "1.3.11", "2.1.12"],
        ["10-20", "20-30", "30-40"],
        ["2011-12", "2012-13", "2013-14"],
        ["192.168.1.1", "10.0.0.1"],
        ["1", "2", "3", "more", "1", "more", "2", "3"],
        ["+441632960123", "+441632960456", "+13125550147"],
        ["NA", "ZA", "DE"],
        ["None", "Mild", "Severe"],
        ["F", "F", "F"],
        ["yes", "no", "unknown"],
        ["AA", "Aa", "aa", "Aa"],
        ["Stone_Brook", "Brookside"],
    ],
)
def test_text_that_only_looks_like_something_else_is_kept(read_column, cells):
    assert read_column(cells).frame["x"].to_list() == cells


def test_mixed_units_are_named(read_column):
    (finding,) = read_column(["12 kg", "5 lb", "3 kg"]).findings
    assert "'kg'" in finding.message and "'lb'" in finding.message


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b\n1.234;2,5\n5.678;3,25\n").frame["a"].to_list() == [1234, 5678]
    assert read("a;b\n1,234;2,5\n5,678;3,25\n").frame["a"].to_list() == [1.234, 5.678]
    assert read("a;b\n1,234;2.5\n5,678;3.25\n").frame["a"].to_list() == [1234, 5678]


@pytest.mark.parametrize(("cells", "as_comma"), [(["1,234", "5,678"], 1.234), (["1.234", "950"], 1234)])
def test_an_unsettled_decimal_mark_asks_for_the_option(read_column, cells, as_comma):
    with pytest.raises(TabwrightError, match=r"line 2.*'x'.*--decimal"):
        read_column(cells, separator=";")
    assert read_column(cells, separator=";", decimal={"x": ","}).frame["x"][0] == as_comma


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_types_come_from_all_rows(read, name):
    row = "a,{}\n" if name == "t.csv" else '{{"k": "a", "x": {}}}\n'
    count = 300_000 if name == "t.csv" else 20_000
    start = ("k,x\n" if name == "t.csv" else "") + row.format(7) * count
    assert read(start + row.format(2.75), name).frame["x"][-2:].to_list() == [7, 2.75]
    reading = read(start + row.format('"x9"'), name)
    assert reading.frame["x"][-2:].to_list() == [7, None]
    assert "x9" in reading.notes[-1]
    assert f"line {count + 1 + (name == 't.csv')}" in reading.findings[-1].message


def test_one_late_leading_zero_or_long_number_is_seen(read_column):
    many = [str(10_000 + row) for row in range(5000)]
    for late in ("00501", "123456789012345678901234567"):
        assert read_column([*many, late, "1"]).frame["x"][-2] == late


def test_codes_among_digits_are_not_lost(read_column):
    cells = [str(536_000 + row // 2) for row in range(500)] + ["C536379", "C536383", "C536391"]
    assert read_column(cells).frame["x"].to_list() == cells


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31", date(2024, 1, 31)),
        ("2024/1/31", date(2024, 1, 31)),
        ("31/01/2024", date(2024, 1, 31)),
        ("1/31/24", date(2024, 1, 31)),
        ("31.01.2024", date(2024, 1, 31)),
        ("January 7, 2018", date(2018, 1, 7)),
        ("Sept. 7th, 2018", date(2018, 9, 7)),
        ("07-Jan-98", date(1998, 1, 7)),
        ("07JAN2018", date(2018, 1, 7)),
        ("7. März 2018", date(2018, 3, 7)),
        ("Sunday, 7 January 2018", date(2018, 1, 7)),
        ("2018年1月7日", date(2018, 1, 7)),
        ("Mar 2018", date(2018, 3, 1)),
        ("2018-03", date(2018, 3, 1)),
        ("1996-07-04 00:00:00.000", date(1996, 7, 4)),
        ("2024-01-31T09:05", datetime(2024, 1, 31, 9, 5)),
        ("1/31/2024 12:05 AM", datetime(2024, 1, 31, 0, 5)),
        ("31/01/2024 1:05:09.25 pm", datetime(2024, 1, 31, 13, 5, 9, 250_000)),
        ("Wed Jan 31 09:05:00 2024", datetime(2024, 1, 31, 9, 5)),
        ("2024-01-31T09:05:00Z", datetime(2024, 1, 31, 9, 5, tzinfo=UTC)),
        ("Wed, 31 Jan 2024 09:05:00 -0530", datetime(2024, 1, 31, 14, 35, tzinfo=UTC)),
        ("18.00.00", time(18)),
        ("9:05", time(9, 5)),
        ("12 pm", time(12)),
        ("23:59:59.5", time(23, 59, 59, 500_000)),
    ],
)
def test_dates_and_times(read_column, cell, expected):
    assert read_column([cell, "NA", cell]).frame["x"].to_list() == [expected, None, expected]


def test_short_years(read, read_column):
    assert read("due,dob\n25/03/45,25/03/45\n").frame.row(0) == (date(2045, 3, 25), date(1945, 3, 25))
    cells = ["24/01/31", "24/02/15", "23/12/01"]
    with pytest.raises(TabwrightError, match="--date-order ymd"):
        read_column(cells)
    assert read_column(cells, date_order="ymd").frame["x"][0] == date(2024, 1, 31)


def test_nanoseconds_survive(read_column):
    assert read_column(["2024-01-31 09:05:00.123456789"]).frame["x"].dt.nanosecond()[0] == 123456789


def test_an_unsettled_date_order_asks_for_the_option(read_column):
    cells = ["03/04/2024", "05/06/2024"]
    with pytest.raises(TabwrightError, match=r"'x'.*03/04/2024.*--date-order"):
        read_column(cells)
    assert read_column(cells, date_order="dmy").frame["x"][0] == date(2024, 4, 3)
    assert read_column(cells, date_order={"x": "mdy"}).frame["x"][0] == date(2024, 3, 4)


def test_one_date_order_per_column(read, read_column):
    assert read_column(["03/04/2024"] * 2000 + ["25/04/2024"]).frame["x"][0] == date(2024, 4, 3)
    with pytest.raises(TabwrightError, match=r"25/04/2024.*line 2.*04/25/2024.*line 3"):
        read_column(["25/04/2024", "04/25/2024"])
    beside = read("a,b\n03/04/2024,04/25/2024\n05/06/2024,05/07/2024\n")
    assert beside.frame["a"][0] == date(2024, 3, 4) and "date_order" in kinds(beside)


def test_offsets_keep_the_local_hour_and_the_order_in_time(read_column):
    frame = read_column(["2024-01-31T09:00+01:00", "2024-01-31T09:00+02:00"]).frame
    assert frame["x"][1] < frame["x"][0]
    assert (frame["x"].dt.hour() + frame["x_utc_offset"]).to_list() == [9, 9]


def test_numbers_are_dates_only_by_name(read):
    frame = read("order_date,ShipDate,candidate,year_to_date\n20240131,45322,45322,45322\n").frame
    assert frame.row(0) == (date(2024, 1, 31), date(2024, 1, 31), 45322, 45322)


def test_booleans_but_not_in_the_target(read):
    reading = read("a,b,c\nYes,TRUE,Yes\n no,false,No\nNA,,yes \nYES,True,Yes\n", target="c")
    assert reading.frame.to_dict(as_series=False) == {
        "a": [True, False, None, True],
        "b": [True, False, None, True],
        "c": ["Yes", "No", "Yes", "Yes"],
    }


def test_missing_words_in_text(read_column):
    cells = ["a", "NULL", "N/A", "#SPILL!", " ?", "", "NA"]
    assert read_column(cells).frame["x"].to_list() == ["a", *[None] * 5, "NA"]
    chosen = read_column(cells, missing=["x=NA"], not_missing=["?"])
    assert chosen.frame["x"].to_list() == ["a", None, None, None, "?", None, None]


def test_na_is_never_a_class_by_accident(read_column):
    assert read_column(["cat", "NA", "None"], target="x").frame["x"].to_list() == ["cat", None, "None"]
    with pytest.raises(TabwrightError, match="--not-missing NA"):
        read_column(["EU", "NA", "APAC"], target="x")
    assert read_column(["EU", "NA"], target="x", not_missing=["NA"]).frame["x"].to_list() == ["EU", "NA"]


def test_rare_spellings_join_the_common_one(read_column):
    cells = ["Low Fat"] * 9 + ["low fat", " Low\xa0Fat", "LOW  FAT", "Low Fat.", "Ｌｏｗ Fat", "LF"]
    assert read_column(cells).frame["x"].to_list() == ["Low Fat"] * 14 + ["LF"]


@pytest.mark.parametrize(
    ("rest", "codes", "found"),
    [
        (range(18, 90), [999, 999], True),
        (range(18, 90), [998, 998, 999, -999], True),
        (range(600, 2000, 7), [-200, -200], True),
        ([1, 2, 3, 4, 5] * 9, [99, 99], True),
        (range(1, 95), [99, 99], False),
        ([19, 29, 49, 99, 199] * 9, [999, 999], False),
        (range(-190, 300, 7), [-200, -200], False),
        (range(18, 90), [5000, 5000], False),
    ],
)
def test_sentinels(read_column, rest, codes, found):
    cells = [*rest, *codes]
    reading = read_column(cells)
    assert reading.frame["x"].to_list() == ([*rest, *[None] * len(codes)] if found else cells)
    assert ("sentinel" in kinds(reading)) == found
    assert reading.markers.width == 0
    assert read_column(cells, keep_sentinels=True).frame["x"].to_list() == cells


def test_a_marker_tells_sentinels_from_gaps(read_column):
    markers = read_column([3, 999, "", 5, 999, 4]).markers
    assert markers.to_dict(as_series=False) == {"x_was_999": [False, True, False, False, True, False]}


def test_identifiers():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "customerID": random.permutation(9000)[:60],
            "instant": range(1, 61),
            "token": [f"{value:x}z" for value in random.integers(10**9, size=60)],
            "price": 100_000 + random.permutation(800_000)[:60],
            "amount_paid": random.permutation(9000)[:60],
            "Year": range(1960, 2020),
            "seen": 1_700_000_000_000 + random.permutation(10**6)[:60],
            "day": pl.date_range(date(2024, 1, 1), date(2024, 2, 29), eager=True),
            "store_id": random.integers(20, size=60),
        }
    )
    for table in (frame, pl.concat([frame, frame])):
        found = [column.name for column in read_table(table).schema if column.role == "identifier"]
        assert found == ["customerID", "instant", "token"]


def test_an_option_sets_any_type(read):
    types = {"a": "category", "b": "number", "c": "date", "d": "boolean", "e": "identifier", "f": "text"}
    reading = read("a,b,c,d,e,f\n1.50,007,20240131,1,5,yes\n2,008,20240201,0,5,no\n", types=types)
    assert reading.frame.row(0) == ("1.50", 7, date(2024, 1, 31), True, "5", "yes")
    assert reading.schema["e"].role == "identifier" and reading.schema["f"].kind == "text"


def test_wrong_options_are_refused(read):
    with pytest.raises(UsageError, match="Did you mean 'number'"):
        ReadOptions(types={"a": "numbr"})
    with pytest.raises(UsageError, match="--encoding"):
        ReadOptions(encoding="zlib")
    with pytest.raises(TabwrightError, match="Did you mean 'age'"):
        read("age,b\n1,x\n", types={"agee": "number"})
    with pytest.raises(TabwrightError, match="no value of 'b' is a date"):
        read("age,b\n1,x\n", types={"b": "date"})
