from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest

import tabwright as tw
from tabwright.io.new_rows.record import RecordReader
from tabwright.io.new_rows.table import read_like
from tabwright.io.read.table import read_table

WINTER, SUMMER = datetime(2025, 1, 15, 19, tzinfo=UTC), datetime(2025, 7, 15, 19, tzinfo=UTC)


def times(zone, days=365, start=datetime(2024, 1, 1, tzinfo=UTC)):
    zone = ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(hours=zone))
    return [(start + timedelta(hours=hour)).astimezone(zone) for hour in range(0, days * 24, 7)]


def as_text(moments):
    return pl.DataFrame({"at": [each.isoformat() for each in moments]})


def as_frame(moments):
    return pd.DataFrame({"at": moments})


def local(values, format):
    """The clock that the steps see, with what reading found."""
    reading = read_like(pl.DataFrame({"at": values}), format, needed=["at"])
    clocks = [at.replace(tzinfo=None) + timedelta(hours=sum(rest)) for at, *rest in reading.frame.rows()]
    return clocks, [finding.kind for finding in reading.findings if finding.kind == "time_zone"]


def spellings(instant):
    tokyo = instant.astimezone(ZoneInfo("Asia/Tokyo"))
    return [
        instant,
        tokyo,
        instant.astimezone(ZoneInfo("America/New_York")).isoformat(),
        f"{instant:%Y-%m-%dT%H:%MZ}",
        f"{instant:%d/%m/%Y %H:%M} UTC",
        f"{instant:%Y-%m-%d %H:%M:%S} +0000 UTC",
        f"{instant:%Y%m%dT%H%M%SZ}",
        f"{tokyo.isoformat()}[Asia/Tokyo]",
        f"{tokyo:%a %b %d %Y %H:%M:%S} GMT+0900 (Japan Standard Time)",
    ]


@pytest.mark.parametrize("given", [as_text, as_frame])
@pytest.mark.parametrize(
    "zone",
    ["America/New_York", "Europe/London", "Australia/Adelaide", "Africa/Cairo", "Asia/Tokyo", "UTC", 5.5, -5],
)
def test_new_rows_are_put_in_the_training_zone(given, zone):
    trained = times(zone)
    format = read_table(given(trained)).format
    for instant in (WINTER, SUMMER):
        clock = instant.astimezone(trained[0].tzinfo).replace(tzinfo=None)
        rows = set()
        for value in [*spellings(instant), clock, str(clock)]:
            assert local([value], format)[0] == [clock]
            rows.add(tuple(RecordReader(format, ["at"]).read({"at": value}).items()))
        assert len(rows) == 1


@pytest.mark.parametrize(
    ("given", "zone", "hour"),
    [(as_frame, "Europe/London", 20), (as_frame, "America/Bogota", 14), (as_text, "America/New_York", 15)],
)
def test_training_in_winter_and_new_rows_in_summer(given, zone, hour):
    assert local([SUMMER], read_table(given(times(zone, 40))).format) == ([datetime(2025, 7, 15, hour)], [])


def test_rows_that_contradict_a_zone_told_from_one_season_are_pointed_out():
    format = read_table(as_text(times("America/Bogota", 40))).format
    assert local(["2025-07-15T14:00-05:00"], format)[1] == ["time_zone"]


def test_tables_that_were_read_before_keep_their_zone():
    format = read_table(tw.read(as_text(times("America/New_York")))).format
    new = tw.read(as_text([SUMMER.astimezone(ZoneInfo("Asia/Tokyo"))]))
    assert read_like(new, format, needed=["at"]).frame.rows() == [(SUMMER, -4)]


def test_plain_times_keep_their_clock_when_the_clocks_change():
    clocks = [datetime(2025, 3, 9, 2, 30), datetime(2025, 11, 2, 1, 30)]
    assert local(clocks, read_table(as_text(times("America/New_York"))).format) == (clocks, [])


def test_times_of_several_places_keep_their_own_offsets():
    table = as_text([*times("Asia/Tokyo", 9), *times("Europe/Paris", 9)])
    trained = read_table(table)
    assert read_like(table, trained.format, needed=["at"]).frame.equals(trained.frame)
    assert local(["2025-01-15T09:00-05:00"], trained.format) == ([datetime(2025, 1, 15, 9)], [])
    assert local([WINTER], trained.format) == ([datetime(2025, 1, 15, 19)], ["time_zone"])


def test_a_zone_that_training_lacked_is_pointed_out():
    format = read_table(pl.DataFrame({"at": [datetime(2025, 1, 1, 9), datetime(2025, 2, 1, 9)]})).format
    assert local(["2025-01-15T14:00-05:00"], format) == ([datetime(2025, 1, 15, 14)], ["time_zone"])
    assert local(["2025-01-15T14:00"], format) == ([datetime(2025, 1, 15, 14)], [])


@pytest.mark.parametrize(("given", "days"), [(as_frame, 60), (as_text, 200)])
def test_one_instant_has_one_prediction(given, days, tmp_path):
    moments = times("America/New_York", days)
    table = given(moments)
    hours = [float(each.hour) for each in moments]
    table = table.assign(y=hours) if given is as_frame else table.with_columns(y=pl.Series(hours))
    run = tw.train(table, target="y", model="linear", candidates=2)
    pl.DataFrame({"at": [each.replace(year=2024) for each in (WINTER, SUMMER)]}).write_parquet(
        new := tmp_path / "new.parquet"
    )
    assert list(run.predict(new)["prediction"]) == pytest.approx([14, 15], abs=0.3)
    found = {run.predict(pl.DataFrame({"at": [value]}))["prediction"][0] for value in spellings(SUMMER)}
    assert len(found) == 1
