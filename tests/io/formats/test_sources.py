import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import tarfile
import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlwt

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.io.frames import as_polars, like_input
from tabwright.io.options import ReadOptions
from tabwright.io.read.table import read_table

NAMES = ["code", "size", "day", "ok"]
ROWS = [("007", 1e-12, date(2024, 1, 31), True), ("x", 0.123456789012345, date(2024, 2, 1), False)]
ROWS += [("y", 1.234, date(2024, 2, 2), None)]
FRAME = pl.DataFrame(ROWS, schema=NAMES, orient="row")
CSV = FRAME.write_csv().encode()


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(content):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("t.csv")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def old_workbook(file):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for r, row in enumerate([NAMES, *ROWS]):
        for c, cell in enumerate(row):
            sheet.write(r, c, cell, xlwt.easyxf(num_format_str="yyyy-mm-dd" if c == 2 else "General"))
    book.save(file)


RECORDS = json.loads(FRAME.write_json())
FORMATS = {
    "t.csv.gz": lambda: gzip.compress(CSV),
    "t.csv.bz2": lambda: bz2.compress(CSV),
    "t.csv.xz": lambda: lzma.compress(CSV),
    "t.csv.zst": lambda: written(lambda file: FRAME.write_csv(file, compression="zstd")),
    "t.zip": lambda: zipped({"t.csv": CSV, "__MACOSX/._t.csv": "x", "README.txt": "Hello"}),
    "t.tar.gz": lambda: tarred(CSV),
    "csv named.xls": lambda: CSV,
    "t.parquet": lambda: written(FRAME.write_parquet),
    "t.parquet.gz": lambda: gzip.compress(written(FRAME.write_parquet)),
    "t.arrow": lambda: written(FRAME.write_ipc),
    "t.arrows": lambda: written(FRAME.write_ipc_stream),
    "t.json": lambda: json.dumps(RECORDS, indent=2),
    "lines.json": lambda: "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]",
    "wrapped.json": lambda: json.dumps({"count": 3, "result": {"items": RECORDS}}),
    "columns.json": lambda: pd.DataFrame(RECORDS, dtype=object).to_json(double_precision=15),
    "split.json": lambda: json.dumps({"columns": NAMES, "data": [list(r.values()) for r in RECORDS]}),
    "t.jsonl.gz": lambda: gzip.compress(FRAME.write_ndjson().encode("utf-16")),
    "t.jsonl": lambda: "# exported\n" + FRAME.write_ndjson().replace("}\n", "},\n"),
    "t.xlsx": lambda: written(workbook(data=[NAMES, *ROWS]).save),
    "t.xlsx.zip": lambda: zipped({"t.xlsx": written(workbook(data=[NAMES, *ROWS]).save)}),
    "t.xls": lambda: written(old_workbook),
    "t.ods": lambda: written(
        lambda f: pd.DataFrame(ROWS, columns=NAMES).to_excel(f, engine="odf", index=False)
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_table(read, name):
    frame = read(FORMATS[name](), name).frame
    assert (frame.columns, frame.rows()) == (NAMES, ROWS)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip", "t.parquet", "t.arrow", "t.json", "t.xlsx", "t.xls"])
def test_a_file_cut_short_is_refused(read, name):
    content = FORMATS[name]()
    with pytest.raises(TabwrightError, match=name):
        read(content[: len(content) // 2], name)


def test_the_file_that_was_named(saved):
    saved("a\n1\n", "sales1.csv")
    assert read_table(saved("a\n2\n", "sales[1].csv")).frame["a"].to_list() == [2]
    with pytest.raises(TabwrightError, match=r"Did you mean 'sales1.csv'"):
        read_table(saved("", "other").with_name("sale1.csv"))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV))))
    assert read_table("-").frame.rows() == ROWS


def test_a_folder_is_typed_as_one_table(saved):
    saved("code,n\n1,1\n2,2\n", "parts/year=2023/a.csv")
    saved("", "parts/_SUCCESS")
    folder = saved("N;Code\n2,5;007\n3;8\n4;9;x\n", "parts/year=2024/b.csv").parents[1]
    reading = read_table(folder)
    assert reading.frame.rows()[:3] == [("1", 1, 2023), ("2", 2, 2023), ("007", 2.5, 2024)]
    assert reading.notes[4].startswith("line 4 of year=2024/b.csv")
    saved("code,m\n1,1\n", "parts/c.csv")
    with pytest.raises(TabwrightError, match=r"not alike.*c.csv.*'m'"):
        read_table(folder)


