"""Reading changes no database, and a table that is replaced keeps what its owner added."""

import os
import sqlite3
from contextlib import closing
from datetime import date, datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import tabwright as tw
from tabwright.cli import main
from tabwright.core.errors import TabwrightError
from tabwright.io.write.table import write_table
from tests.postgres import postgres_url  # noqa: F401

NEW = pl.DataFrame({"id": [7, 8], "score": [0.123456789, 2.5], "tag": ["a", "b"]})


class Database:
    def __init__(self, url):
        self.url, self.is_sqlite = url, url.startswith("sqlite")

    def __call__(self, *statements):
        if self.is_sqlite:
            connection = sqlite3.connect(self.url.removeprefix("sqlite:///"), isolation_level=None)
        else:
            connection = pytest.importorskip("psycopg").connect(self.url, autocommit=True)
        with closing(connection):
            cursor = [connection.execute(statement) for statement in statements][-1]
            return cursor.fetchall() if cursor.description else None

    def indexes(self):
        if self.is_sqlite:
            return {name for (name,) in self("SELECT name FROM pragma_index_list('t')")}
        return {name for (name,) in self("SELECT indexname FROM pg_indexes WHERE tablename = 't'")}

    def replace(self, frame):
        return write_table(frame, self.url, table="t", overwrite=True)


def with_table(database):
    database(
        "CREATE TABLE t (id integer PRIMARY KEY, score double precision, tag varchar(5) UNIQUE)",
        "CREATE INDEX by_score ON t (score)",
        "CREATE VIEW ids AS SELECT id FROM t",
        "INSERT INTO t VALUES (1, 1.5, 'old')",
    )
    return database


@pytest.fixture
def postgres(postgres_url):  # noqa: F811
    Database(postgres_url)("DROP DATABASE IF EXISTS safety", "CREATE DATABASE safety")
    return with_table(Database(postgres_url.removesuffix("postgres") + "safety"))


@pytest.fixture
def sqlite(tmp_path):
    return with_table(Database(f"sqlite:///{tmp_path}/shop.db"))


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    "query",
    [
        "select 1; commit; delete from t; commit",
        "set transaction read write; delete from t; commit",
        "select ';' /* ; */; -- a\n commit; drop view ids",
        "select 'a\\'; commit; delete from t; commit; --'",
        "with gone as (delete from t returning id) select * from gone",
        "select * into copied from t",
        "copy t to '{folder}/copy'",
        "vacuum into '{folder}/copy'",
        "attach '{folder}/copy' as other",
        "select 'open",
        ";",
    ],
)
def test_a_query_cannot_write(database, tmp_path, query):
    with pytest.raises(TabwrightError):
        tw.read(database.url, query=query.format(folder=tmp_path))
    assert database("SELECT * FROM ids") == [(1,)] and not (tmp_path / "copy").exists()


@pytest.mark.parametrize(
    "query",
    [
        "select id from t;",
        "-- the ids; all of them\nSELECT id FROM t WHERE tag <> 'a;b'; -- done",
        'with "a;b" as (select id from t) select * from "a;b"',
        "values (1)",
    ],
)
def test_a_single_query_runs_however_it_is_written(database, query):
    assert tw.read(database.url, query=query).rows() == [(1,)]


def test_the_same_columns_keep_everything(database):
    before = database.indexes()
    assert database.replace(NEW.select("tag", "id", "score")) == []
    assert (database("SELECT * FROM t"), database("SELECT * FROM ids")) == (NEW.rows(), [(7,), (8,)])
    assert database.indexes() == before


def test_whole_numbers_do_not_retype_a_column_that_a_view_shows(database):
    database("CREATE VIEW scores AS SELECT score FROM t")
    database.replace(NEW.with_columns(score=3))
    assert repr(database("SELECT * FROM scores")) == "[(3.0,), (3.0,)]"


def test_other_columns_keep_the_indexes_that_still_apply(database):
    [lost] = database.replace(NEW.drop("tag").with_columns(day=date(2024, 1, 31)))
    assert "the index on 'tag'" in lost.message and "'id'" not in lost.message
    assert "by_score" in database.indexes()
    assert tw.read(database.url, table="t").columns == ["id", "score", "day"]
    with pytest.raises(TabwrightError, match=r"(?i)unique"):
        database.replace(pl.DataFrame({"id": [1, 1]}))
    assert database("SELECT * FROM ids") == [(7,), (8,)]


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("integer", 2.75),
        ("numeric(5, 1)", 2.75),
        ("real", 0.1 + 0.2),
        ("integer", "007"),
        ("real", 2**60 + 1),
    ],
)
def test_an_old_type_never_changes_a_new_value(database, declared, value):
    database(f"CREATE TABLE typed (x {declared})")
    write_table(pl.DataFrame({"x": [value]}), database.url, table="typed", overwrite=True)
    assert database("SELECT x FROM typed") == [(value,)]


