"""The copies of other tables that a fitted recipe saves: only what new rows need."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from tabwright.core.errors import counted, quoted
from tabwright.core.findings import Finding
from tabwright.core.operations import Across
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.stage import Stage
from tabwright.recipe.table_origins import tables_read
from tabwright.steps.helpers.join_step import LinkStep


def with_saved_copies(recipe: FittedRecipe, unused: Collection[str] = ()) -> FittedRecipe:
    """Its tables lose the columns that no step reads. Those read only for `unused` outputs are emptied."""
    stages, origins = recipe.stages, recipe.origins
    used, frames, copies = tables_read(stages, origins, unused), {}, {}
    findings = [finding for finding in recipe.findings if finding.kind != "holds_table"]
    every_stage = [*stages, *(stage for origin in origins.values() for stage in origin.stages)]
    for name, read in tables_read(stages, origins).items():
        origin, filled = origins[name], used[name]
        if origin.related:
            frames[name] = pl.DataFrame()
            copies[name] = replace(origin, snapshot=frames[name])
            continue
        if any(_reads_in_its_own_way(stage, name) for stage in every_stage):
            read = filled = set(origin.schema.names)
        own_sources = {c.name: set(c.sources) & set(origin.schema.names) for c in origin.prepared}
        snapshot = _narrowed(origin.snapshot, {each: {each} for each in origin.schema.names}, read, filled)
        # With no steps of its own the table is its snapshot, and is saved once.
        frames[name] = (
            _narrowed(recipe.tables[name], own_sources, read, filled) if origin.stages else snapshot
        )
        copies[name] = replace(origin, snapshot=snapshot, format=origin.format and origin.format.only(filled))
        shown = [each for each in origin.schema.names if each in filled]
        message = (
            f"The saved file holds {quoted(shown)} for the {counted(origin.snapshot.height, 'row')} of the "
            f"table {name!r}, so sharing it shares those."
        )
        findings.extend([Finding("holds_table", message)] if shown else [])
    return replace(recipe, tables=frames, origins=copies, findings=tuple(dict.fromkeys(findings)))


def _reads_in_its_own_way(stage: Stage, table: str) -> bool:
    """Only our own joins are known to declare every column that they read."""
    operation = stage.for_new_rows
    return (
        isinstance(operation, Across) and table in operation.tables and not isinstance(stage.step, LinkStep)
    )


def _narrowed(
    frame: pl.DataFrame, sources: Mapping[str, set[str]], read: set[str], filled: set[str]
) -> pl.DataFrame:
    kept = (values for values in frame.iter_columns() if sources[values.name] <= read)
    return pl.DataFrame([v if sources[v.name] <= filled else v.clear(frame.height) for v in kept])
