"""Writing a table to a database. One that is replaced keeps its indexes, constraints and grants."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
import sqlalchemy as sa

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.findings import Finding
from tabwright.core.schema import series
from tabwright.io.database.connection import Database, connected, identity, quoted_name, send, split_name
from tabwright.io.files.atomic import new_file
from tabwright.io.files.inputs import claim_output

BATCH_ROWS = 20_000
SqlType = sa.types.TypeEngine[Any]
_TYPES: dict[type[pl.DataType], SqlType] = {pl.Boolean: sa.Boolean(), pl.Date: sa.Date(), pl.Time: sa.Time()}


def check_table_free(url: str, table: str, overwrite: bool) -> None:
    database = Database.at(url)
    if (file := database.sqlite_file()) and not file.exists():
        return
    with connected(database, writing=False) as connection:
        _check_free(connection, database.name, table, overwrite)


def write_database(frame: pl.DataFrame, url: str, table: str, overwrite: bool) -> list[Finding]:
    """In one transaction, so that a failure leaves any earlier table as it was."""
    database = Database.at(url)
    if (file := database.sqlite_file()) and not file.exists():
        with new_file(file) as scratch:  # Connecting makes the file, which a failure would leave empty.
            address = database.address.set(database=str(scratch))
            return _write(frame, replace(database, address=address), table, overwrite)
    return _write(frame, database, table, overwrite)


def _check_free(connection: sa.Connection, name: str, table: str, overwrite: bool) -> tuple[str | None, str]:
    schema, bare = split_name(connection, table)
    claim_output(identity(connection, schema, bare), f"table {table!r} of {name}")
    if not overwrite and sa.inspect(connection).has_table(bare, schema):
        raise TabwrightError(
            f"{name} already has a table {table!r}. Choose another name, or pass --overwrite to replace it."
        )
    return schema, bare


def _write(frame: pl.DataFrame, database: Database, table: str, overwrite: bool) -> list[Finding]:
    name = database.name
    with connected(database, writing=True) as connection:
        schema, bare = _check_free(connection, name, table, overwrite)
        longest = connection.dialect.max_identifier_length
        if long := [column for column in frame.columns if len(column.encode()) > longest]:
            raise TabwrightError(f"{name} would cut {quoted(long)} to {longest} bytes. Shorten the names.")
        # Drivers give a meaning to % and brackets in a parameter's name, so columns go by number.
        keys = [f"c{index}" for index in range(frame.width)]
        columns = [sa.Column(s.name, _sql_type(s.dtype), key=key) for s, key in zip(frame, keys, strict=True)]
        new = sa.Table(bare, sa.MetaData(), *columns, schema=schema)
        before, triggers = _rules(connection, new), _make_empty(connection, new, frame)
        for batch in pl.DataFrame(dict(zip(keys, frame, strict=True))).iter_slices(BATCH_ROWS):
            connection.execute(new.insert(), batch.to_dicts())
        for statement in triggers:
            send(connection, statement)
        if (held := connection.scalar(sa.select(sa.func.count()).select_from(new))) != frame.height:
            raise TabwrightError(
                f"A rule or trigger of the table {table!r} left it with {held:,} of the {frame.height:,} "
                "rows, so it was not replaced. Name another table."
            )
        lost = sorted(before - _rules(connection, new))
        connection.commit()
    message = f"The table {table!r} has new columns, which cost it {', '.join(lost)}."
    return [Finding("lost_indexes", message, serious=True)] if lost else []


def _make_empty(connection: sa.Connection, new: sa.Table, frame: pl.DataFrame) -> list[str]:
    """Leave an empty table with the new columns. Gives the statements to run once it is filled."""
    inspector = sa.inspect(connection)
    if inspector.has_table(new.name, new.schema) and connection.dialect.name in ("postgresql", "sqlite"):
        old = {column["name"]: column["type"] for column in inspector.get_columns(new.name, new.schema)}
        in_sqlite = connection.dialect.name == "sqlite"
        fits = {name: name in frame and _holds(old[name], series(frame, name), in_sqlite) for name in old}
        if in_sqlite:
            return _rebuild_sqlite(connection, new, fits)
        _alter_postgres(connection, new, fits)
    else:
        new.drop(connection, checkfirst=True)
        new.create(connection)
    return []


def _alter_postgres(connection: sa.Connection, new: sa.Table, fits: dict[str, bool]) -> None:
    """The table itself stays, and with it its owner, grants, policies, comments and views.

    `fits` says of each old column whether it can take the new values.
    """
    table, wanted = quoted_name(connection, new.schema, new.name), {each.name: each.type for each in new.c}
    kind = connection.scalar(
        sa.text("SELECT relkind FROM pg_class WHERE oid = to_regclass(:t)"), {"t": table}
    )
    # DELETE could cascade to other tables, and without ONLY those that inherit would be emptied too.
    table = table if kind == "p" else f"ONLY {table}"
    send(connection, f"TRUNCATE {table}")
    changes = [f"DROP COLUMN {quoted_name(connection, name)}" for name in fits if name not in wanted]
    for name, sql_type in wanted.items():
        column, written = quoted_name(connection, name), sql_type.compile(connection.dialect)
        if name not in fits:
            changes.append(f"ADD COLUMN {column} {written}")
        elif not fits[name]:
            changes.append(f"ALTER COLUMN {column} TYPE {written} USING NULL")
    if changes:
        send(connection, f"ALTER TABLE {table} {', '.join(changes)}")


def _rebuild_sqlite(connection: sa.Connection, new: sa.Table, fits: dict[str, bool]) -> list[str]:
    """SQLite cannot change a column's type, and DELETE would fire triggers. So the table is made again."""
    query = "SELECT type, name, sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND sql IS NOT NULL"
    parts = connection.exec_driver_sql(query, (new.name,)).all()
    written, indexes = {name: sql for _, name, sql in parts}, _sqlite_indexes(connection, new.name)
    wanted = {each.name for each in new.c}
    new.drop(connection)
    if fits.keys() == wanted and all(fits.values()):
        send(connection, next(sql for kind, _, sql in parts if kind == "table"))
        statements = [sql for kind, _, sql in parts if kind == "index"]
    else:
        new.create(connection)
        statements = [
            written.get(index) or _unique_index(connection, new.name, columns)
            for index, columns in indexes.items()
            if all(column in wanted for column in columns if column)
        ]
    for statement in statements:
        send(connection, statement)
    return [sql for kind, _, sql in parts if kind == "trigger"]


