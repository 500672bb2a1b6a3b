"""Polars, pandas and Arrow tables, and lists of dicts, to Polars, and back. Values are taken as given."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, UsageError, quoted
from tabwright.core.memory import blank
from tabwright.core.threads import parallel_map
from tabwright.io.arrow_types import any_zone, from_arrow


def library_of(table: object) -> str | None:
    """`polars`, `pandas` or `pyarrow`, for a table of that library. It imports none of them."""
    for cls in type(table).__mro__:
        library = cls.__module__.partition(".")[0]
        is_table = cls.__name__ in ("DataFrame", "LazyFrame", "Table", "RecordBatch")
        if is_table and library in ("polars", "pandas", "pyarrow"):
            return library
    return None


def is_records(table: object) -> bool:
    """Whether it is a list of dicts, one for each row."""
    return isinstance(table, list | tuple) and bool(table) and all(isinstance(row, Mapping) for row in table)


def is_frame(table: object) -> bool:
    """Whether it is a table in memory, of any kind that `named_columns` takes."""
    return bool(library_of(table)) or is_records(table) or hasattr(table, "__arrow_c_stream__")


def as_polars(table: Any) -> pl.DataFrame:
    if isinstance(table, pl.DataFrame):
        return table
    if isinstance(table, pl.LazyFrame):
        return table.collect()
    if library_of(table) in ("pandas", "pyarrow") or is_records(table):
        names, columns = named_columns(table)
        if len(set(names)) < len(names):
            repeated = dict.fromkeys(name for name in names if names.count(name) > 1)
            raise TabwrightError(f"The table has more than one column named {quoted(repeated)}. Rename them.")
        return pl.DataFrame(dict(zip(names, columns, strict=True)))
    if hasattr(table, "__arrow_c_stream__") and not type(table).__name__.endswith(("Series", "Array")):
        with any_zone():
            return pl.DataFrame(table)
    remedy = " Read the file with tw.read first." if isinstance(table, str | PathLike) else ""
    raise UsageError(
        f"Expected a Polars, pandas or Arrow table, or a list of dicts, not {type(table).__name__}.{remedy}"
    )


def index_hint(source: Any, name: str) -> str:
    """The remedy for a column that seems absent because pandas holds it as the index."""
    is_in_index = library_of(source) == "pandas" and name in source.index.names
    return f"{name!r} is in the index: call reset_index() first." if is_in_index else ""


def named_columns(table: Any) -> tuple[list[str], list[pl.Series]]:
    """A table's names and columns apart, since pandas and Arrow allow a name to repeat."""
    match library_of(table):
        case "pandas":
            return pandas_names(table), [from_pandas(values) for _, values in table.items()]
        case "pyarrow":
            return list(table.column_names), [from_arrow(values) for values in table.columns]
        case _ if is_records(table):
            keys = dict.fromkeys(key for row in table for key in row)
            return list(map(str, keys)), [series_of([row.get(key) for row in table]) for key in keys]
        case _:
            frame = as_polars(table)
            return frame.columns, list(unnamed_columns(frame).values())


