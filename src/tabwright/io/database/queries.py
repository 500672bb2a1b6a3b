"""A query only reads, and the tables that it reads count as inputs."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from tabwright.core.errors import UsageError
from tabwright.io.database.connection import identity, send
from tabwright.io.files.inputs import note_input

_READING = ("SELECT", "WITH", "VALUES", "TABLE", "FROM", "SHOW", "(")
_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}
_LOCKED_TABLES = """
    SELECT nspname, relname
    FROM pg_locks JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
    WHERE pid = pg_backend_pid() AND relkind IN ('r', 'p') AND nspname <> 'pg_catalog'
"""


def check_only_reads(query: str, backend: str) -> None:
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
def run_noting_tables(connection: sa.Connection, query: str) -> Iterator[sa.CursorResult[Any]]:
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
