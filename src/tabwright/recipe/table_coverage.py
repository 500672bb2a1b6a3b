"""The time that a related table covers, by which a stale or shortened copy of it is noticed."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tabwright.core import stats
from tabwright.core.expr import col
from tabwright.core.findings import Finding
from tabwright.core.record import Record
from tabwright.core.schema import Column, Schema
from tabwright.engines.local.table import LocalTable
from tabwright.engines.table import Table
from tabwright.recipe.large_tables import SAMPLED_ROWS, OpenTables
from tabwright.steps.helpers.timeline import check_clock

if TYPE_CHECKING:
    from tabwright.recipe.table_origins import TableOrigin


class Coverage(Record):
    """In seconds from 1970, or in the units of a numeric clock."""

    time: Column
    first: float
    slack: float
    """How long the table may go without a record, and not be stale."""


def coverage_of(table: Any, time: Column) -> Coverage | None:
    check_clock(time)
    x = col(time).as_number()
    values = (
        table.values(x) if isinstance(table, LocalTable) else table.sample(SAMPLED_ROWS, {"time": x})["time"]
    )
    moments = np.unique(values.drop_nulls().to_numpy())
    if len(moments) < 2:
        return None
    recent = moments[len(moments) // 2 - 1 :]  # An early stray date is no pause.
    return Coverage(time, float(moments[0]), float(max(2 * np.diff(recent).max(), np.ptp(recent) / 50)))


def coverage_findings(
    origins: Mapping[str, "TableOrigin"], tables: Mapping[str, pl.DataFrame], rows: Table, schema: Schema
) -> list[Finding]:
    """For each table that ends long before the rows do, or that has lost the early records of training."""
    time, opened, findings = schema.with_role("time"), OpenTables(tables), []
    covered = {name: origins[name].coverage for name in tables if name in origins}
    for name, coverage in covered.items():
        if (
            not coverage
            or not time
            or time.kind != coverage.time.kind
            or coverage.time.name not in tables[name]
        ):
            continue
        (latest,), x = rows.answer([stats.maximum(col(time).as_number())]), col(coverage.time).as_number()
        first, last = opened.rows_of(name).answer([stats.minimum(x), stats.maximum(x)])
        if latest is None or last is None:
            continue
        if latest - last > coverage.slack:
            message = (
                f"The table {name!r} is stale: it ends at {_shown(last, time)}, and the rows run to "
                f"{_shown(latest, time)}. Their features miss what happened between. Give a newer export."
            )
            findings.append(
                Finding(
                    "stale_table",
                    message,
                    (f"{name}.{coverage.time.name}",),
                    serious=True,
                    options=("related",),
                )
            )
        if first - coverage.first > max(coverage.slack, (last - coverage.first) / 4):
            message = (
                f"The table {name!r} starts at {_shown(first, time)}, but at {_shown(coverage.first, time)} "
                "in training, so features of the whole past fall short. Give its earlier records too."
            )
            findings.append(
                Finding(
                    "short_table",
                    message,
                    (f"{name}.{coverage.time.name}",),
                    serious=True,
                    options=("related",),
                )
            )
    return findings


def _shown(moment: float, time: Column) -> str:
    if time.kind != "date":
        return f"{moment:g}"
    return f"{datetime(1970, 1, 1) + timedelta(seconds=moment):%Y-%m-%d %H:%M}".removesuffix(" 00:00")
