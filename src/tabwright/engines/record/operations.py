"""The engine for a single record, held as a dict."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError
from tabwright.core.operations import Across, ColumnOperation, Compute
from tabwright.engines.local.expressions import DTYPES
from tabwright.engines.local.table import LocalTable
from tabwright.engines.record.expressions import as_output

Fields = dict[str, Any]


def compile_operation(operation: ColumnOperation, context: Context) -> Callable[[Fields], Fields]:
    """A function that may change the dict that it is given."""
    if isinstance(operation, Compute):
        outputs, drop = [(name, as_output(expr)) for name, expr in operation.outputs.items()], operation.drop

        def compute(record: Fields) -> Fields:
            made = {name: function(record) for name, function in outputs}
            for name in drop:
                record.pop(name, None)
            record.update(made)
            return record

        return compute

    if isinstance(operation, Across) and not (operation.keeps_rows and operation.together in ((), [])):
        raise TabwrightError(
            f"{context.title} reads other rows, so one record is not enough. "
            f"Use transform with {operation.history or 'all the rows that belong together'}."
        )
    empty = {c.name: DTYPES["text" if c.kind == "category" else c.kind] for c in context.schema}

    def through_frame(record: Fields) -> Fields:
        row = [
            pl.Series(name, [v], dtype=empty.get(name) if v is None else None) for name, v in record.items()
        ]
        fresh = replace(context, findings=[])  # Or the notes on every record would pile up.
        return LocalTable(pl.DataFrame(row)).run(operation, fresh).frame.row(0, named=True)

    return through_frame
