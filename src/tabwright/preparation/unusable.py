"""The columns from which no model could learn, or of which a shared model could keep nothing."""

from collections.abc import Sequence

import polars as pl

from tabwright.core.disclosure import FEW_LEVELS, LEAST_ROWS
from tabwright.core.findings import Finding
from tabwright.core.schema import UTC_OFFSET_SUFFIX, Schema, series
from tabwright.preparation.cell_plan import CellPlan, Choice
from tabwright.preparation.evidence import evidence_of


def unusable(frame: pl.DataFrame, schema: Schema) -> list[Finding]:
    findings = []
    for column in schema.features:
        # A date's parts are those of its local time, even where the offset never changes.
        if column.name.endswith(UTC_OFFSET_SUFFIX) and column.name.removesuffix(UTC_OFFSET_SUFFIX) in schema:
            continue
        values = series(frame, column.name)
        if column.kind == "other":
            why = "holds nested or binary values"
        elif not values.count():
            why = "is empty in the training rows"
        elif not values.has_nulls() and values.n_unique() == 1:
            why = "has one value in all the training rows"
        else:
            continue
        findings.append(Finding("unusable", f"{column.name!r} {why}.", (column.name,)))
    return findings


def many_levelled(frame: pl.DataFrame, schema: Schema) -> list[str]:
    """The categories with so many levels that a rare one could be somebody's name."""
    names = [c.name for c in schema.features if c.kind == "category" or c.measure == "nominal"]
    return [name for name in names if series(frame, name).drop_nulls().n_unique() > FEW_LEVELS]


def only_rare(frame: pl.DataFrame, schema: Schema) -> list[Finding]:
    """The columns of which nothing would be left once rare levels are pooled."""
    why = f"has no value in {LEAST_ROWS} rows or more, and a model holds no rarer one without --keep-rows"
    rare = [
        schema[name]
        for name in many_levelled(frame, schema)
        if series(frame, name).drop_nulls().unique_counts().to_numpy().max() < LEAST_ROWS
    ]
    evidence = evidence_of(frame, schema)
    readable = {name for choice in CellPlan(frame, rare, evidence).choices() for name in columns_of(choice)}
    return [
        Finding("only_rare_levels", f"{name!r} {why}.", (name,), options=("keep_rows",))
        for name in (column.name for column in rare)
        if name not in readable
    ]


def columns_of(choice: Choice) -> Sequence[str]:
    return choice.step.columns if isinstance(choice.step.columns, tuple) else ()
