"""Whatever a cell's reader has met before, it reads the next as a table of that cell would be read."""

import numpy as np
import polars as pl
import pytest

from tabwright.io.new_rows.cell import CellReader
from tabwright.io.new_rows.table import read_like
from tabwright.io.options import DEFAULTS
from tabwright.io.read.table import read_table

NUMBERS = ["#", "#.#", "#,###", "#.###", "-#,##", "($#,###.##)", "#.#k", "#M", "##%", "#e#", "#.#kg", "#-#"]
DATES = ["0#/1#/202#", "1#.0#.202#", "202#-0#-2#", "May 2#, 202#", "0#/0#/2#", "202#-01-0# 1#:#5"]
FORMS = [
    (["$1,200.50", "$3k", "$7.25", "-$9,000"], NUMBERS),
    (["1.200,5", "3,25", "-7,5"], NUMBERS[:5]),
    (["2h 30m", "45m", "19h"], ["#h ##m", "##m", "#:##"]),
    (["13/01/2020", "28/12/2029"], DATES),
]


@pytest.mark.parametrize(("trained", "forms"), FORMS)
def test_cells_of_one_shape(trained, forms):
    format, random = read_table(pl.DataFrame({"x": trained * 9}), DEFAULTS).format, np.random.default_rng(0)
    (column,) = format.columns
    reader, read = CellReader(column, format, True), 0
    for form in forms * 4:
        text = "".join(random.choice(list("0125679")) if each == "#" else each for each in form)
        if cell := reader.read(text):
            reading, read = read_like(pl.DataFrame({"x": [text]}), format, needed=["x"]), read + 1
            assert cell == (reading.frame.row(0, named=True), reading.notes[0]), text
    assert column.kind in ("number", "date") and read > len(forms)


def test_a_label_that_looks_like_a_number_does_not_change_the_decimal_mark():
    rows = pl.DataFrame({"installs": ["1,000,000", "500,000", "50"], "version": ["beta", "2.12.100", "1b"]})
    format = read_table(pl.concat([rows] * 9), DEFAULTS).format
    assert read_like(rows[1:2], format, needed=rows.columns).frame["installs"][0] == 500_000
