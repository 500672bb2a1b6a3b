"""A fitted recipe as a function of one record, which needs no frame."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError
from tabwright.core.findings import warn_of
from tabwright.engines.record import Fields, compile_operation
from tabwright.io.new_rows.record import RecordReader
from tabwright.recipe.conform import value_reader
from tabwright.recipe.large_tables import OpenTables

if TYPE_CHECKING:
    from tabwright.recipe.fitted import FittedRecipe


def record_function(recipe: "FittedRecipe") -> Callable[[Mapping[str, Any]], Fields]:
    tables, findings = recipe.open_tables()
    warn_of(findings)
    if isinstance(tables, OpenTables) and tables.large:
        raise TabwrightError(
            f"The table {min(tables.large)!r} is too large to hold for single records. Use transform."
        )
    run_steps = steps_function(recipe, tables)
    read_record = dict if recipe.format is None else RecordReader(recipe.format, recipe.needed).read
    read_by_steps = {column.name for column in recipe.read_by_steps}
    expected = {*recipe.needed, *read_by_steps}
    unread_numbers = [c.name for c in recipe.inputs if c.kind == "number" and c.name not in read_by_steps]

    def transform(record: Mapping[str, Any]) -> Fields:
        fields = read_record(record)
        is_complete = expected <= fields.keys() and not recipe.drops_unknown
        unmade = () if is_complete else recipe.unmade(fields)
        for name in unread_numbers:
            if isinstance(value := fields.get(name), float) and not math.isfinite(value):
                fields[name] = None
        fields = run_steps(fields)
        for name in unmade:
            fields.pop(name, None)
        return fields

    return transform


def steps_function(recipe: "FittedRecipe", tables: Mapping[str, pl.DataFrame]) -> Callable[[Fields], Fields]:
    """`recipe.apply` for the fields of one row that has been read. It changes the dict that it is given."""
    readers = [(column.name, value_reader(column)) for column in recipe.read_by_steps]
    functions = [
        compile_operation(operation, Context(stage.step.title, stage.before, tables=tables))
        for stage, operation in recipe.plan()
    ]

    def run_steps(fields: Fields) -> Fields:
        for name, read in readers:
            fields[name] = read(fields.get(name))
        for function in functions:
            fields = function(fields)
        return fields

    return run_steps