def test_one_file_of_an_archive(read):
    archive = zipped({"a.csv": "x\n1\n", "b.csv": "y\n2\n"})
    with pytest.raises(TabwrightError, match="--table"):
        read(archive, "t.zip")
    assert read(archive, "t.zip", table="b.csv").frame.to_dicts() == [{"y": 2}]


def test_nested_json_and_broken_lines(read):
    lines = ['{"a": {"b": 1}, "tags": ["x"]}', '{"a": {"b": 2', '{"a": null, "n": 123456789012345678901}']
    reading = read("\n".join(lines), "t.jsonl")
    assert reading.frame.columns == ["a.b", "tags", "n"]
    assert reading.frame.rows() == [
        (1, '["x"]', None),
        (None, None, None),
        (None, None, "123456789012345678901"),
    ]
    assert reading.bad_rows.to_list() == [False, True, False] and "line 2" in reading.notes[1]


def test_sheets(read):
    notes = [["About this file"], *([f"Remark {n}"] for n in range(30))]
    content = written(
        workbook(Notes=notes, Data=[["Title"], [], NAMES, *ROWS], Codes=[["k", "v"], ["a", 1]]).save
    )
    reading = read(content, "t.xlsx")
    assert reading.frame.rows() == ROWS and "'Notes', 'Codes'" in str(reading.findings)
    for sheet in ("codes", 3, "3"):
        assert read(content, "t.xlsx", sheet=sheet).frame.rows() == [("a", 1)]
    with pytest.raises(TabwrightError, match="Did you mean 'Data'"):
        read(content, "t.xlsx", sheet="Dat")


def test_cells_read_as_the_sheet_shows_them(read):
    moment = datetime(2024, 1, 31, 9, 5)
    book = workbook(
        s=[["team", "rate", "code", "at", "t"], ["a", 0.07, 501, moment, time(9)], [None, 1, 10001]]
    )
    book["s"].merge_cells("A2:A3")
    for row in (2, 3):
        book["s"].cell(row, 2).number_format, book["s"].cell(row, 3).number_format = "0.0%", "00000"
    rows = read(written(book.save), "t.xlsx").frame.rows()
    assert rows == [("a", 7, "00501", moment, time(9)), ("a", 100, "10001", None, None)]


def test_late_text_on_a_sheet_is_seen(read):
    book = workbook(s=[["k", "x"], *[["a", 7]] * 1500, ["a", "x9"]])
    assert "x9" in read(written(book.save), "t.xlsx").notes[-1]


def test_formulas_with_no_result_are_not_read_as_gaps(read):
    with pytest.raises(TabwrightError, match="cell B2"):
        read(written(workbook(s=[["a", "b"], [1, "=A2*2"]]).save), "t.xlsx")
    book = workbook(s=[["a", "b"], ["x", 1], ["y", 2], ["Total", "=SUM(B2:B3)"]])
    assert read(written(book.save), "t.xlsx").frame.rows() == [("x", 1), ("y", 2)]


def test_frames_are_tidied_like_files():
    frame = pl.DataFrame(
        {
            "^a$": ["$1", " 2.5", "n/a"],
            "f": [1.5, float("nan"), float("inf")],
            "c": pl.Series(["x ", "x", "?"], dtype=pl.Categorical),
            "u": pl.Series([2**64 - 1, 1, 2], dtype=pl.UInt64),
            "d": [Decimal("1.234"), Decimal("2.500"), None],
        }
    )
    expected = [
        (1, 1.5, "x", str(2**64 - 1), 1.234),
        (2.5, None, "x", "1", 2.5),
        (None, None, "?", "2", None),
    ]
    for table in (frame, frame.lazy(), frame.to_arrow(), frame.to_pandas()):
        assert read_table(table).frame.rows() == expected
    with pytest.raises(UsageError, match="not set"):
        read_table(set())


def test_pandas_there_and_back():
    original = pd.DataFrame(
        {
            "n": pd.array([2**60 + 1, None], dtype="Int64"),
            "b": pd.array([True, None], dtype="boolean"),
            "s": [" a", None],
            "c": pd.Categorical([None, "k"]),
            "mixed": [1, "x"],
            "t": pd.to_datetime(["2024-01-31 09:00", None]).tz_localize("UTC"),
            7: [0.5, float("nan")],
        }
    ).set_axis(["p", "q"])
    frame = as_polars(original)
    first = (2**60 + 1, True, " a", None, "1", datetime(2024, 1, 31, 9, tzinfo=UTC), 0.5)
    assert frame.rows() == [first, (None, None, None, "k", "x", None, None)]
    back = like_input(frame, original)
    assert list(back.index) == ["p", "q"] and as_polars(back).rows() == frame.rows()
    assert list(like_input(frame.head(1), original).index) == [0]
    assert isinstance(like_input(frame, pa.table({"a": [1]})), pa.Table)
    assert isinstance(like_input(frame, frame.lazy()), pl.LazyFrame)


