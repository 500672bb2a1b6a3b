"""A few columns made from each row, in memory, whichever engine holds the rows."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import polars as pl

from tabwright.core.frames import only

if TYPE_CHECKING:
    from tabwright.engines.partitioned.partitions import Partitions

AnyRows: TypeAlias = "pl.DataFrame | Partitions"


def gathered(
    rows: AnyRows, names: Sequence[str], view: Callable[[pl.DataFrame], pl.DataFrame] = lambda frame: frame
) -> pl.DataFrame:
    """What `view` makes of the named columns."""
    if isinstance(rows, pl.DataFrame):
        return view(only(rows, names))
    return rows.collect(lambda frame, _: view(frame), names)


def names_in(rows: AnyRows) -> list[str]:
    return rows.columns if isinstance(rows, pl.DataFrame) else list(rows.layout.schema)
