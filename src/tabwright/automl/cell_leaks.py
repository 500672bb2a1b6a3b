"""Leaks that show only once cells are read: the target written as text, or as the time between two dates."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from tabwright import steps
from tabwright.core.errors import quoted
from tabwright.core.findings import Finding
from tabwright.core.schema import Column
from tabwright.evaluation.dataset import Dataset, numbers_in
from tabwright.evaluation.leaks import find_leaks
from tabwright.preparation.cell_plan import CellPlan


def leaks_in_cells(data: Dataset, kept: Collection[str]) -> list[Finding]:
    """Each names the columns to leave out."""
    dated = [c for c in data.schema if c.role == "time" and c.kind != "number"]
    planned = (
        choice.step for choice in CellPlan(data.frame, [*dated, *data.schema.features], None).choices()
    )
    readers = [step for step in planned if isinstance(step, steps.Quantities | steps.DateDifferences)]
    if not readers:
        return []
    read = data.fitting(0).through(readers)
    others = [c.name for c in data.schema.features if c.kind != "number"]
    findings: dict[tuple[str, ...], Finding] = {}
    for found in find_leaks(replace(data, frame=read.table.frame, schema=read.schema).without(others)):
        if all(name in data.schema for name in found.columns):
            continue
        blamed = (name if name in data.schema else _source(read.schema[name], data) for name in found.columns)
        if gone := tuple(name for name in dict.fromkeys(blamed) if name not in kept):
            findings.setdefault(
                gone, replace(found.saying(f"Read from {quoted(gone)}, ", found), columns=gone)
            )
    return list(findings.values())


def _source(made: Column, data: Dataset) -> str:
    """Of two dates, it is the later that was not known at the time."""
    sources = [c for c in data.schema.features if c.sources and set(c.sources) <= set(made.sources)]
    if len(sources) == 1:
        return sources[0].name
    return max(sources, key=lambda column: np.nanmean(numbers_in(data.frame, column))).name
