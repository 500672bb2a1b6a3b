import sqlite3
import sys
import traceback
from contextlib import closing
from datetime import UTC, date, datetime

import polars as pl
import pytest

from tabwright.core.errors import TabwrightError
from tabwright.io.options import ReadOptions
from tabwright.io.read.table import read_table
from tabwright.io.write.table import check_destination, write_table
from tests.postgres import PASSWORD, free_port, postgres_url  # noqa: F401

FRAME = pl.DataFrame(
    {
        'odd "name" (%)': ["007", "it's 5%", None],
        "n": [2**62 + 1, None, -1],
        "x": [0.1 + 0.2, None, 1.234],
        "day": [date(2024, 1, 31), None, date(1999, 1, 1)],
        "at": [datetime(2024, 1, 31, 9, 5, tzinfo=UTC), None, None],
    }
)


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{tmp_path}/shop.db"


def test_a_table_reads_back_unchanged(url):
    write_table(FRAME, url, table="My; 5% table")
    reading = read_table(url, ReadOptions(table="My; 5% table"))
    assert reading.frame.schema == FRAME.schema and reading.frame.rows() == FRAME.rows()
    assert PASSWORD not in repr(reading)
    with pytest.raises(TabwrightError, match="Did you mean 'My; 5% table'"):
        read_table(url, ReadOptions(table="My; 5% tabel"))


def test_queries_read_and_never_write(url):
    write_table(pl.DataFrame({"w": ["a:b", "c"]}), url, table="words")
    query = "SELECT w, w FROM words WHERE w LIKE '%:b'"
    assert read_table(url, ReadOptions(query=query)).frame.to_dicts() == [{"w": "a:b", "w_2": "a:b"}]
    with pytest.raises(TabwrightError, match=r"read-?only"):
        read_table(url, ReadOptions(query="DELETE FROM words RETURNING w"))
    assert read_table(url, ReadOptions(table="words")).frame.height == 2


def test_a_table_is_replaced_only_when_asked_and_only_whole(url):
    write_table(pl.DataFrame({"a": [1]}), url, table="kept")
    with pytest.raises(TabwrightError, match="--overwrite"):
        check_destination(url, table="kept")
    too_wide = pl.DataFrame({f"c{index}": [1] for index in range(2100)})
    with pytest.raises(TabwrightError, match="columns"):
        write_table(too_wide, url, table="kept", overwrite=True)
    assert read_table(url, ReadOptions(table="kept")).frame.rows() == [(1,)]
    write_table(pl.DataFrame({"a": [2]}), url, table="kept", overwrite=True)
    assert read_table(url, ReadOptions(table="kept")).frame.rows() == [(2,)]


def test_sqlite_columns_hold_any_type(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute("CREATE TABLE t (x INTEGER)")
        connection.executemany("INSERT INTO t VALUES (?)", [[7]] * 25_000 + [[2.75], ["n/a"]])
    assert read_table(tmp_path / "a.db").frame["x"][-3:].to_list() == [7, 2.75, None]
    with pytest.raises(TabwrightError, match="no database file"):
        read_table(f"sqlite:///{tmp_path}/absent.db", ReadOptions(table="t"))
    assert not (tmp_path / "absent.db").exists()


def test_postgres_types(postgres_url):  # noqa: F811
    query = """SELECT 1.50::numeric AS a, 12345678901234567890123::numeric AS b, true AS c,
        '{"k": 1}'::jsonb AS d, interval '2 minutes' AS e, '2024-01-31 09:05'::timestamp AS f"""
    row = read_table(postgres_url, ReadOptions(query=query)).frame.row(0)
    assert row == (1.5, "12345678901234567890123", True, '{"k": 1}', 120, datetime(2024, 1, 31, 9, 5))


def test_no_message_holds_the_password(postgres_url):  # noqa: F811
    place = postgres_url.rpartition("@")[2]
    for url in (
        postgres_url,
        postgres_url.replace(PASSWORD, "thistle-wrong"),
        f"postgresql://tester:wren@thistle@{place}",
        f"postgresql://tester@{place}?password=thistle",
        f"postgresql://tester:thistle@127.0.0.1:{free_port()}/x",
        "postgresql://tester:thistle@127.0.0.1:port/x",
        "postgresql://tester:thistle",
        f"nosuch://tester:thistle@{place}",
    ):
        with pytest.raises(TabwrightError) as caught:
            read_table(url, ReadOptions(table="absent"))
        assert "thistle" not in "".join(traceback.format_exception(caught.value))


def test_an_absent_driver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(TabwrightError, match=r"tabwright\[postgres\]"):
        read_table(f"postgresql://127.0.0.1:{free_port()}/x", ReadOptions(table="t"))