def test_pandas_needs_no_pyarrow_and_frames_need_no_heavy_imports():
    script = """
import sys
sys.modules["pyarrow"] = None
from tabwright.io.frames import as_polars, like_input
assert not {"pandas", "chardet", "sqlalchemy", "python_calamine"} & set(sys.modules)
import pandas as pd
table = pd.DataFrame({"s": ["a", None], "c": pd.Categorical(["k", "k"]), "d": pd.to_datetime(["2024", None])})
print(like_input(as_polars(table), table).astype(object).fillna("gap").astype(str).values.tolist())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "[['a', 'k', '2024-01-01 00:00:00'], ['gap', 'k', 'gap']]", result.stderr


def test_a_sheet_option_on_text_is_refused(saved):
    with pytest.raises(TabwrightError, match="--sheet"):
        read_table(saved(CSV), ReadOptions(sheet="a"))


def test_a_query_on_a_file_is_refused_and_not_ignored(read):
    with pytest.raises(TabwrightError, match=r"table\.csv is not a database.*--query"):
        read(CSV, query="SELECT * FROM t WHERE ok")


@pytest.mark.parametrize("source", ["", pd.Series([1, 2])], ids=["empty path", "lone column"])
def test_what_is_no_source_is_refused(source):
    with pytest.raises(UsageError):
        read_table(source)


@pytest.mark.parametrize("options", [{}, {"decimal": ","}, {"types": {"x": "number"}}], ids=str)
def test_a_number_on_a_sheet_keeps_its_point_beside_decimal_commas(read, options):
    book = workbook(s=[["k", "x", "y"], ["a", 1.234, 2.125], ["b", "2,5", -3.375], ["c", "3,25", 4.625]])
    frame = read(written(book.save), "t.xlsx", **options).frame
    assert frame.select("x", "y").rows() == [(1.234, 2.125), (2.5, -3.375), (3.25, 4.625)]


def test_a_workbook_that_counts_days_from_1904(read):
    book = workbook(s=[NAMES, *ROWS])
    book.epoch = datetime(1904, 1, 1)
    assert read(written(book.save), "t.xlsx").frame.rows() == ROWS


def test_a_lone_json_line_is_one_row(read):
    frame = read('{"id": 1, "items": [{"n": 1}, {"n": 2}]}\n', "t.jsonl").frame
    assert frame.to_dicts() == [{"id": 1, "items": '[{"n": 1}, {"n": 2}]'}]


def test_json_with_the_schema_of_pandas(read):
    content = pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}).to_json(orient="table", index=False)
    assert read(content, "t.json").frame.rows() == [(1, "x"), (2, "y")]


def test_the_index_that_pandas_saves_in_parquet_is_no_feature(read):
    content = pd.DataFrame({"a": [1, 1, 2, 2]}, index=[40, 7, 93, 12]).to_parquet()
    assert [column.name for column in read(content, "t.parquet").schema if column.role == "feature"] == ["a"]


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (["a", None, "b"], ["a", None, "b"]),
        (["a", np.nan, pd.NA, pd.NaT], ["a", None, None, None]),
        ([np.str_("a"), "b"], ["a", "b"]),
        ([np.nan, None], [None, None]),
        (["a"] * 200 + [1.5], ["a"] * 200 + ["1.5"]),
        (["a", 1, True], ["a", "1", "true"]),
        ([np.int64(1), np.float64(2.5), None], [1, 2.5, None]),
        ([date(2024, 1, 31), np.nan], [date(2024, 1, 31), None]),
    ],
)
def test_pandas_columns_of_objects(items, expected):
    table = pd.DataFrame({"x": pd.Series(items, dtype=object)})
    assert as_polars(table)["x"].to_list() == expected
    assert all(kept is item for kept, item in zip(table["x"], items, strict=True))


@pytest.mark.parametrize(
    ("text", "bad_lines"),
    [
        ('["x"][1][]', [1]),
        ('["a", "b"]\n[1, 2]\n[3]\n[4, 5]\n', [3]),
        ('{"a": 1}\n[]\n{}\nnull\n{"a": 2}\n', [2, 4]),
    ],
)
def test_bad_json_documents_are_named_by_their_lines(read, text, bad_lines):
    reading = read(text, "table.json")
    assert [note.split()[:2] for note in reading.notes.drop_nulls()] == [["line", str(n)] for n in bad_lines]
