"""Reading and writing database tables by URL."""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from tabwright.core.errors import TabwrightError, UsageError, quoted, suggestion
from tabwright.tables.cells import Cells
from tabwright.tables.frames import series_of
from tabwright.tables.options import ReadOptions
from tabwright.tables.sources.stored import from_columns, stacked
from tabwright.tables.urls import public_name, without_secrets

BATCH_ROWS = 20_000
CONNECT_SECONDS = 10
_TYPES: dict[type[pl.DataType], sa.types.TypeEngine[Any]] = {
    pl.Boolean: sa.Boolean(),
    pl.Date: sa.Date(),
    pl.Time: sa.Time(),
}


def read_sqlite_file(path: Path, options: ReadOptions) -> Cells:
    return _read(sa.URL.create("sqlite", database=str(path)), str(path), "", options)


def read_database(url: str, options: ReadOptions) -> Cells:
    return _read(_parsed(url), public_name(url), url, options)


def check_table_free(url: str, table: str, overwrite: bool) -> None:
    address = _parsed(url)
    if (file := _sqlite_file(address)) and not file.exists():
        return
    with _connection(address, public_name(url), url, writing=False) as connection:
        _check_free(connection, public_name(url), table, overwrite)


def write_database(frame: pl.DataFrame, url: str, table: str, overwrite: bool) -> None:
    """In one transaction, so that a failure leaves any earlier table as it was."""
    address, name = _parsed(url), public_name(url)
    with _connection(address, name, url, writing=True) as connection:
        schema, bare = _check_free(connection, name, table, overwrite)
        longest = connection.dialect.max_identifier_length
        if long := [column for column in frame.columns if len(column.encode()) > longest]:
            raise TabwrightError(f"{name} would cut {quoted(long)} to {longest} bytes. Shorten the names.")
        # Drivers give a meaning to % and brackets in a parameter's name, so columns go by number.
        keys = [f"c{index}" for index in range(frame.width)]
        columns = [sa.Column(s.name, _sql_type(s.dtype), key=key) for s, key in zip(frame, keys, strict=True)]
        created = sa.Table(bare, sa.MetaData(), *columns, schema=schema)
        created.drop(connection, checkfirst=True)
        created.create(connection)
        for batch in pl.DataFrame(dict(zip(keys, frame, strict=True))).iter_slices(BATCH_ROWS):
            connection.execute(created.insert(), batch.to_dicts())
        connection.commit()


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


def _sqlite_file(address: sa.URL) -> Path | None:
    if address.get_backend_name() != "sqlite" or "uri" in address.query:
        return None
    if address.database in (None, "", ":memory:"):
        raise UsageError("Name the database's file after three slashes, as in sqlite:///shop.db.")
    return Path(address.database or "")


@contextmanager
def _connection(address: sa.URL, name: str, url: str, writing: bool) -> Iterator[sa.Connection]:
    """Errors leave without their causes, whose text may hold the password."""
    if (file := _sqlite_file(address)) and not writing and not file.is_file():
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
        raise TabwrightError(
            f"Cannot {'write to' if writing else 'read'} {name}: {reason.rstrip('.')}. "
            "Check the URL, and the table or query."
        ) from None


def _split_name(connection: sa.Connection, table: str) -> tuple[str | None, str]:
    """`sales.orders` is a table in a schema only if there is such a schema."""
    schema, dot, bare = table.partition(".")
    return (schema, bare) if dot and schema in sa.inspect(connection).get_schema_names() else (None, table)


def _check_free(connection: sa.Connection, name: str, table: str, overwrite: bool) -> tuple[str | None, str]:
    schema, bare = _split_name(connection, table)
    if not overwrite and sa.inspect(connection).has_table(bare, schema):
        raise TabwrightError(
            f"{name} already has a table {table!r}. Choose another name, or pass --overwrite to replace it."
        )
    return schema, bare


def _read(address: sa.URL, name: str, url: str, options: ReadOptions) -> Cells:
    with _connection(address, name, url, writing=False) as connection:
        query, label = options.query, f"the query on {name}"
        if not query:
            query, table = _whole_table(connection, name, options.table)
            label = f"table {table!r} of {name}"
        result = connection.exec_driver_sql(query, execution_options={"no_parameters": True})
        if not result.returns_rows:
            raise TabwrightError(f"The query on {name} gives no rows. Pass a SELECT as --query.")
        names = list(result.keys())
        batches = [
            [_column(cells) for cells in zip(*rows, strict=True)] for rows in result.partitions(BATCH_ROWS)
        ]
    columns = [stacked([batch[index] for batch in batches] or [pl.Series()]) for index in range(len(names))]
    return from_columns(label, names, columns)


def _whole_table(connection: sa.Connection, name: str, table: str | None) -> tuple[str, str]:
    """A query for a table's rows, in key order so that two readings agree; and the table's name."""
    inspector, quote = sa.inspect(connection), connection.dialect.identifier_preparer.quote_identifier
    tables = sorted(inspector.get_table_names() + inspector.get_view_names())
    if table is None and len(tables) != 1:
        raise UsageError(f"Say what to read from {name} with --table or --query. {suggestion('', tables)}")
    table = table or tables[0]
    schema, bare = _split_name(connection, table)
    if not inspector.has_table(bare, schema):
        raise TabwrightError(f"{name} has no table {table!r}. {suggestion(table, tables)}")
    keys = inspector.get_pk_constraint(bare, schema)["constrained_columns"]
    order = f" ORDER BY {', '.join(map(quote, keys))}" if keys else ""
    query = f"SELECT * FROM {'.'.join(quote(part) for part in (schema, bare) if part)}{order}"
    # Quoting doubles % for drivers that fill in parameters, and this query is sent as it stands.
    return query.replace("%%", "%") if "format" in connection.dialect.paramstyle else query, table


def _column(cells: tuple[Any, ...]) -> pl.Series:
    first = next((cell for cell in cells if cell is not None), None)
    if isinstance(first, dt.datetime) and first.tzinfo:  # The offset is the session's, and not the row's.
        return series_of([c.astimezone(dt.UTC) if isinstance(c, dt.datetime) else c for c in cells])
    return series_of(list(cells))


def _sql_type(dtype: pl.DataType) -> sa.types.TypeEngine[Any]:
    if isinstance(dtype, pl.Datetime):
        return sa.DateTime(timezone=dtype.time_zone is not None)
    if dtype.is_numeric():
        return sa.BigInteger() if dtype.is_integer() else sa.Double()
    return _TYPES.get(type(dtype), sa.Text())
