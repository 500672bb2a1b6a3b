import gzip
import struct
import sys
from datetime import date, datetime, time

import pandas as pd
import pyreadstat
import pytest

import tabwright as tw
from tabwright.core.errors import TabwrightError
from tabwright.io.new_rows.table import read_like
from tabwright.io.options import ReadOptions
from tabwright.io.read.table import read_table

AGREEMENT = {1: "Disagree", 2: "Neither", 3: "Agree"}


@pytest.fixture
def written(tmp_path):
    def written(kind, columns, name="t", **about):
        write = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}[
            kind
        ]
        write(pd.DataFrame(columns), path := tmp_path / f"{name}.{kind}", **about)
        return path

    return written


def sas7bdat(columns):
    """The least that makes a file: a header, a page that describes the columns, and a page of numbers."""
    names, formats = zip(*columns, strict=True)
    rows, width = list(zip(*columns.values(), strict=True)), len(columns)
    text = b"".join(word.encode().ljust(8) for word in (*names, *formats))

    def listing(signature, body):
        return struct.pack("<IH6x", signature, len(body) + 8) + body + bytes(8)

    parts = [
        struct.pack("<I16xII32xI416x", 0xF7F7F7F7, 8 * width, len(rows), len(rows)),
        struct.pack("<II4x", 0xF6F6F6F6, width),
        listing(0xFFFFFFFD, text),
        listing(
            0xFFFFFFFF,
            b"".join(struct.pack("<3H2x", 0, 8 + 8 * n, len(name)) for n, name in enumerate(names)),
        ),
        listing(0xFFFFFFFC, b"".join(struct.pack("<II2xBx", 8 * n, 8, 1) for n in range(width))),
        *(
            struct.pack("<I30x3H12x", 0xFFFFFBFE, 0, 8 + 8 * (width + n), len(f))
            for n, f in enumerate(formats)
        ),
    ]
    page, at = struct.pack("<16x3H2x", 0, len(parts), len(parts)), 512
    for part in parts:
        page, at = page + struct.pack("<II4x", at, len(part)), at + len(part)
    header = bytes.fromhex("00" * 12 + "c2ea8160b31411cfbd92080009c7318c181f1011") + b'"\0\0"\0\x011'
    header = (
        (header.ljust(70, b"\0") + b"\x14").ljust(196, b"\0")
        + struct.pack("<3I8x", 1024, 2048, 2)
        + b"9.0401M6"
    )
    cells = struct.pack("<16x3H2x", 0x100, len(rows), 0) + b"".join(
        struct.pack(f"<{width}d", *row) for row in rows
    )
    pages = (page.ljust(512, b"\0") + b"".join(parts), cells)
    return header.ljust(1024, b"\0") + b"".join(each.ljust(2048, b"\0") for each in pages)


def test_a_sas_file(read):
    content = sas7bdat(
        {("n", ""): [1.5, float("nan")], ("day", "MMDDYY"): [21_919, 0], ("at", "DATETIME"): [60, 0]}
    )
    assert read(content, "t.sas7bdat").frame.rows() == [
        (1.5, date(2020, 1, 5), datetime(1960, 1, 1, 0, 1)),
        (None, date(1960, 1, 1), datetime(1960, 1, 1)),
    ]


@pytest.mark.parametrize("kind", ["sav", "dta", "xpt"])
def test_each_type_of_value(written, saved, kind):
    rows = [
        ("Łódź", 1.234, 3, date(2024, 1, 31), datetime(2024, 1, 31, 9, 5), time(9, 5)),
        ("007", *[None] * 5),
    ]
    path = written(kind, pd.DataFrame(rows, columns=["city", "x", "n", "day", "at", "t"]))
    assert read_table(path).frame.rows() == rows
    assert read_table(saved(gzip.compress(path.read_bytes()), "unnamed")).frame.rows() == rows


