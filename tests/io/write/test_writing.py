import csv
import gzip
import io
import json
from contextlib import redirect_stdout
from datetime import date, datetime, time

import openpyxl
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from tabwright.cli.clean import clean
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.io.read.table import read_table
from tabwright.io.write.table import check_destination, write_partitions, write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "'=quoted", "{=A1}", "http://example.invalid", "-"]
FRAME = pl.DataFrame(
    {
        "=text": FORMULAS,
        "^code$": ["007", "00501", "1", None] * 2,
        "long": [2**62 + 1, -3, 0, None] * 2,
        "float": [0.1 + 0.2, 1e-300, -1.234, None] * 2,
        "day": [date(2024, 1, 31), date(1850, 3, 4), None, None] * 2,
        "at": [datetime(2024, 1, 31, 9, 5, 1, 250_000), datetime(2024, 2, 1), None, None] * 2,
        "clock": [time(9, 5), time(23, 59, 59), None, None] * 2,
        "ok": [True, False, None, True] * 2,
        "words": ['a, "b"\nc', "é\t漢", "x_x000D_y", None] * 2,
    }
)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "arrow", "xlsx", "jsonl", "json"])
def test_every_format_reads_back_unchanged(tmp_path, suffix):
    write_table(FRAME, path := tmp_path / f"out.{suffix}")
    frame = read_table(path).frame
    assert frame.schema == FRAME.schema and frame.rows() == FRAME.rows()


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet", "arrow", "xlsx", "jsonl", "json"])
def test_parts_make_one_file(tmp_path, suffix):
    write_partitions(lambda _: FRAME.iter_slices(3), FRAME.schema, path := tmp_path / f"out.{suffix}")
    assert read_table(path).frame.rows() == FRAME.rows()


def test_parts_go_to_a_stdout_that_takes_only_text():
    frame = pl.DataFrame({"a": [1, 2], "b": ["x", "y"]})
    with redirect_stdout(io.StringIO()) as text:
        write_partitions(lambda _: frame.iter_slices(1), frame.schema, "-")
    assert text.getvalue() == "a,b\n1,x\n2,y\n"


def test_no_text_becomes_a_formula(tmp_path):
    write_table(FRAME, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells[:6] == ["'=text", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "''=quoted"]
    write_table(FRAME, tmp_path / "out.xlsx")
    column = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in column] == [(text, "s") for text in ["=text", *FORMULAS]]


def test_offsets_are_put_back(read, tmp_path):
    times = ["2024-01-31T09:00:00+01:00", "2024-01-31T09:00:00.500-03:30"]
    frame = read("at\n" + "\n".join(times)).frame
    write_table(frame, tmp_path / "out.jsonl.gz")
    lines = gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).splitlines()
    assert [json.loads(line) for line in lines] == [{"at": each} for each in times]
    for name in ("out.csv", "out.xlsx", "out.parquet"):
        write_table(frame, tmp_path / name)
        assert read_table(tmp_path / name).frame.equals(frame)


def test_a_gap_in_a_lone_column_stays_a_row(tmp_path):
    write_table(pl.DataFrame({"a": [1, None, 3]}), tmp_path / "out.csv")
    assert read_table(tmp_path / "out.csv").frame["a"].to_list() == [1, None, 3]


def test_nothing_is_overwritten_or_half_written(saved, tmp_path):
    taken = saved("old", "out.xlsx")
    with pytest.raises(TabwrightError, match="--overwrite"):
        check_destination(taken)
    with pytest.raises(UsageError, match=r"\.parquet"):
        check_destination(tmp_path / "out.doc")
    with pytest.raises(TabwrightError, match="row 2 of 'a'"):
        write_table(pl.DataFrame({"a": ["x", "x" * 40_000]}), taken, overwrite=True)
    assert taken.read_text() == "old" and list(tmp_path.iterdir()) == [taken]


def run_clean(*arguments):
    app = typer.Typer()
    app.command()(clean)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_clean_gives_each_row_and_notes_the_bad_one(saved):
    path = saved("Title\nn;day;code\n1,5;03/04/2024;1\n2;05/06/2024;2;x\n-;07/08/2024;3\n")
    result = run_clean(path, "--out", "-", "--date-order", "dmy", "--type", "code=category", "--missing", "3")
    rows = list(csv.reader(result.stdout.splitlines()))
    assert [row[:3] for row in rows] == [
        ["n", "day", "code"],
        ["1.5", "2024-04-03", "1"],
        ["2.0", "2024-06-05", "2"],
        ["", "2024-08-07", ""],
    ]
    assert [row[3][:6] for row in rows] == ["notes", "", "line 4", ""]
    assert "Title" in result.stderr and "line 4" in result.stderr


def test_clean_to_and_from_a_database(saved, tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db"
    run_clean(saved("a,b\n$1,x\n"), "--out", url, "--table", "first")
    run_clean(url, "--table", "first", "--out", url, "--out-table", "second")
    assert run_clean(url, "--table", "second", "--out", "-").stdout == "a,b\n1,x\n"


def test_a_workbook_is_ready_to_send(tmp_path):
    columns = {
        "key": ([123456789012, 2024], "0"),
        "price": ([1234.5, 19.99], "#,##0.00"),
        "probability": ([2 / 3, 1 / 7], "#,##0.000"),
        "forecast": ([1e6 / 3, 1e6 / 7], "#,##0"),
        "latitude": ([51.50735, 48.85661], "#,##0.00000"),
        "tiny": ([1e-9, 3e-12], "0.00E+00"),
        "why": (["tenure is 2, which raises the chance of leaving", None], "General"),
    }
    frame = pl.DataFrame({name: values for name, (values, _) in columns.items()})
    write_table(frame, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:G3")
    assert [cell.number_format for cell in sheet[2]] == [shown for _, shown in columns.values()]
    assert list(sheet.values)[1:] == frame.rows()
    assert (
        12
        < sheet.column_dimensions["A"].width
        < 20
        < len(frame["why"][0])
        < sheet.column_dimensions["G"].width
    )
