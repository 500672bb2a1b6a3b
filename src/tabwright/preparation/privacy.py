"""Making a model fit to hand to a stranger, and saying what it holds all the same."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from tabwright.core.disclosure import FEW_LEVELS, LEAST_ROWS, masked, rounded_range
from tabwright.core.errors import quoted
from tabwright.core.findings import Finding
from tabwright.core.result import rewritten
from tabwright.core.schema import Column, series
from tabwright.io.table_format import ColumnFormat, TableFormat
from tabwright.io.values.missing import DOUBTFUL
from tabwright.models import Learner
from tabwright.preparation.assembly import Assembled
from tabwright.profiling.columns import ColumnProfile, NumberSummary
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.table_copies import with_saved_copies

M = TypeVar("M")
_CARE = "Share it only with those who may see them."


class Disclosure:
    """What one model's saved files may hold. `inputs` are the assembled columns that its `recipes` use."""

    def __init__(
        self, assembled: Assembled, inputs: Collection[str], recipes: Sequence[FittedRecipe], hides_rare: bool
    ) -> None:
        self.assembled, self.hides_rare = assembled, hides_rare
        self.assembly, self.format = assembled.assembly, assembled.format
        self.stages = [stage for recipe in dict.fromkeys(recipes) for stage in recipe.stages]
        schema = assembled.fitting.schema
        used = {*inputs, *(c.name for c in schema if c.role in ("target", "time", "weight"))}
        # A group's values say who a row is about, so they are not kept even where a step goes by them.
        groups = {column.name for column in schema if column.role == "group"}
        sources = self.format.only(set(assembled.assembly.inputs_behind([*used])) - (groups - used))
        self.read = used | {column.name for column in sources.columns}
        self.unused = set(schema.names) - used
        read_later = {name for stage in self.assembly.stages for name in stage.reads}
        idle = set(self.assembly.outputs.names) - used - groups - read_later - set(assembled.row_keys)
        self.copies = with_saved_copies(self.assembly, idle)

    def findings(self, found: Sequence[Finding], learners: Sequence[Learner] = ()) -> Iterator[Finding]:
        """`found`, and then what the file holds that it would not by default."""
        yield from self._about_copies(found)
        holders = [learner.name for learner in learners if learner.holds_rows]
        holders += [stage.step.title for stage in self.stages if stage.step.holds_rows]
        if holders:
            message = f"The model file holds training rows, for {' and '.join(dict.fromkeys(holders))}."
            yield Finding("holds_rows", f"{message} {_CARE}", serious=True)
        if names := tuple(name for name, rare in self._rare.items() if rare - self._hidden[name]):
            message = f"The model file lists levels of {quoted(names)} that have under {LEAST_ROWS} rows."
            yield Finding("holds_rare_levels", f"{message} {_CARE}", names, serious=True)

    def applied_to(self, model: M, public: Collection[str] = ()) -> M:
        """The model without the values that it does not need. Its findings may quote `public` texts."""
        origins = self.assembly.origins
        schemas = [self.assembly.inputs, self.assembly.outputs, *(each.prepared for each in origins.values())]
        quotable = {*public, *DOUBTFUL, *origins, *(name for schema in schemas for name in schema.names)}
        quotable |= {word for column in self.format.columns for word in (column.unit, *column.missing_words)}

        def change(record: Any) -> Any:
            if isinstance(record, Finding):
                return masked(record, quotable)
            if isinstance(record, Column) and record.order and record.name in self.assembly.inputs:
                return replace(record, order=self._listed(record.name, record.order))
            if isinstance(record, ColumnProfile) and record.kind == "number" and record.numbers:
                return replace(record, numbers=_without_extremes(record.numbers))
            if isinstance(record, TableFormat) and record == self.format:
                return replace(record, columns=tuple(map(self._format, record.columns)))
            if isinstance(record, FittedRecipe) and record.origins:
                findings, copies = tuple(self._about_copies(record.findings)), self.copies
                return replace(record, findings=findings, tables=copies.tables, origins=copies.origins)
            return record

        return rewritten(model, change)

    def _about_copies(self, found: Sequence[Finding]) -> list[Finding]:
        """The recipe's own account of its tables was made before it was known what the model uses."""
        held = [finding for finding in self.copies.findings if finding.kind == "holds_table"]
        return [*(finding for finding in found if finding.kind != "holds_table"), *held]

    def _format(self, column: ColumnFormat) -> ColumnFormat:
        listed = self._listed(column.name, column.categories)
        column = replace(column, categories=listed, pooled=len(listed) < len(column.categories))
        if column.name not in self.read:
            return replace(column, low=None, high=None, magnitudes=())
        if column.kind != "number" or column.low is None or column.high is None:
            return column
        low, high = rounded_range(column.low, column.high)
        return replace(
            column, low=low, high=high, magnitudes=tuple(float(f"{m:.3g}") for m in column.magnitudes)
        )

    def _listed(self, name: str, levels: tuple[Any, ...]) -> tuple[Any, ...]:
        hidden = self._hidden.get(name, ())
        return tuple(level for level in levels if name in self.read and level not in hidden)

    @cached_property
    def _rare(self) -> dict[str, set[Any]]:
        """The rare levels of each column of many levels, as read or as assembled."""
        reading, fitting, rare = self.assembled.reading, self.assembled.fitting, {}
        targets = [column.name for column in fitting.schema if column.role == "target"]
        for schema, frame in ((fitting.schema, fitting.table.frame), (reading.schema, reading.frame)):
            for column in (c for c in schema if c.kind == "category" and c.name in self.read):
                counts = dict(series(frame, column.name).drop_nulls().alias("").value_counts().iter_rows())
                counts |= self.assembled.level_counts.get(column.name, {})
                if len(counts) > FEW_LEVELS and column.name not in targets:
                    rare[column.name] = {n for n in (*counts, *column.order) if counts.get(n, 0) < LEAST_ROWS}
        return rare

    @cached_property
    def _hidden(self) -> dict[str, set[Any]]:
        """The rare levels that no step has learned."""
        hidden = {name: set(rare) if self.hides_rare else set() for name, rare in self._rare.items()}
        # An item of a list may be a rare level by itself, but it was learned from all the rows that list it.
        # Planned steps learn no rare level, though one may equal another column's common level.
        own = self.stages if self.assembled.steps_to_do else []
        for stage in (each for each in own if getattr(each.step, "min_count", 0) < LEAST_ROWS):
            # A level may be rare in one column and common in another, so each column's state is taken alone.
            is_by_column = isinstance(stage.state, Mapping) and stage.state.keys() == set(stage.columns)
            parts = (
                [([c], stage.state[c]) for c in stage.columns]
                if is_by_column
                else [(stage.columns, stage.state)]
            )
            for columns, state in parts:
                for name in hidden.keys() & set(stage.before.sources_of(columns)):
                    hidden[name] -= set(_texts(state)) - {getattr(stage.step, "label", None)}
        return hidden


def _without_extremes(numbers: NumberSummary) -> NumberSummary:
    edges = numbers.histogram.edges
    (low, high), (first, last) = rounded_range(numbers.low, numbers.high), rounded_range(edges[0], edges[-1])
    histogram = replace(numbers.histogram, edges=(first, *edges[1:-1], last))
    return replace(numbers, low=low, high=high, histogram=histogram)


def _texts(state: Any) -> Iterator[str]:
    if isinstance(state, str):
        yield state
    elif is_dataclass(state):
        yield from _texts([getattr(state, each.name) for each in fields(state)])
    elif isinstance(state, Mapping | tuple | list):
        for item in state.items() if isinstance(state, Mapping) else state:
            yield from _texts(item)
