"""Steps compute in floats, so a frame's long codes, such as 1234567890123456789, reach them as text."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from tabwright.core.context import Context
from tabwright.core.frames import only
from tabwright.core.operations import Block
from tabwright.core.schema import Column, named
from tabwright.core.step import Step, TableStep
from tabwright.engines.partitioned.partitions import Partitions
from tabwright.engines.table import Rows
from tabwright.io.values.identifiers import LONG_TYPES, ROWS_JUDGED, codes_as_text, long_codes_in
from tabwright.recipe.fitted import FittedRecipe


def take_codes(
    source: pl.DataFrame | Partitions, steps: Sequence[Step[Any]], spared: Collection[str | None]
) -> tuple[pl.DataFrame | Partitions, dict[str, pl.DataType]]:
    """The table with its long codes as text, and the types that they had."""
    types = source.layout.schema if isinstance(source, Partitions) else {s.name: s.dtype for s in source}
    names = [name for name, dtype in types.items() if isinstance(dtype, LONG_TYPES) and name not in spared]
    # A table step compares whole numbers exactly.
    if not names or all(isinstance(step, TableStep) for step in steps):
        return source, {}
    sample = source.spread(ROWS_JUDGED, names) if isinstance(source, Partitions) else only(source, names)
    codes = {name: types[name] for name in long_codes_in(sample)}
    if isinstance(source, Partitions):
        return source.map(lambda frame, _: (codes_as_text(frame, codes), ())) if codes else source, codes
    return codes_as_text(source, codes), codes


def give_back(rows: Rows, fitted: FittedRecipe, codes: Mapping[str, pl.DataType]) -> Rows:
    """The codes that no step reads pass through in their own type, as they do for new rows."""
    read = {column.name for column in fitted.read_by_steps}
    types = {name: dtype for name, dtype in codes.items() if name in fitted.outputs and name not in read}
    if not types:
        return rows
    block = Block(
        list(types),
        [Column(name, "number") for name in types],
        (),
        lambda frame: frame.select(named(name).cast(dtype) for name, dtype in types.items()),
    )
    return rows.run(block, Context("", fitted.outputs))