@pytest.mark.parametrize(
    ("kind", "shown_as", "number", "expected"),
    [
        ("dta", "%tdDD/NN/CCYY", 21_919, date(2020, 1, 5)),
        ("dta", "%tm", 722, date(2020, 3, 1)),
        ("dta", "%tq", -1, date(1959, 10, 1)),
        ("dta", "%tw", 3121, date(2020, 1, 8)),
        ("sav", "TIME10", 147_720, 147_720),
        ("sav", "MOYR8", 13_797_216_000, date(2020, 1, 1)),
        ("xpt", "YYMMDD10", 21_919, date(2020, 1, 5)),
    ],
)
def test_formats_of_dates(written, kind, shown_as, number, expected):
    path = written(kind, {"x": [float(number)]}, variable_format={"x": shown_as})
    assert read_table(path).frame["x"].to_list() == [expected]


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_labels_are_the_values_where_nearly_all_have_one(written, kind):
    labels = {"q": AGREEMENT, "age": {89: "89 or older"}, "job": {1: "Cook", 8: "Other", 9: "Other"}}
    columns = {"q": [3, 1, 2], "age": [20, 89, 41], "job": [1, 8, 9]}
    path = written(kind, columns, variable_value_labels=labels)
    reading = read_table(path)
    assert reading.frame.rows() == [
        ("Agree", 20, "Cook"),
        ("Disagree", 89, "Other (8)"),
        ("Neither", 41, "Other (9)"),
    ]
    assert [each.columns for each in reading.findings if each.kind == "value_labels"] == [("age",)]
    told = read_table(path, ReadOptions(types={"q": "number", "age": "category"}))
    assert told.frame.row(1)[:2] == (1, "89 or older")
    new = written(kind, {"q": [7, 3], "age": [89, 89]}, "new", variable_value_labels=labels)
    assert read_like(new, reading.format, needed=[]).frame.rows() == [("7", 89), ("Agree", 89)]


def test_the_declared_missing_codes_and_order_of_spss(written):
    path = written(
        "sav",
        {"q": [3, 9, 1, 2], "pay": [-8, 12.5, -1, 0], "city": ["XX", "Leeds", "York", "York"]},
        variable_value_labels={"q": AGREEMENT | {9: "Refused"}},
        missing_ranges={"q": [9], "pay": [{"lo": -9, "hi": -1}], "city": ["XX"]},
        variable_measure={"q": "ordinal"},
        compress=True,
    )
    reading = read_table(path)
    assert reading.frame.rows() == [
        ("Agree", None, None),
        (None, 12.5, "Leeds"),
        ("Disagree", None, "York"),
        ("Neither", 0, "York"),
    ]
    assert reading.schema["q"].order == tuple(AGREEMENT.values())
    assert "4 cells of 'q', 'pay', 'city'" in str(reading.findings)


def test_the_lettered_missing_codes_of_stata(written):
    about = {
        "missing_user_values": {"q": ["a"]},
        "variable_value_labels": {"q": AGREEMENT | {"a": "Refused"}},
    }
    assert read_table(written("dta", {"q": [1, "a", 3]}, **about)).frame["q"].to_list() == [
        "Disagree",
        None,
        "Agree",
    ]


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_files_from_pandas(tmp_path, version):
    table = pd.DataFrame({"size": pd.Categorical(["small", None, "très grand"]), "n": [1, 2, 3]})
    table.to_stata(tmp_path / "t.dta", version=version, write_index=False)
    assert read_table(tmp_path / "t.dta").frame.rows() == [("small", 1), (None, 2), ("très grand", 3)]


def test_a_labelled_target_is_predicted_by_its_labels(written):
    columns = {
        "x": [n % 20 + 0.5 for n in range(120)],
        "y": [1 + 2 * (n % 20 + n % 7 > 12) for n in range(120)],
    }
    path = written("sav", columns, variable_value_labels={"y": AGREEMENT})
    predicted = tw.train(path, target="y", model="linear", candidates=2).predict(path)["prediction"]
    assert (predicted[0], predicted[19]) == ("Disagree", "Agree")


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_a_file_cut_short_is_refused(written, read, kind):
    content = written(kind, {"x": range(500)}).read_bytes()
    with pytest.raises(TabwrightError, match=rf"cut\.{kind} is damaged"):
        read(content[: len(content) // 2], f"cut.{kind}")


def test_the_extra_is_named(written, monkeypatch):
    path = written("sav", {"x": [1]})
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(TabwrightError, match=r"SPSS.*tabwright\[stats\]"):
        read_table(path)


def test_a_file_that_crashes_the_library_is_refused(written, read):
    content = written("sav", {"q": [1]}, variable_value_labels={"q": AGREEMENT}).read_bytes()
    labelled, absent = (struct.pack("<3I", 4, 1, column) for column in (1, 14_593))
    with pytest.raises(TabwrightError, match="damaged"):
        read(content.replace(labelled, absent), "t.sav")


def test_text_in_another_encoding_than_the_file_declares(written, read):
    content = written("sav", {"city": ["Koln"]}).read_bytes().replace(b"Koln", "Köln".encode("cp1252"))
    with pytest.raises(TabwrightError, match="--encoding"):
        read(content, "t.sav")
    assert read(content, "t.sav", encoding="cp1252").frame["city"][0] == "Köln"
