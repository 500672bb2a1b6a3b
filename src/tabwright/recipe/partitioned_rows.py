"""Reading new rows that come in partitions: streamed, or on Spark."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.findings import Finding
from tabwright.engines.choose import spark_engine
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.partitions import Made, Partitions
from tabwright.engines.partitioned.source import PartitionedSource, at_random, source_of
from tabwright.engines.partitioned.table import PartitionedTable
from tabwright.io.cells import Cells
from tabwright.io.new_rows.conventions import ABOUT_CONVENTIONS, Conventions, telling_rows
from tabwright.io.new_rows.table import load_like

if TYPE_CHECKING:
    from tabwright.recipe.new_rows import RowReader

UNSETTLED = Finding("unsettled", "This partition cannot be read without the evidence of the others.")


def read_partitioned(
    reader: "RowReader", source: Any
) -> tuple[PartitionedTable, str, list[str], list[Finding]]:
    """As `RowReader.read_whole`, for a Spark frame, `Partitions` or a `PartitionedSource`."""
    source = spark_engine(source).take_in(source) if reader.from_spark else source
    if isinstance(source, Partitions) and reader.recipe.format is None:
        source = source_of(source, plain=False)
    else:
        source = source_of(source) if isinstance(source, Partitions) else source
        reader = with_format_of(source, reader)
    partitions, findings = _read_all(reader, source)
    present = reader.present(source.model, list(partitions.layout.schema))
    return PartitionedTable(partitions), source.model.name, present, [*source.model.findings, *findings]


def with_format_of(source: PartitionedSource, reader: "RowReader") -> "RowReader":
    needs_sample = source.rows and reader.recipe.format is None
    return reader.with_format(source.typing_sample() if needs_sample else None)


def _read_all(reader: "RowReader", source: PartitionedSource) -> tuple[Partitions, list[Finding]]:
    """If any partition writes its dates or numbers otherwise than training did, all give their evidence."""
    partitions = source.map(partial(read_if_as_in_training, reader))
    if reader.format is None or UNSETTLED not in partitions.findings:
        return partitions, partitions.findings
    format, options, chosen, about = reader.format, reader.options, Conventions(), []
    if source.rows:
        some = at_random(source.typing_rows / source.rows / 10, 0)
        sample = source.sample(lambda c: telling_rows(load_like(c, format, options), format) | some(c))[0]
        about = [f for f in replace(reader, chosen=chosen).read(sample)[1] if f.kind in ABOUT_CONVENTIONS]
    partitions = source.map(partial(_read_one, replace(reader, options=chosen.imposed_on(options))))
    return partitions, [*about, *partitions.findings]


def _read_one(reader: "RowReader", cells: Cells) -> Made:
    frame, findings = reader.read(cells)
    return LocalTable.of(frame).frame, findings


def read_if_as_in_training(reader: "RowReader", cells: Cells) -> Made:
    chosen = Conventions()
    try:
        made = _read_one(replace(reader, chosen=chosen), cells)
    except TabwrightError:
        if not chosen.unlike_training:
            raise
    return (pl.DataFrame(), [UNSETTLED]) if chosen.unlike_training else made
