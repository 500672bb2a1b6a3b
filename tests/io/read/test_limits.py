import gzip
import io
import subprocess
import sys
import zipfile

import openpyxl
import polars as pl
import pytest

from tabwright.core.errors import TabwrightError
from tabwright.io import errors

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 10**6,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from tabwright.core.errors import TabwrightError
from tabwright.io.read.table import read_table
for path in sys.argv[1:]:
    try:
        print("read", read_table(path).frame.shape)
    except TabwrightError as error:
        print(error)
"""


def far_corner():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def repeated_cells():
    cell = (
        '<table:table-cell table:number-columns-repeated="16000" office:value-type="float" office:value="1"/>'
    )
    row = f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>'
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<x><table:table table:name="s">{row}</table:table></x>')
    return buffer.getvalue()


def endless_rows():
    rows = pl.LazyFrame().select(pl.repeat(True, 10**6).alias("a")).collect()
    pl.concat([rows.lazy()] * 70).sink_parquet(buffer := io.BytesIO(), row_group_size=10**7)
    return buffer.getvalue()


@pytest.mark.slow
def test_refusals_come_within_a_cap_on_memory_and_time(saved):
    pytest.importorskip("resource")
    files = {
        "wide.csv": ("a," * 3_000_000 + "\n", "columns"),
        "quoted.csv": ('"a",' * 200_000 + "\n", "columns"),
        "ragged.csv": ("a,b\n" + "1,2\n" * 20_000 + "x," * 90_000, "empty cells"),
        "cell.csv": ("a,b\n1," + "x" * (errors.LONGEST_CELL + 1), "cell is longer"),
        "deep.json": ("[" * 100_000, "nested"),
        "deep.jsonl": ('{"a":' * 40 + "1" + "}" * 40, "nested"),
        "keys.jsonl": ("".join(f'{{"k{n}": 1}}\n' for n in range(20_000)), "empty cells"),
        "bomb.csv.gz": (gzip.compress(b"0" * 10**7) * 100, "unpacks to"),
        "onion.gz": (gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"a\n1\n")))), "packed more"),
        "corner.xlsx": (far_corner(), "empty cells"),
        "repeats.ods": (repeated_cells(), "unpacks to"),
        "rows.parquet": (endless_rows(), "unpacks to"),
    }
    paths = [saved(content, name) for name, (content, _) in files.items()]
    result = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    for line, (name, (_, cause)) in zip(result.stdout.splitlines(), files.items(), strict=True):
        assert name in line and cause in line


def test_the_unpacked_limit_can_be_set(read, monkeypatch):
    content = gzip.compress(b"a,b\n" + b"1,2\n" * 300_000)
    assert read(content, "t.csv.gz").frame.height == 300_000
    monkeypatch.setenv(errors.UNPACKED_VARIABLE, "1")
    with pytest.raises(TabwrightError, match=errors.UNPACKED_VARIABLE):
        read(content, "t.csv.gz")


def test_a_long_cell_within_the_limit_is_read(read):
    text = "word " * 200_000 + "end"
    assert read(f'a,b\n1,"{text}"\n2,x\n').frame["b"][0] == text