def _sqlite_indexes(connection: sa.Connection, table: str) -> dict[str, list[str]]:
    """The columns of each index and of the primary key. An expression has None for its column."""
    query = """
        SELECT list.name, info.name FROM pragma_index_list(?) list, pragma_index_info(list.name) info
        WHERE origin <> 'pk' UNION ALL SELECT '', name FROM pragma_table_info(?) WHERE pk
    """
    indexes: dict[str, list[str]] = {}
    for index, column in connection.exec_driver_sql(query, (table, table)):
        indexes.setdefault(index, []).append(column)
    return indexes


def _unique_index(connection: sa.Connection, table: str, columns: Sequence[str]) -> str:
    """What stands for a key that was declared with the old columns."""
    name, listed = "_".join([table, *columns, "key"]), ", ".join(quoted_name(connection, c) for c in columns)
    on = f"{quoted_name(connection, table)} ({listed})"
    return f"CREATE UNIQUE INDEX IF NOT EXISTS {quoted_name(connection, name)} ON {on}"


def _rules(connection: sa.Connection, table: sa.Table) -> set[str]:
    """A table's indexes and constraints, in words."""
    inspector, place = sa.inspect(connection), (table.name, table.schema)
    if connection.dialect.name not in ("postgresql", "sqlite") or not inspector.has_table(*place):
        return set()
    if connection.dialect.name == "sqlite":
        indexed: list[Sequence[str | None]] = [*_sqlite_indexes(connection, table.name).values()]
    else:
        indexed = [index["column_names"] for index in inspector.get_indexes(*place)]
        indexed.append(inspector.get_pk_constraint(*place)["constrained_columns"])
    return {
        *(f"the index on {quoted(c or 'an expression' for c in columns)}" for columns in indexed if columns),
        *(f"the foreign key to {key['referred_table']!r}" for key in inspector.get_foreign_keys(*place)),
        *(f"the check {c['name'] or c['sqltext']!r}" for c in inspector.get_check_constraints(*place)),
    }


def _holds(old: SqlType, values: pl.Series, in_sqlite: bool) -> bool:
    """Whether a column takes the values as they are, or else refuses them. It must never round them."""
    new = _sql_type(values.dtype)
    if in_sqlite and isinstance(old, sa.types.NullType):  # It was declared with no type.
        return True
    holds_floats = isinstance(old, sa.Float | sa.Numeric if in_sqlite else sa.Double)
    if isinstance(new, sa.Double):
        return holds_floats
    if isinstance(new, sa.Integer):
        is_small = (values.alias("").cast(pl.Float64).abs() < 2**53).all()
        return isinstance(old, sa.Integer | sa.NUMERIC) or (holds_floats and is_small)
    if isinstance(new, sa.Text):
        return isinstance(old, sa.Text | sa.VARCHAR)
    if in_sqlite:  # It has no types for these: a date is text, and true is 1.
        return isinstance(old, type(new) | (sa.Integer if isinstance(new, sa.Boolean) else sa.Text))
    same_zone = getattr(old, "timezone", False) == getattr(new, "timezone", False)
    return isinstance(old, type(new)) and same_zone and getattr(old, "precision", None) in (None, 6)


def _sql_type(dtype: pl.DataType) -> SqlType:
    if isinstance(dtype, pl.Datetime):
        return sa.DateTime(timezone=dtype.time_zone is not None)
    if dtype.is_numeric():
        return sa.BigInteger() if dtype.is_integer() else sa.Double()
    return _TYPES.get(type(dtype), sa.Text())
