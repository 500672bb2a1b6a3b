"""How a value that reading changed is reported."""

import warnings

import polars as pl
import pytest

import tabwright as tw
from tabwright.core.findings import TabwrightWarning
from tabwright.engines.partitioned.findings import merged_findings
from tabwright.io.new_rows.table import read_like
from tabwright.io.read.table import read_table

ROWS = "k,size,age\n" + "".join(f"{'ab'[row % 2]},{row % 30},{20 + row % 40}\n" for row in range(100))


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("a,1,30,40", "bad row"),
        ("a,2O,30", "'2O'"),
        ("a,1,999", "'999'"),
        ("a,1 kg,30", "'1 kg'"),
        ("a,<1,30", "'<1'"),
    ],
)
def test_python_warns_of_each_change(saved, row, said):
    with pytest.warns(TabwrightWarning, match=said) as caught:
        tw.read(saved(ROWS + row + "\nb,2,31\n"))
    assert [each.filename for each in caught] == [__file__]


def test_tidying_is_quiet(saved):
    with warnings.catch_warnings(action="error"):
        frame = tw.read(saved('k,price,on\n a ,"$1,200.50",Yes\nb,$ -,no\nb,NA,\n'))
    assert frame.rows() == [("a", 1200.5, True), ("b", 0, False), ("b", None, None)]


def test_like_changes_make_one_finding():
    answers, words = [1, 2, 3, 4, 5] * 4, ["Low Fat"] * 20
    coded = {f"q{each}": [*answers, *[999 if each % 2 else -99] * 2] for each in range(8)}
    spelt = {f"w{each}": [*words, "Regular", "low fat"] for each in range(8)}
    reading = read_table(pl.DataFrame(coded | spelt))
    assert {f.kind: f.columns for f in reading.findings} == {"sentinel": (*coded,), "spelling": (*spelt,)}
    assert len(reading.findings) == 2 and "16 cells" in reading.findings[0].message
    assert "q7: '999' read as missing" in reading.notes[-1]
    assert "w7: 'low fat' read as 'Low Fat'" in reading.notes[-1]


def test_many_like_findings_are_folded():
    columns = {f"c{each}": [*map(str, range(0, 300, 5)), "2O"] for each in range(5)}
    reading = read_table(pl.DataFrame(columns))
    (finding,) = reading.findings
    assert finding.columns == (*columns,) and "'c4'" in finding.message and finding.changed
    assert reading.notes[-1].count("'2O'") == 5


def test_new_rows_note_only_the_columns_in_use_and_parts_add_up():
    cells = [*range(20, 60, 3), 999, 999]
    format = read_table(pl.DataFrame({"a": cells, "b": cells})).format
    both = pl.DataFrame({"a": [999, 30], "b": [999, 30]})
    assert read_like(both, format, needed=["a"]).notes.to_list() == ["a: '999' read as missing", None]
    parts = (pl.DataFrame({"a": [999], "b": [30]}), pl.DataFrame({"a": [30], "b": [999]}))
    (finding,) = merged_findings([(1, read_like(each, format, needed=["a", "b"]).findings) for each in parts])
    assert finding.columns == ("a", "b") and "2 cells" in finding.message
