"""Reading a database's table, or the rows of a query. A query only reads, and its tables count as inputs."""

import datetime as dt
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.io.cells import Cells
from tabwright.io.database.connection import Database, connected, identity, quoted_name, send, split_name
from tabwright.io.files.inputs import note_input
from tabwright.io.formats.typed_columns import from_columns, stacked
from tabwright.io.frames import series_of
from tabwright.io.options import ReadOptions

BATCH_ROWS = 20_000
_READING = ("SELECT", "WITH", "VALUES", "TABLE", "FROM", "SHOW", "(")
_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}
_LOCKED_TABLES = """
    SELECT nspname, relname
    FROM pg_locks JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
    WHERE pid = pg_backend_pid() AND relkind IN ('r', 'p') AND nspname <> 'pg_catalog'
"""


def read_database(place: str | Path, options: ReadOptions) -> Cells:
    database = Database.at(place)
    name = database.name
    if options.query:
        _check_only_reads(options.query, database.address.get_backend_name())
    if file := database.sqlite_file():
        note_input(file)
    with connected(database, writing=False) as connection:
        query, label = options.query, f"the query on {name}"
        if not query:
            query, table = _whole_table(connection, name, options.table)
            label = f"table {table!r} of {name}"
        with _run_noting_tables(connection, query) as result:
            if not result.returns_rows:
                raise TabwrightError(f"The query on {name} gives no rows. Pass a SELECT as --query.")
            names = list(result.keys())
            batches = [
                [_column(cells) for cells in zip(*rows, strict=True)]
                for rows in result.partitions(BATCH_ROWS)
            ]
    columns = [stacked([batch[index] for batch in batches] or [pl.Series()]) for index in range(len(names))]
    return from_columns(label, names, columns)


def foreign_keys_by_table(place: str | Path) -> dict[str, tuple[Any, ...]]:
    """For each table of the default schema: the columns that refer to a table, that table, and its own."""
    with connected(Database.at(place), writing=False) as connection:
        inspector = sa.inspect(connection)
        return {
            table: tuple(
                (tuple(key["constrained_columns"]), key["referred_table"], tuple(key["referred_columns"]))
                for key in inspector.get_foreign_keys(table)
                if key["referred_schema"] is None
            )
            for table in sorted(inspector.get_table_names() or inspector.get_view_names())
        }


def _whole_table(connection: sa.Connection, name: str, table: str | None) -> tuple[str, str]:
    """A query for a table's rows, in key order so that two readings agree; and the table's name."""
    inspector = sa.inspect(connection)
    tables = sorted(inspector.get_table_names() + inspector.get_view_names())
    if table is None and len(tables) != 1:
        raise UsageError(f"Say what to read from {name} with --table or --query. {suggestion('', tables)}")
    table = table or tables[0]
    schema, bare = split_name(connection, table)
    if not inspector.has_table(bare, schema):
        raise TabwrightError(f"{name} has no table {table!r}. {suggestion(table, tables)}")
    keys = inspector.get_pk_constraint(bare, schema)["constrained_columns"]
    order = f" ORDER BY {', '.join(quoted_name(connection, key) for key in keys)}" if keys else ""
    return f"SELECT * FROM {quoted_name(connection, schema, bare)}{order}", table


def _column(cells: tuple[Any, ...]) -> pl.Series:
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, dt.datetime) and first.tzinfo:  # The offset is the session's, and not the row's.
        return series_of([c.astimezone(dt.UTC) if isinstance(c, dt.datetime) else c for c in cells])
    return series_of(list(cells))


def _check_only_reads(query: str, backend: str) -> None:
    """A read-only transaction is not enough: a second statement can end it, and COPY can write a file."""
    import sqlglot

    dialect = sqlglot.Dialect.get(_DIALECTS.get(backend, backend)) or sqlglot.Dialect
    try:
        tokens = dialect().tokenize(query)
    except sqlglot.TokenError:
        raise UsageError("--query has a quote or a comment that is never closed.") from None
    ends = [token.token_type == sqlglot.TokenType.SEMICOLON for token in tokens]
    if not tokens or tokens[0].text.upper() not in _READING or ends != sorted(ends):
        raise UsageError("Reading is read-only, so --query takes a single SELECT, and no other statement.")


@contextmanager
def _run_noting_tables(connection: sa.Connection, query: str) -> Iterator[sa.CursorResult[Any]]:
    """SQLite and PostgreSQL say which tables were read, also through views. Elsewhere any word may be one."""
    tables: set[tuple[str | None, str]] = set()

    def watch(action: int, table: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_READ and table:
            tables.add((None, table))
        return sqlite3.SQLITE_OK

    if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
        driver.set_authorizer(watch)
    with send(connection, query) as result:  # Left open by a refusal, it would keep SQLite's file locked.
        if connection.dialect.name == "postgresql":
            tables.update((row.nspname, row.relname) for row in send(connection, _LOCKED_TABLES))
        elif not isinstance(driver, sqlite3.Connection):
            tables.update((None, word) for word in re.findall(r"\w+", query))
        note_input(*(identity(connection, *table) for table in list(tables)))
        yield result
