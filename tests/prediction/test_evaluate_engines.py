import json

import polars as pl
import pytest

import tabwright as tw
from tabwright.core.formatting import as_plain
from tests.ways_in import command, orders

pytestmark = pytest.mark.usefixtures("small_parts")


@pytest.fixture
def labelled(tmp_path):
    """With duplicates that lie in other partitions, and rows that have no label."""
    rows = orders(40, 5)
    rows = pl.concat([rows, rows[:15], rows[20:23]])
    rows = rows.with_columns(rows["y"].clone().scatter([25, 38, 57], None))
    rows.write_parquet(tmp_path / "rows.parquet")
    return tmp_path / "rows.parquet"


def test_streamed_rows_score_as_in_memory(orders_run, labelled, capsys):
    assert command("evaluate", orders_run, labelled, "--engine", "streaming", "--json") == 0
    found, expected = json.loads(capsys.readouterr().out), as_plain(tw.load(orders_run).evaluate(labelled))
    assert found["rows"] == 55 and "Set aside 3 rows with no 'y'." in [
        f["message"] for f in found["findings"]
    ]
    for key, value in expected.items():
        if key in ("test", "baseline"):
            assert found[key] == {name: pytest.approx(score) for name, score in value.items()}
        else:
            assert found[key] == value
