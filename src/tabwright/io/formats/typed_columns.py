"""Tables whose columns have types already: frames, Parquet, Arrow and the results of queries."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.io import errors
from tabwright.io.arrow_types import ordinary
from tabwright.io.cells import Cells, Declared, distinct_names
from tabwright.io.declared_categories import declared_by, declared_in
from tabwright.io.frames import named_columns, series_of
from tabwright.io.values.missing import as_text


def from_frame(table: Any) -> Cells:
    return from_columns("the table", *named_columns(table), tidy_names=False, declared=declared_in(table))


def from_columns(
    name: str,
    names: list[str],
    columns: list[pl.Series],
    tidy_names: bool = True,
    declared: Mapping[str, Declared] | None = None,
) -> Cells:
    """`declared` has the categories that the columns' own types do not show, by the names given."""
    flat = [pair for each in zip(names, columns, strict=True) for pair in _flattened(name, *each, depth=0)]
    if not flat:
        raise TabwrightError(f"{name} has no columns. Check that it was saved in full.")
    errors.check_columns(name, len(flat))
    written = [column for column, _ in flat]
    as_given = not tidy_names and len(set(written)) == len(written) and all(written)
    names, findings = (written, []) if as_given else distinct_names(written)
    plain = {new: _plain(values.alias("")) for new, (_, values) in zip(names, flat, strict=True)}
    for column, values in plain.items():
        if values.dtype == pl.String and (long := values.str.len_bytes() > errors.LONGEST_CELL).any():
            raise errors.cell_too_long(name, f"row {long.arg_true()[0] + 1} of {column!r}")
    dtypes = {new: values.dtype for new, (_, values) in zip(names, flat, strict=True)}
    categories = {
        new: own
        for new, old in zip(names, written, strict=True)
        if (own := declared_by(dtypes[new], (declared or {}).get(old)))
    }
    return Cells(name, pl.DataFrame(plain), findings=tuple(findings), dtypes=dtypes, declared=categories)


def _flattened(source: str, name: str, values: pl.Series, depth: int) -> Iterator[tuple[str, pl.Series]]:
    if depth > errors.DEEPEST_NESTING:
        raise errors.nested_too_deeply(source)
    if (values := ordinary(values)).dtype == pl.Struct:
        for field in values.struct.unnest().iter_columns():
            yield from _flattened(source, f"{name}.{field.name}", field, depth + 1)
    else:
        yield name, values


def _plain(values: pl.Series) -> pl.Series:
    """One of the few types that the rest of the package handles. Text is typed later, as in a file."""
    dtype = values.dtype
    if dtype.is_integer():
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == values.null_count() else values.cast(pl.String)
    if dtype.is_float() or dtype == pl.Null:
        return values.cast(pl.Float64)
    if dtype == pl.Duration:
        # Polars multiplies by a reciprocal, which turns 30,600 seconds into 30,600.000000000004.
        per_second = {"ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(dtype, "time_unit", "us")]
        return pl.Series(values.to_physical().to_numpy() / per_second, nan_to_null=True)
    if dtype.base_type() in (pl.Categorical, pl.Enum, pl.Decimal):
        return values.cast(pl.String)
    if dtype == pl.Binary:
        try:
            return values.cast(pl.String)
        except pl.exceptions.PolarsError:
            return as_text(values)
    return series_of(values.to_list()) if dtype.is_nested() or dtype == pl.Object else values


def stacked(chunks: list[pl.Series]) -> pl.Series:
    """Join the chunks of a column. Where their types differ, they are joined as text and typed later."""
    types = {chunk.dtype for chunk in chunks if chunk.count()} or {chunks[0].dtype}
    if len(types) > 1:
        return pl.concat(as_text(chunk) for chunk in chunks)
    dtype = types.pop()
    return pl.concat(each if each.count() else pl.Series(dtype=dtype).clear(len(each)) for each in chunks)