@pytest.mark.parametrize("frame", [NEW, NEW.with_columns(more=1)])
def test_postgres_keeps_owner_grants_and_comments(postgres, frame):
    postgres("DROP ROLE IF EXISTS reader, keeper", "CREATE ROLE reader", "CREATE ROLE keeper")
    postgres("ALTER TABLE t OWNER TO keeper", "GRANT SELECT ON t TO reader", "COMMENT ON TABLE t IS 'mine'")
    facts = "SELECT relowner, relacl::text, obj_description(oid) FROM pg_class WHERE relname = 't'"
    before = postgres(facts)
    postgres.replace(frame)
    assert postgres(facts) == before and postgres("SELECT * FROM t") == frame.rows()


def test_postgres_spares_tables_that_refer_to_or_inherit_from_it(postgres):
    postgres("CREATE TABLE heir () INHERITS (t)", "INSERT INTO heir VALUES (2, 0, 'h')")
    with pytest.raises(TabwrightError):
        postgres.replace(NEW)
    assert postgres("SELECT id FROM heir") == [(2,)]
    postgres("DROP TABLE heir", "CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE)")
    postgres("INSERT INTO child VALUES (1)")
    with pytest.raises(TabwrightError, match="foreign key"):
        postgres.replace(NEW)
    assert postgres("SELECT * FROM child") == [(1,)]


def test_sqlite_keeps_triggers_without_firing_them(sqlite):
    sqlite(
        "CREATE TABLE log (n)", "CREATE TRIGGER gone AFTER DELETE ON t BEGIN INSERT INTO log VALUES (1); END"
    )
    sqlite.replace(NEW)
    assert sqlite("SELECT * FROM log") == []
    assert sqlite("DELETE FROM t", "SELECT * FROM log") == [(1,), (1,)]


def test_a_constraint_cannot_drop_rows_in_silence(sqlite):
    sqlite("CREATE TABLE quiet (x integer UNIQUE ON CONFLICT IGNORE)")
    with pytest.raises(TabwrightError, match="1 of the 2 rows"):
        write_table(pl.DataFrame({"x": [1, 1]}), sqlite.url, table="quiet", overwrite=True)


def test_a_mistyped_schema_is_an_error(postgres):
    postgres("CREATE SCHEMA sales")
    for table in ("slaes.orders", "Sales.orders", "safety.sales.orders"):
        with pytest.raises(TabwrightError, match="no schema"):
            write_table(NEW, postgres.url, table=table)
    with pytest.raises(TabwrightError, match="Did you mean 'sales'"):
        tw.read(postgres.url, table="slaes.orders")
    write_table(NEW, postgres.url, table="sales.orders")
    write_table(NEW, postgres.url, table='"v1.2"')
    made = postgres("SELECT schemaname, tablename FROM pg_tables WHERE schemaname IN ('public', 'sales')")
    assert set(made) == {("public", "t"), ("public", "v1.2"), ("sales", "orders")}
    assert tw.read(postgres.url, table="v1.2").height == 2


@pytest.mark.parametrize(
    "reading", [("--table", "t"), ("--table", "ids"), ("--query", "select count(*) as n from T")]
)
def test_a_table_that_is_read_is_not_replaced(database, capsys, reading):
    if database.is_sqlite:
        out, table = database.url.replace("shop", "./shop"), "T"
    else:
        out, table = database.url.replace("postgresql", "postgres"), "public.t"
    for name, code in ((table, 2), ("other", 0)):
        with pytest.raises(SystemExit) as ended:
            main(["clean", database.url, *reading, "--out", out, "--out-table", name, "--overwrite"])
        assert ended.value.code == code
    assert "is also an input" in capsys.readouterr().err
    assert database("SELECT * FROM t") == [(1, 1.5, "old")]


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame({"a": [1], "A": [2]}),
        pl.DataFrame({"a": pl.Series([2**64 - 1], dtype=pl.UInt64)}),
        pl.DataFrame({f"c{index}": [1] for index in range(2100)}),
    ],
)
def test_a_failed_write_leaves_no_sqlite_file(tmp_path, frame):
    with pytest.raises(TabwrightError, match=r"Cannot write to sqlite.*new\.db"):
        write_table(frame, f"sqlite:///{tmp_path}/new.db", table="t")
    assert os.listdir(tmp_path) == []


def test_sqlite_gets_a_time_with_its_offset(sqlite):
    at = datetime(2024, 1, 31, 9, tzinfo=ZoneInfo("America/New_York"))
    write_table(pl.DataFrame({"at": [at]}), sqlite.url, table="times")
    assert sqlite("SELECT at FROM times") == [("2024-01-31T09:00:00-05:00",)]
