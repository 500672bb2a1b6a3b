"""Stacking sources that name, spell and measure the same things differently."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import Annotated, Any, TypeAlias

import polars as pl
from pydantic import BeforeValidator, ConfigDict, with_config
from typing_extensions import TypedDict

from tabwright.core.context import Context
from tabwright.core.errors import TabwrightError, UsageError, quoted, suggestion
from tabwright.core.findings import Tally
from tabwright.core.operations import Across
from tabwright.core.options import Names
from tabwright.core.schema import Column, Kind, Schema, kind_of, series
from tabwright.core.step import Rows, TableStep
from tabwright.core.target import label_of
from tabwright.steps.helpers.draft_dictionary import draft_dictionary
from tabwright.steps.helpers.keys import other_columns
from tabwright.steps.refusals import refuse_taken

MAIN = "main"
"""What a dictionary calls the table that the recipe is run on."""


def _as_labels(terms: Any) -> Any:
    return {label_of(term): to for term, to in terms.items()} if isinstance(terms, Mapping) else terms


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
class SourceColumn(TypedDict, total=False):
    column: str
    terms: Annotated[dict[str, str | None], BeforeValidator(_as_labels)]
    times: float
    plus: float


Dictionary: TypeAlias = Mapping[str, Mapping[str, str | SourceColumn]]


class Harmonise(TableStep[tuple[Column, ...]]):
    """Stack other tables under the training rows, through a dictionary of what their columns mean.

    Columns that already share a name need no entry. New rows are written like the main table: they go
    through its entries, and nothing is stacked under them. `Harmonise.suggest` drafts a dictionary.

    >>> dictionary = {
    ...     "kg": {"main": "weight", "clinic": {"column": "lb", "times": 0.4536}},
    ...     "sex": {"clinic": {"terms": {"F": "female", "M": "male"}}},
    ... }
    >>> step, clinic = Harmonise(tables="clinic", dictionary=dictionary), dict(lb=[100], sex=["F"])
    >>> demo(step, tables={"clinic": clinic}, weight=[70], sex=["male"])
    {'kg': [70.0, 45.36], 'sex': ['male', 'female']}
    """

    columns: None = field(default=None, kw_only=False)
    """Not used: the dictionary names the columns."""
    tables: Names = ()
    """The names of the tables to stack."""
    dictionary: Dictionary = field(default_factory=dict)
    """For each meaning, and each source (`main` or a table), the column's name; or `column`, with `terms`
    to translate, or with `times` and `plus` to convert a unit. Terms that are not listed stay as they are."""
    source_as: str | None = None
    """The name for a column that says which source each row came from."""

    @classmethod
    def suggest(cls, main: pl.DataFrame, tables: Mapping[str, pl.DataFrame]) -> "Harmonise":
        """A draft to read and correct, from similar names, units in names, and similar terms."""
        return cls(tables=list(tables), dictionary=draft_dictionary(main, tables))

    def validate(self) -> None:
        sources = [MAIN, *self.tables]
        if len(set(sources)) < len(sources):
            raise UsageError(f"list each table once, and call none of them {MAIN!r}.")
        for meaning, entries in self.dictionary.items():
            for source in entries:
                if source not in sources:
                    raise UsageError(
                        f"{meaning!r} names the source {source!r}. {suggestion(source, sources)}"
                    )
                entry = self._entry(meaning, source)
                if "terms" in entry and entry.keys() & {"times", "plus"}:
                    raise UsageError(f"{meaning!r} has both terms and a unit for {source!r}. Keep one.")

    def select(self, schema: Schema) -> list[Column]:
        return list(schema)

    def fit(self, columns: Sequence[Column], context: Context) -> tuple[Column, ...]:
        schema = context.schema
        meanings = {name: name for name in schema.names}
        for meaning, entries in self.dictionary.items():
            if MAIN in entries:
                meanings[schema[self._entry(meaning, MAIN)["column"]].name] = meaning
        if len(set(meanings.values())) < len(meanings):
            repeated = [name for name in schema.names if list(meanings.values()).count(name) > 1]
            raise TabwrightError(f"Two columns would both be called {quoted(repeated)}. Drop or rename one.")
        outputs = [
            self._output(name, context) for name in dict.fromkeys([*meanings.values(), *self.dictionary])
        ]
        for table in self.tables:
            frame = context.table(table)
            used = {column.name: self._entry(column.name, table)["column"] for column in outputs}
            if absent := [meaning for meaning, name in used.items() if name not in frame]:
                context.note(
                    "absent_columns", f"the table {table!r} has nothing for {quoted(absent)}.", *absent
                )
            if spare := [name for name in frame.columns if name not in used.values()]:
                context.note("unused_columns", f"left out {quoted(spare)} of the table {table!r}.")
        if self.source_as:
            refuse_taken(self.source_as, [column.name for column in outputs], "source_as")
            outputs.append(Column(self.source_as, "category", sources=(f"{MAIN}.{self.source_as}",)))
        return tuple(outputs)

    def describe(self, columns: Sequence[Column], state: tuple[Column, ...]) -> Rows:
        return [{"column": column.name, "kind": column.kind, "from": column.sources} for column in state]

    def plan(self, columns: Sequence[Column], state: tuple[Column, ...], schema: Schema) -> Across:
        def translate(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            names = {*schema.names, *(column.name for column in state)}
            extra = [values for values in frame if values.name not in names]
            return self._translated(frame, MAIN, state).with_columns(extra)

        def stack(frame: pl.DataFrame, context: Context) -> pl.DataFrame:
            sources = {MAIN: frame} | {table: context.table(table) for table in self.tables}
            for table in self.tables:
                added = Tally(sources[table].height, "row")
                context.note("rows", ("added ", added, f" of the table {table!r}."))
            parts = [self._translated(part, source, state) for source, part in sources.items()]
            return _stacked(parts)

        alone = Across(schema.names, state, schema.names, translate, ())
        if not self.tables:
            return alone
        return replace(
            alone, function=stack, together=None, keeps_rows=False, tables=self.tables, for_new_rows=alone
        )

    def _entry(self, meaning: str, source: str) -> SourceColumn:
        entry = self.dictionary.get(meaning, {}).get(source, meaning)
        return {"column": entry} if isinstance(entry, str) else {"column": meaning, **entry}

    def _output(self, meaning: str, context: Context) -> Column:
        """Describe one meaning, on whose kind its sources must agree."""
        found: dict[str, Column] = {}
        for source in (MAIN, *self.tables):
            entry, listed = self._entry(meaning, source), source in self.dictionary.get(meaning, {})
            name = entry["column"]
            if source == MAIN and (listed or name in context.schema):
                column = replace(context.schema[name], sources=(name,))
            elif source != MAIN and (listed or name in context.table(source)):
                (values,) = other_columns(context, source, [name])
                if not values.count():
                    continue
                column = Column(name, kind_of(values), sources=(f"{source}.{name}",))
            else:
                continue
            if entry.keys() & {"times", "plus"} and column.kind != "number":
                raise TabwrightError(f"{name!r} of {source!r} holds no numbers to convert. Use terms for it.")
            found[source] = replace(column, kind="category", order=()) if "terms" in entry else column
        kinds: dict[Kind, str] = {"category" if c.kind == "text" else c.kind: s for s, c in found.items()}
        if len(kinds) != 1:
            held = " and ".join(f"a {kind} column in {source!r}" for kind, source in kinds.items())
            raise TabwrightError(
                f"{meaning!r} is {held or 'in none of the sources'}. Give it terms, or one type with SetType."
            )
        sources = tuple(source for column in found.values() for source in column.sources)
        return replace(next(iter(found.values())), name=meaning, sources=sources)

    def _translated(self, frame: pl.DataFrame, source: str, outputs: Sequence[Column]) -> pl.DataFrame:
        made = []
        for column in outputs:
            entry = self._entry(column.name, source)
            if column.name == self.source_as:
                values = pl.repeat(source, frame.height, eager=True)
            elif entry["column"] not in frame:
                values = pl.Series(dtype=_EMPTY.get(column.kind, pl.String)).clear(frame.height)
            else:
                values = _converted(series(frame, entry["column"]), entry)
            made.append(values.alias(column.name))
        return pl.DataFrame(made)


_EMPTY: dict[Kind, Any] = {"number": pl.Float64, "boolean": pl.Boolean, "date": pl.Date, "time": pl.Time}


def _converted(values: pl.Series, entry: SourceColumn) -> pl.Series:
    if "terms" in entry:
        terms = {
            level: entry["terms"].get(label := label_of(level), label)
            for level in values.drop_nulls().unique()
        }
        if not terms:
            return pl.Series(dtype=pl.String).clear(len(values))
        return values.replace_strict(terms, default=None, return_dtype=pl.String)
    if entry.keys() & {"times", "plus"}:
        return values.cast(pl.Float64) * entry.get("times", 1.0) + entry.get("plus", 0.0)
    return values


def _stacked(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    columns = []
    for named in zip(*parts, strict=True):
        name, sources = named[0].name, [values.alias("value") for values in named]
        filled = [values for values in sources if values.count()] or sources[:1]
        if len({getattr(values.dtype, "time_zone", None) for values in filled}) > 1:
            raise TabwrightError(f"The sources of {name!r} differ in time zone. Give them the same.")
        frames = [(p if p.count() else filled[0].clear(len(p))).to_frame() for p in sources]
        columns.append(pl.concat(frames, how="vertical_relaxed").to_series().alias(name))
    return pl.DataFrame(columns)
