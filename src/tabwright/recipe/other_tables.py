"""A recipe's other tables, and reading them for training."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.core.schema import Schema
from tabwright.core.step import Step
from tabwright.engines.table import Rows
from tabwright.io.options import ReadOptions
from tabwright.io.urls import is_url, public_name
from tabwright.recipe.large_tables import OpenTables
from tabwright.recipe.order import checked_steps
from tabwright.recipe.runner import Fitting
from tabwright.recipe.stage import prefixed
from tabwright.recipe.table_coverage import coverage_findings, coverage_of
from tabwright.recipe.table_origins import TableOrigin, about_table
from tabwright.recipe.table_reading import TableRead, places_of, read_other_table, read_related_table

READ_OPTIONS = [option.name for option in fields(ReadOptions)]


@dataclass(frozen=True, eq=False, repr=False)
class OtherTable:
    """A table that steps can name, with how to read it and any steps that prepare it first."""

    source: Any
    """A frame, a database URL, a file, a folder, a file name with `*`, or a list of files to stack."""
    steps: Sequence[Step[Any]] = ()
    """Steps that learn nothing. They may name the tables declared before this one."""
    reasons: Sequence[str] = ()
    reading: Mapping[str, Any] = field(default_factory=dict)
    """Options of `tw.read`, such as `sheet`."""
    related: bool = False
    """Save no copy of it. It is read anew for new rows, and `--related` finds it by its name."""
    time: str | None = None
    """For a related table of events: the column by which a stale copy of it is noticed."""

    def __post_init__(self) -> None:
        steps, reasons = checked_steps(self.steps, self.reasons)
        for step in steps:
            if step.learns:
                raise UsageError(
                    f"{step.title} learns from the rows that it sees, so it cannot prepare another table. "
                    "Put it among the recipe's own steps, after the join."
                )
        for name in self.reading.keys() - READ_OPTIONS:
            raise UsageError(f"A table has no option {name!r}. {suggestion(name, READ_OPTIONS)}")
        ReadOptions(**self.reading)
        if not isinstance(self.related, bool) or not isinstance(self.time, str | None):
            raise UsageError("A table's option related is true or false, and its time is a column's name.")
        vars(self).update(steps=steps, reasons=reasons, source=places_of(self.source) or self.source)

    @property
    def places(self) -> tuple[str, ...]:
        """Absolute paths, or a URL without its password. Empty for a frame."""
        return tuple(map(_without_password, self.source)) if isinstance(self.source, tuple) else ()

    def __repr__(self) -> str:
        return f"OtherTable({list(self.places) or type(self.source).__name__}, steps={list(self.steps)})"


def with_other_tables(
    fitting: Fitting[Rows],
    tables: Mapping[str, OtherTable],
    engine: str | None = None,
    master: str | None = None,
    already_read: Mapping[str, TableRead] | None = None,
) -> Fitting[Rows]:
    """Read the tables afresh and run their own steps, so that the steps to be fitted can name them."""
    frames, origins, noticed = OpenTables(fitting.tables), dict(fitting.origins), list(fitting.findings)
    for name, table in tables.items():
        if table.source is None:
            raise TabwrightError(f"The table {name!r} has no path. Give it one in the recipe file.")
        try:
            read = (already_read or {}).get(name) or _read(table, engine, master)
            rows: Any = read.rows
            snapshot = read.frame if read.large else rows.frame
            start = Fitting(rows, Schema.of(read.frame), tables=OpenTables(frames), origins=dict(origins))
            end = start.through(table.steps)
            coverage = coverage_of(end.table, end.schema[table.time]) if table.time else None
        except TabwrightError as error:
            raise prefixed(f"In the table {name!r}: ", error) from None
        frames.add(name, end.table)
        origin = TableOrigin(
            snapshot, start.schema, table.places, dict(table.reading), read.format, end.stages
        )
        origins[name] = (
            replace(origin, related=True, coverage=coverage, given=table.source) if table.related else origin
        )
        noticed += about_table(name, [*read.findings, *end.findings])
    noticed += coverage_findings(
        {name: origins[name] for name in tables}, frames, fitting.table, fitting.schema
    )
    return replace(fitting, tables=frames, origins=origins, findings=tuple(noticed))


def _read(table: OtherTable, engine: str | None, master: str | None) -> TableRead:
    if table.related:
        return read_related_table(table.source, table.reading, engine, master)
    return read_other_table(table.source, table.reading)


def _without_password(place: str) -> str:
    if not is_url(place):
        return place
    settings = place.rpartition("@")[2].partition("?")[2].split("&")
    harmless = "&".join(
        each for each in settings if each and not re.search("(?i)pass|pwd|secret|token", each)
    )
    return public_name(place).replace(":***@", "@") + (f"?{harmless}" if harmless else "")
