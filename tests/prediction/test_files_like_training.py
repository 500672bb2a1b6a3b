"""A new file is read as the training file was, and in one way on every engine."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright import steps
from tests.ways_in import command

ENGINES = ("local", "streaming")
pytestmark = [pytest.mark.usefixtures("small_parts"), pytest.mark.filterwarnings("ignore:.*train.csv")]


def prepared(tmp_path, text, *own_steps, encoding="utf-8", **read):
    (path := tmp_path / "train.csv").write_text(text, encoding=encoding)
    tw.prepare(path, recipe=tw.Recipe(own_steps), test_share=0, read=read).save(tmp_path / "prepared")


def applied(tmp_path, text, engine, *options, encoding="utf-8"):
    (path := tmp_path / "new.csv").write_text(text, encoding=encoding)
    out = tmp_path / f"{engine}.parquet"
    arguments = ("--out", out, "--engine", engine, "--overwrite", *options)
    assert command("apply", tmp_path / "prepared", path, *arguments) == 0
    return pl.read_parquet(out)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("encoding", "town"), [("cp1254", "Muş"), ("cp1250", "Łódź"), ("koi8-r", "Омск"), ("utf-16-le", "Muş")]
)
def test_the_encoding_is_remembered_and_unicode_still_reads(tmp_path, engine, encoding, town):
    text = "town,n\n" + f"{town},1\nYork,2\n" * 20
    (path := tmp_path / "train.csv").write_text(text, encoding=encoding)
    tw.prepare(path, recipe=tw.Recipe(), test_share=0, read={"encoding": encoding}).save(
        tmp_path / "prepared"
    )
    new = "town,n\n" + "York,2\n" * 200 + f"{town},1\n"
    for written_in in (encoding, "utf-8", "utf-8-sig", "utf-16"):
        assert applied(tmp_path, new, engine, encoding=written_in)["town"][-1] == town


def test_a_guessed_encoding_is_remembered_and_a_given_one_outranks_it(tmp_path):
    towns = ["Eskişehir şehri", "Muş", "Diyarbakır", "İstanbul Boğazı", "Şanlıurfa", "Ağrı Dağı"]
    prepared(tmp_path, "town,n\n" + "".join(f"{town},1\n" for town in towns) * 20, encoding="cp1254")
    assert applied(tmp_path, "town,n\nMuş,1\n", "local", encoding="cp1254")["town"][0] == "Muş"
    assert (
        applied(tmp_path, "town,n\nMuþ,1\n", "local", "--encoding=cp1252", encoding="cp1252")[0, 0] == "Muþ"
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_the_separator_and_header_row_are_remembered_for_files_that_fit_them(tmp_path, engine):
    text = "x~y\na~b\n" + "1~2\n3~4\n" * 20
    prepared(tmp_path, text, separator="~", header_row=2)
    assert applied(tmp_path, text, engine).rows() == [(1, 2), (3, 4)] * 20
    assert applied(tmp_path, "a,b\n1,2\n", engine).rows() == [(1, 2)]


def test_a_given_date_order_and_decimal_mark_hold_where_training_never_needed_them(tmp_path):
    prepared(tmp_path, "day,x\n" + "2024-01-31,900\n2024-06-02,1700\n" * 9, date_order="mdy", decimal=",")
    assert applied(tmp_path, "day,x\n03/04/2024,1.234\n", "local").row(0) == (date(2024, 3, 4), 1234)


def days(form, first=date(2024, 3, 1), count=20):
    own = [first + timedelta(days=day) for day in range(count) for _ in range(10)]
    return own, "day,n\n" + "".join(f"{day:{form}},1\n" for day in own)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("trained", "new"),
    [("%d/%m/%Y", "%m/%d/%Y"), ("%m/%d/%Y", "%d/%m/%Y 00:00"), ("%Y-%m-%d", "%m/%d/%Y"), ("%d/%m/%Y",) * 2],
)
def test_the_order_of_dates_is_settled_once_for_a_file(tmp_path, capsys, engine, trained, new):
    prepared(tmp_path, days(trained, count=90)[1])
    expected, text = days(new)
    assert applied(tmp_path, text, engine)["day"].to_list() == expected
    is_other_order = trained[:2] not in (new[:2], "%Y")
    assert " ".join(capsys.readouterr().err.split()).count("though training had") == is_other_order


@pytest.mark.parametrize("engine", ENGINES)
def test_the_decimal_mark_is_settled_once_for_a_file(tmp_path, engine):
    prepared(tmp_path, "x;n\n" + "1.5;1\n2.25;2\n" * 20)
    found = applied(tmp_path, "x;n\n" + "1,250;1\n" * 200 + "2,5;2\n" * 3, engine)
    assert found["x"].to_list() == [1.25] * 200 + [2.5] * 3


@pytest.mark.parametrize("engine", ENGINES)
def test_dates_that_no_part_settles_are_refused(tmp_path, capsys, engine):
    prepared(tmp_path, days("%Y-%m-%d")[1])
    (path := tmp_path / "new.csv").write_text(days("%m/%d/%Y", count=12)[1])
    assert command("apply", tmp_path / "prepared", path, "--out", tmp_path / "o.csv", "--engine", engine) == 1
    assert "--date-order" in capsys.readouterr().err


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("ragged", ["a,9001,5,7", "a,9001"])
@pytest.mark.parametrize(
    ("step", "column"),
    [
        (steps.Aggregate(["amount"], by="shop", method="sum"), "amount"),
        (steps.Lag(["amount"], by="shop", order_by="day"), "amount_lag_1"),
        (steps.Rolling(["amount"], by="shop", order_by="day", rows=3, method="sum"), "amount_sum_3"),
    ],
)
def test_a_ragged_row_reaches_no_other_row(tmp_path, engine, ragged, step, column):
    lines = [f"{shop},{day % 3 + 1},{day}" for shop in "abc" for day in range(0, 40, 2)]
    text = "\n".join(["shop,amount,day", *lines[:3], ragged, *lines[3:], ""])
    prepared(tmp_path, text, step)
    found, expected = (
        applied(tmp_path, text, engine),
        pl.read_parquet(tmp_path / "prepared" / "train.parquet"),
    )
    np.testing.assert_array_equal(*(rows[column].drop_nulls().sort() for rows in (found, expected)))
