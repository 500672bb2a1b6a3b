"""Real databases that each load a frame, run a query and give back its rows."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, time

import duckdb
import polars as pl

BRIEF_JAVA = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+ExitOnOutOfMemoryError"}
"""A JVM that lives for a minute would spend much of it on optimising."""
TABLE = 'odd "table"; --'
_POSTGRES_TYPES = {pl.String: "TEXT", pl.Boolean: "BOOLEAN", pl.Date: "DATE", pl.Datetime: "TIMESTAMP"}
_POSTGRES_TYPES |= {pl.Time: "TIME", pl.Int32: "INTEGER", pl.Int64: "BIGINT"}


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def on_duckdb(connection, rows, query):
    connection.register("source", rows.to_arrow())
    connection.execute(f"CREATE OR REPLACE TABLE {_quoted(TABLE)} AS FROM source")
    return _fetched(connection.execute(query))


def on_sqlite(rows, query):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE {_quoted(TABLE)} ({', '.join(map(_quoted, rows.columns))})")
        cells = [[str(v) if isinstance(v, date | time) else v for v in row] for row in rows.iter_rows()]
        connection.executemany(f"INSERT INTO {_quoted(TABLE)} VALUES ({','.join('?' * rows.width)})", cells)
        return _fetched(connection.execute(query))


def on_postgres(connection, rows, query):
    columns = (f"{_quoted(n)} {_POSTGRES_TYPES.get(t.base_type(), 'FLOAT8')}" for n, t in rows.schema.items())
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE {_quoted(TABLE)} ({', '.join(columns)})")
        with cursor.copy(f"COPY {_quoted(TABLE)} FROM STDIN") as copy:
            for row in rows.iter_rows():
                copy.write_row(row)
        return _fetched(cursor.execute(query))


def on_spark(spark, rows, query):
    plain = pl.DataFrame([s.cast(pl.String) if s.dtype == pl.Time else s for s in rows])
    arrow = plain.to_arrow(compat_level=pl.CompatLevel.oldest())
    schema = None
    if not rows.height or pl.Datetime in rows.dtypes:
        from pyspark.sql.pandas.types import from_arrow_schema

        schema = from_arrow_schema(arrow.schema, prefer_timestamp_ntz=True)
    spark.createDataFrame(arrow, schema).createOrReplaceTempView("rows")
    result = spark.sql(query.replace(f"`{TABLE}`", "`rows`"))  # A view takes only a plain name.
    return result.columns, result.collect()


def _fetched(cursor):
    return [column[0] for column in cursor.description], cursor.fetchall()


def connect_duckdb():
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def as_frame(result, like):
    """A result with the types of `like`, where the database holds them as text or as whole numbers."""
    names, rows = result

    def typed(value, dtype):
        if isinstance(value, str) and dtype in (pl.Date, pl.Datetime, pl.Time):
            value = (time if dtype == pl.Time else datetime).fromisoformat(value)
        if isinstance(value, datetime) and dtype == pl.Date:
            return value.date()
        if isinstance(value, datetime) and getattr(dtype, "time_zone", None):
            return value.replace(tzinfo=UTC)
        return value

    columns = [[typed(row[i], dtype) for row in rows] for i, dtype in enumerate(like.dtypes)]
    return pl.DataFrame([pl.Series(n, v, strict=False) for n, v in zip(names, columns, strict=True)])