def pandas_names(table: Any) -> list[str]:
    return [" ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n in table.columns]


def unnamed_columns(frame: pl.DataFrame) -> dict[str, pl.Series]:
    """Columns by name, that do not carry it: the methods of a series named `^x$` take that for a pattern."""
    return {values.name: values.alias("") for values in frame.iter_columns()}


def like_input(
    frame: pl.DataFrame,
    original: Any,
    spare: Mapping[str, Any] | None = None,
    origins: pl.Series | None = None,
) -> Any:
    """`frame` as the kind of table that `original` is.

    `spare` has columns as arrays that pandas may keep. `origins` are the rows' positions in `original`.
    """
    if isinstance(original, pl.LazyFrame):
        return frame.lazy()
    match library_of(original):
        case "pandas":
            import pandas as pd

            columns = unnamed_columns(frame)
            arrays = parallel_map(
                lambda name: spare[name] if spare and name in spare else _to_pandas(columns[name]),
                columns,
                None if frame.height > 100_000 else 1,
            )
            result = pd.DataFrame(dict(zip(columns, arrays, strict=True)), copy=False)
            index = original.index
            if origins is not None and not origins.has_nulls():
                index = index.take(origins.to_numpy())
            return result.set_axis(index) if len(result) == len(index) else result
        case "pyarrow":
            return frame.to_arrow()
        case _:
            return frame.to_dicts() if is_records(original) else frame


def from_pandas(values: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow for all but plain numbers, and refuses mixed objects."""
    dtype = values.dtype
    if getattr(dtype, "storage", None) == "pyarrow":
        return from_arrow(values.array.__arrow_array__())
    if dtype.name.startswith("period"):
        return from_pandas(values.dt.start_time)
    if dtype.name == "category":
        codes = pl.Series(values.cat.codes.to_numpy()).cast(pl.Int64)
        return from_pandas(dtype.categories.to_series()).gather(codes.set(codes < 0, None))
    if zone := getattr(dtype, "tz", None):
        instants = from_pandas(values.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        try:
            return instants.dt.convert_time_zone(str(zone))
        except pl.exceptions.PolarsError:  # Polars has only named zones, and no fixed offsets.
            return _from_objects(values)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
        array = values.to_numpy()
        if dtype.kind in "mM" and np.datetime_data(dtype)[0] == "s":
            array = array.astype(f"{dtype.kind}8[us]")
        return pl.Series(array, nan_to_null=True)
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        filled = pl.Series(values.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)))
        return filled.set(pl.Series(values.isna().to_numpy()), None)
    return _from_objects(values)


def _from_objects(values: Any) -> pl.Series:
    from pandas.api.types import infer_dtype

    items = values.to_numpy(object)
    if infer_dtype(items[:100]) == "string":
        with suppress(ImportError, TypeError, ValueError):  # Arrow finds the nulls and converts in one pass.
            import pyarrow as pa

            return pl.Series(pa.array(items, pa.large_string(), from_pandas=True))
    items = items.copy()
    items[values.isna().to_numpy()] = None
    return series_of(items.tolist())


def series_of(items: list[Any]) -> pl.Series:
    """Python values as a column: of their own type where they share one, and otherwise as text."""
    types = set(map(type, items)) - {type(None)}
    if not types <= {str, bool, int, float, date} or (float in types and not types <= {int, float}):
        items = [plain_value(item) for item in items]
        types = set(map(type, items)) - {type(None)}
    if types <= {str}:
        return pl.Series(items, dtype=pl.String)
    if types == {int, float} and all(abs(item) <= 2**53 for item in items if type(item) is int):
        return pl.Series(items, dtype=pl.Float64)
    if len(types) == 1 and types <= {bool, int, float, bytes}:
        with suppress(OverflowError, TypeError):  # Whole numbers can be too long for any integer type.
            return pl.Series(items)
    if types in ({date}, {timedelta}):
        return pl.Series(items)
    return pl.Series([None if item is None else _spelt(item) for item in items], dtype=pl.String)


def as_row(record: Mapping[str, Any]) -> pl.DataFrame:
    return pl.DataFrame({name: series_of([value]) for name, value in record.items()})


def records_of(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """Empty if Python has no type for some value, such as a date after the year 9999."""
    try:
        return frame.to_dicts()
    except (ValueError, OverflowError, pl.exceptions.PanicException):
        return []


def plain_value(value: Any) -> Any:
    """A scalar of NumPy, pandas or Arrow as Python's own, with None for each of their missing values."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, np.datetime64 | np.timedelta64):
        # In nanoseconds, `item` would give a bare number.
        is_day = value.dtype == np.dtype("M8[D]")
        return value.item() if is_day else value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, np.generic):
        value = value.item()
    elif type(value).__module__.startswith("pyarrow") and hasattr(value, "as_py"):
        value = value.as_py()
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value):
        return None
    if type(value).__name__ == "Period":
        return value.start_time
    return value.to_pytimedelta() if hasattr(value, "to_pytimedelta") else value


def _spelt(item: object) -> str:
    if isinstance(item, timedelta):
        return str(item.total_seconds())
    if isinstance(item, list | dict):
        return json.dumps(item, ensure_ascii=False, default=str)
    return str(item).lower() if isinstance(item, bool) else str(item)


def _to_pandas(values: pl.Series) -> Any:
    import pandas as pd

    if zone := getattr(values.dtype, "time_zone", None):
        return pd.Series(values.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(zone)
    if values.has_nulls() and (values.dtype.is_integer() or values.dtype == pl.Boolean):
        missing, filled = (
            values.is_null().to_numpy(),
            values.fill_null(strategy="zero").to_numpy(writable=True),
        )
        masked = pd.arrays.BooleanArray if values.dtype == pl.Boolean else pd.arrays.IntegerArray
        return masked(filled, missing)  # As floats, long whole numbers would lose digits.
    if values.dtype.is_nested():
        return values.to_list()
    if (array := values.to_numpy()).flags.writeable:
        return array
    copy = blank(array.shape, array.dtype)  # Polars' memory is read-only, and users write to their frames.
    copy[:] = array
    return copy
