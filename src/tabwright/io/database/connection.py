"""Connecting to a database by URL, and naming its tables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.io.files.inputs import DatabaseTable
from tabwright.io.urls import public_name, without_secrets

CONNECT_SECONDS = 10


@dataclass(frozen=True, repr=False)
class Database:
    address: sa.URL
    name: str
    """For messages. It never holds a password."""
    url: str = ""
    """As it was given, so that its secrets can be taken out of a driver's message."""

    @classmethod
    def at(cls, place: str | Path) -> "Database":
        """From a URL, or the path of a SQLite file."""
        if isinstance(place, Path):
            return cls(sa.URL.create("sqlite", database=str(place)), str(place))
        return cls(_parsed(place), public_name(place), place)

    def sqlite_file(self) -> Path | None:
        if self.address.get_backend_name() != "sqlite" or "uri" in self.address.query:
            return None
        if self.address.database in (None, "", ":memory:"):
            raise UsageError("Name the database's file after three slashes, as in sqlite:///shop.db.")
        return Path(self.address.database or "")


def _parsed(url: str) -> sa.URL:
    if url.lower().startswith(("http:", "https:", "ftp:", "s3:", "gs:", "file:")):
        raise UsageError(f"{public_name(url)} is not a database. Download the file, and give its path.")
    try:
        address = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        address = None
    if (
        address is None
        or "@" in (address.host or "")
        or (address.password and "@" in (address.database or ""))
    ):
        raise UsageError(
            f"{public_name(url)} is not a database URL such as sqlite:///shop.db or "
            "postgresql://user:password@host/shop. In a password, write @ as %40 and / as %2F."
        )
    if address.drivername in ("postgres", "postgresql"):  # SQLAlchemy 2.0 would choose an older driver.
        address = address.set(drivername="postgresql+psycopg")
    if address.get_backend_name() == "postgresql" and "connect_timeout" not in address.query:
        address = address.update_query_dict({"connect_timeout": str(CONNECT_SECONDS)})
    return address


@contextmanager
def connected(database: Database, writing: bool) -> Iterator[sa.Connection]:
    """Errors leave without their causes, whose text may hold the password."""
    address, name, url = database.address, database.name, database.url
    if (file := database.sqlite_file()) and not writing and not file.is_file():
        raise TabwrightError(
            f"There is no database file {file}. An absolute path takes four slashes in a URL."
        )
    try:
        with sa.create_engine(address, poolclass=sa.NullPool).connect() as connection:
            if connection.dialect.name == "sqlite":  # Its driver would commit DROP TABLE at once.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "PRAGMA query_only = ON")
            elif connection.dialect.name == "postgresql" and not writing:
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            yield connection
    except ImportError as error:
        is_postgres = address.drivername == "postgresql+psycopg"
        remedy = "pip install 'tabwright[postgres]'" if is_postgres else f"install the driver {error.name}"
        raise TabwrightError(f"The driver for {name} is not installed. To use it, {remedy}.") from None
    except (sa.exc.SQLAlchemyError, ValueError, TypeError, OverflowError) as error:
        reason = without_secrets(str(getattr(error, "orig", None) or error), url).strip().partition("\n")[0]
        remedy = "Nothing in it was changed." if writing else "Check the URL, and the table or query."
        raise TabwrightError(
            f"Cannot {'write to' if writing else 'read'} {name}: {reason.rstrip('.')}. {remedy}"
        ) from None


def split_name(connection: sa.Connection, table: str) -> tuple[str | None, str]:
    """`sales.orders` is a table in a schema. A name in double quotes is whole, dots and all."""
    if len(table) > 2 and table[0] == table[-1] == '"' and '"' not in table[1:-1]:
        return None, table[1:-1]
    schema, dot, bare = table.partition(".")
    if not dot:
        return None, table
    inspector = sa.inspect(connection)
    if schema in (schemas := inspector.get_schema_names()):
        return schema, bare
    if connection.dialect.name == "sqlite" or inspector.has_table(table):  # SQLite has no schemas to mistype.
        return None, table
    raise TabwrightError(
        f"The database has no schema {schema!r}. {suggestion(schema, schemas)} "
        f"If the dot is part of the table's name, put the name in double quotes: '\"{table}\"'."
    )


def quoted_name(connection: sa.Connection, *parts: str | None) -> str:
    """For a statement that is given to `send`."""
    name = ".".join(connection.dialect.identifier_preparer.quote_identifier(part) for part in parts if part)
    # Quoting doubles % for drivers that fill in parameters.
    return name.replace("%%", "%") if "format" in connection.dialect.paramstyle else name


def send(connection: sa.Connection, statement: str) -> sa.CursorResult[Any]:
    """Run a statement as it stands, with no meaning for % or a colon."""
    return connection.exec_driver_sql(statement, execution_options={"no_parameters": True})


def identity(connection: sa.Connection, schema: str | None, table: str) -> DatabaseTable:
    """What tells this table from any other, however the URL spells the host or the path."""
    if connection.dialect.name == "sqlite":
        file = send(connection, "PRAGMA database_list").all()[0].file
        status = os.stat(file) if file else None
        return DatabaseTable(f"{status.st_dev} {status.st_ino}" if status else "", table.lower())
    if connection.dialect.name == "postgresql":
        query = "SELECT extract(epoch FROM pg_postmaster_start_time()), current_database(), current_schema()"
        *database, default = send(connection, query).one()
    else:
        url = connection.engine.url
        database, default = [url.host, url.port, url.database], sa.inspect(connection).default_schema_name
    return DatabaseTable(repr(database), f"{schema or default}.{table}")
