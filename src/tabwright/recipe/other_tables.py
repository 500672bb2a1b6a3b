"""A recipe's other tables, and reading them for training."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import polars as pl

from tabwright.core.errors import TabwrightError, UsageError, suggestion
from tabwright.core.schema import Schema
from tabwright.core.step import Step
from tabwright.engines.local.table import LocalTable
from tabwright.engines.table import Rows
from tabwright.io.options import ReadOptions
from tabwright.io.urls import is_url, public_name
from tabwright.recipe.order import checked_steps
from tabwright.recipe.runner import Fitting
from tabwright.recipe.stage import prefixed
from tabwright.recipe.table_origins import TableOrigin, about_table, places_of, read_other_table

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
        vars(self).update(steps=steps, reasons=reasons, source=places_of(self.source) or self.source)

    @property
    def places(self) -> tuple[str, ...]:
        """Absolute paths, or a URL without its password. Empty for a frame."""
        return tuple(map(_without_password, self.source)) if isinstance(self.source, tuple) else ()

    def __repr__(self) -> str:
        return f"OtherTable({list(self.places) or type(self.source).__name__}, steps={list(self.steps)})"


def with_other_tables(fitting: Fitting[Rows], tables: Mapping[str, OtherTable]) -> Fitting[Rows]:
    """Read the tables afresh and run their own steps, so that the steps to be fitted can name them."""
    frames: dict[str, pl.DataFrame] = {}
    origins, noticed = {}, list(fitting.findings)
    for name, table in tables.items():
        if table.source is None:
            raise TabwrightError(f"The table {name!r} has no path. Give it one in the recipe file.")
        try:
            frame, format, findings = read_other_table(table.source, table.reading)
            start = Fitting(LocalTable.of(frame), Schema.of(frame), tables=dict(frames))
            end = start.through(table.steps)
        except TabwrightError as error:
            raise prefixed(f"In the table {name!r}: ", error) from None
        frames[name] = end.table.frame
        origins[name] = TableOrigin(
            start.table.frame, start.schema, table.places, dict(table.reading), format, end.stages
        )
        noticed += about_table(name, [*findings, *end.findings])
    return replace(fitting, tables=frames, origins=origins, findings=tuple(noticed))


def _without_password(place: str) -> str:
    if not is_url(place):
        return place
    settings = place.rpartition("@")[2].partition("?")[2].split("&")
    harmless = "&".join(
        each for each in settings if each and not re.search("(?i)pass|pwd|secret|token", each)
    )
    return public_name(place).replace(":***@", "@") + (f"?{harmless}" if harmless else "")
