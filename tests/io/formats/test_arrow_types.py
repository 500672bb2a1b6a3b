import io
import os
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tabwright as tw
from tabwright.io.new_rows.record import RecordReader
from tabwright.io.new_rows.table import read_like
from tabwright.io.options import ReadOptions
from tabwright.io.read.partitions import cut
from tabwright.io.read.table import read_table


@pytest.fixture
def ways_in(saved):
    def ways_in(table):
        table.to_feather(feather := io.BytesIO())
        files = [saved(table.to_parquet(), "t.parquet"), saved(feather.getvalue(), "t.feather")]
        piece = cut(files[0], ReadOptions(), None, cells=1000, above=0).readers[0]()
        return [table, pa.table(table), *files, piece]

    return ways_in


@pytest.mark.parametrize("start", ["2020-05-13", "1931-02-03"])
@pytest.mark.parametrize(
    "every", ["Y", "Y-JUN", "Q", "Q-JAN", "M", "2M", "W", "W-THU", "D", "h", "min", "ms"]
)
def test_a_period_is_the_date_on_which_it_starts(ways_in, start, every):
    periods = pd.period_range(start, periods=3, freq=every)
    table = pd.DataFrame({"p": periods.insert(3, pd.NaT)})
    for source in (*ways_in(table), pl.read_parquet(table.to_parquet())):
        reading = read_table(source)
        assert reading.frame["p"].cast(pl.Datetime).to_list() == [*periods.start_time, None]
    assert RecordReader(reading.format, ["p"]).read({"p": periods[1]})["p"] == reading.frame["p"][1]


@pytest.mark.parametrize(
    ("zone", "hours"), [("+05:30", 5.5), ("-03:30", -3.5), ("+05:45", 5.75), ("+02:00", 2)]
)
def test_a_zone_that_is_a_bare_offset(ways_in, capfd, zone, hours):
    table = pd.DataFrame({"at": pd.to_datetime([f"2024-01-31 09:00{zone}", None]), "n": [1, 2]})
    instant = datetime.fromisoformat(f"2024-01-31 09:00{zone}").astimezone(UTC)
    for source in (*ways_in(table), pa.table(table).to_pandas(types_mapper=pd.ArrowDtype)):
        reading = read_table(source)
        assert reading.frame.rows() == [(instant, hours, 1), (None, None, 2)]
        again = read_like(pl.DataFrame({"at": [instant]}), reading.format, needed=["at"])
        assert again.frame.rows() == [(instant, hours)]
    assert not capfd.readouterr().err and "POLARS_IGNORE_TIMEZONE_PARSE_ERROR" not in os.environ


def test_another_extension_is_what_it_stores(read):
    content = pd.DataFrame({"band": pd.interval_range(0, 2)}).to_parquet()
    assert read(content, "t.parquet").frame.to_dict(as_series=False) == {
        "band.left": [0, 1],
        "band.right": [1, 2],
    }


def test_a_pandas_category_with_a_missing_value(ways_in):
    for source in ways_in(pd.DataFrame({"c": pd.Categorical(["a", None, "b"]), "n": [1, 2, 3]})):
        assert read_table(source).frame["c"].to_list() == ["a", None, "b"]


def test_a_polars_category_with_levels_of_its_own_is_read_as_any_other():
    usual = pl.DataFrame({"zone": ["01", "2", "01"]}, schema={"zone": pl.Categorical})
    own = pl.DataFrame({"zone": ["01", "2", "01"]}, schema={"zone": pl.Categorical(pl.Categories("zones"))})
    assert tw.read(own).equals(tw.read(usual))
    assert tw.Recipe([tw.steps.OneHot()]).fit(own).outputs.names == ["zone_01", "zone_2"]
