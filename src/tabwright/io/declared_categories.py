"""The columns that a frame or a file declares to be categories, and their order."""

import base64
import io
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from tabwright.core.schema import Schema
from tabwright.io.cells import NOMINAL, Declared
from tabwright.io.frames import from_pandas, library_of, pandas_names

_UNREAD = (ImportError, LookupError, TypeError, ValueError, OSError, NotImplementedError, StopIteration)
"""Where pyarrow is absent or fails on a file that Polars has read, Polars' types are all that is known."""


def declared_in(table: Any) -> dict[str, Declared]:
    """For a pandas or Arrow table. Its whole numbers and its order do not survive the way to Polars."""
    match library_of(table):
        case "pandas":
            return {
                name: _of_pandas(table.iloc[:, place])
                for place, (name, dtype) in enumerate(zip(pandas_names(table), table.dtypes, strict=True))
                if is_pandas_category(dtype)
            }
        case "pyarrow":
            return {
                name: _of_arrow(values)
                for name, values in zip(table.column_names, table.columns, strict=True)
                if hasattr(values.type, "ordered")
            }
        case _:
            return {}


def is_pandas_category(dtype: Any) -> bool:
    return hasattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered")


def declared_by(dtype: pl.DataType, stated: Declared | None) -> Declared | None:
    """From a column's type, and what its table `stated`. Dates and booleans stay what they are."""
    if isinstance(dtype, pl.Enum):
        levels = dtype.categories
        return NOMINAL if levels.is_sorted() else Declared(tuple(levels))  # The alphabet is no order.
    if isinstance(dtype, pl.Categorical):
        return stated or NOMINAL
    return stated if stated and (dtype.is_numeric() or dtype == pl.String) else None


def declared_in_file(file: bytes | Path) -> dict[str, Declared]:
    """For Parquet, or the bytes of an Arrow file. It takes pyarrow to find the order of text."""
    if isinstance(file, bytes) and not file.startswith(b"PAR1"):
        return _in_arrow_file(file)
    with io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as handle:
        notes = pl.read_parquet_metadata(handle)
        found = {}
        with suppress(KeyError, TypeError, ValueError):  # Other programs write these notes too.
            for column in json.loads(notes["pandas"])["columns"]:
                if column["pandas_type"] == "categorical":
                    found[column["field_name"]] = Declared(is_ordinal=column["metadata"]["ordered"] is True)
        with suppress(*_UNREAD):
            import pyarrow as pa

            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(notes["ARROW:schema"])))
            # Even an empty table would import pandas, which takes longer than reading most files.
            kinds = {each.name: each.type.ordered for each in schema if hasattr(each.type, "ordered")}
            found |= {name: Declared(is_ordinal=ordered) for name, ordered in kinds.items()}
            if ordered := [name for name, each in found.items() if each.is_ordinal]:
                import pyarrow.parquet as pq

                found |= declared_in(next(pq.ParquetFile(handle).iter_batches(1, columns=ordered)))
    return found


def with_declared(schema: Schema, frame: pl.DataFrame, declared: Mapping[str, Declared]) -> Schema:
    """The schema of a frame that is taken as it is, so that numbers which are categories stay numbers."""
    own = (declared_by(values.dtype, declared.get(values.name)) for values in frame.iter_columns())
    return schema.updated(each.applied_to(c) for c, each in zip(schema, own, strict=True) if each)


def _in_arrow_file(data: bytes) -> dict[str, Declared]:
    with suppress(*_UNREAD):
        import pyarrow as pa

        reader = (pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream)(data)
        if any(hasattr(each.type, "ordered") for each in reader.schema):
            return declared_in(reader.read_all())
    return {}


def _ordinal(levels: pl.Series) -> Declared:
    return Declared(tuple(levels.drop_nulls().unique(maintain_order=True)), is_ordinal=True)


def _of_pandas(values: Any) -> Declared:
    if hasattr(values.dtype, "pyarrow_dtype"):
        return _of_arrow(values.array.__arrow_array__())
    return _ordinal(from_pandas(values.dtype.categories.to_series())) if values.dtype.ordered else NOMINAL


def _of_arrow(values: Any) -> Declared:
    if not values.type.ordered:
        return NOMINAL
    chunks = [pl.Series(chunk.dictionary) for chunk in getattr(values, "chunks", [values])]
    return _ordinal(pl.concat(chunks) if chunks else pl.Series())
