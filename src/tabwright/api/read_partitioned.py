"""A first reading on another engine, for `clean`, `read` and `profile`. A sample settles the types."""

from dataclasses import dataclass
from typing import Any, get_args

import polars as pl

from tabwright.core.findings import Finding
from tabwright.core.frames import only
from tabwright.core.schema import series, unused_name
from tabwright.engines.choose import open_partitioned
from tabwright.engines.partitioned.partitions import Made, Partitions
from tabwright.io.cells import Cells
from tabwright.io.new_rows.table import read_like, without_checks
from tabwright.io.read.reading import Reading
from tabwright.io.read.table import read_table
from tabwright.io.values.context import Change
from tabwright.options import TableOptions

_BAD, _NOTES = "\x1fbad", "\x1fnotes"
_REMEDY = "To keep the column as written, pass --type COLUMN=category (types= in Python)."
_COUNTED_IN_FULL = {"unreadable", "bad_rows", "skipped_rows", *get_args(Change)} - {"spelling"}


@dataclass(frozen=True)
class PartitionedReading:
    sample: Reading
    partitions: Partitions
    """The sample's columns, then whether each row is bad, and its note."""
    findings: list[Finding]

    def table(self, *, with_notes: bool) -> Partitions:
        """As in memory, there is a column of notes only if some row has one."""
        names = self.sample.frame.columns
        counts = self.partitions.collect(lambda frame, _: frame.count(), [_NOTES]) if with_notes else None
        notes = [] if counts is None or not counts.to_series().sum() else [unused_name("notes", names)]
        return self.partitions.map(
            lambda frame, _: (only(frame, names).with_columns(frame[_NOTES].alias(n) for n in notes), ())
        )

    def counts(self) -> tuple[int, dict[str, int]]:
        """The sound rows, and each column's missing values among them."""
        names = self.sample.frame.columns

        def counted(frame: pl.DataFrame, _: int) -> pl.DataFrame:
            sound = only(frame, names).filter(~frame[_BAD])
            missing = [
                (each.is_null() | each.is_nan() if each.dtype.is_float() else each.is_null())
                for each in sound
            ]
            return pl.DataFrame([[sound.height, *(each.sum() for each in missing)]], orient="row")

        rows, *missing = self.partitions.collect(counted).sum().row(0)
        return rows, dict(zip(names, missing, strict=True))


def read_partitioned(
    source: Any, options: TableOptions, target: str | None = None
) -> PartitionedReading | None:
    """None for a table that is to be read in memory, as any but a Spark frame is by default."""
    opened = open_partitioned(source, options, options.engine or "local", options.master)
    if opened is None:
        return None
    cells = opened.typing_sample(target=target)
    sample = read_table(cells, options, target=target)
    format, names = without_checks(sample.format), sample.frame.columns

    def typed(cells: Cells) -> Reading:
        present = [name for name in format.names if name in cells.frame]
        return read_like(
            cells, format, options, needed=present, bad_rows_are="not to be trained on", if_unreadable=_REMEDY
        )

    usual = _usual_spellings(typed(cells), sample)

    def read(cells: Cells) -> Made:
        reading = typed(cells)
        frame, notes = reading.frame, reading.notes
        for name in (name for name in usual if name in frame):
            written = series(frame, name)
            respelt = written.replace_strict(usual[name], default=None, return_dtype=pl.String)
            note = f"{name}: '" + written + "' read as '" + respelt + "'"
            frame = frame.with_columns(respelt.fill_null(written).alias(name))
            notes = (notes + "; " + note).fill_null(notes).fill_null(note)
        frame = only(frame, [name for name in names if name in frame])
        made = frame.with_columns(reading.bad_rows.alias(_BAD), notes.alias(_NOTES))
        return made, [each for each in reading.findings if each.kind in _COUNTED_IN_FULL]

    partitions = opened.map(read)
    findings = [
        *partitions.findings,
        *(each for each in sample.findings if each.kind not in _COUNTED_IN_FULL),
    ]
    if (sampled := sample.frame.height) < partitions.height:
        message = (
            f"The columns' types, codes for missing values and usual spellings come from {sampled:,} of the "
            f"{partitions.height:,} rows, at random. To set a type, pass --type (types= in Python)."
        )
        findings.append(Finding("sampled", message, options=("types",)))
    return PartitionedReading(sample, partitions, findings)


def _usual_spellings(as_written: Reading, tidied: Reading) -> dict[str, dict[str, str]]:
    """For each column that has any, the rare spellings that a first reading changed."""
    found = {}
    for name in {name for each in tidied.findings if each.kind == "spelling" for name in each.columns}:
        pairs = pl.DataFrame({"rare": series(as_written.frame, name), "usual": series(tidied.frame, name)})
        found[name] = dict(pairs.filter(pairs["rare"] != pairs["usual"]).unique().iter_rows())
    return {name: found[name] for name in tidied.frame.columns if found.get(name)}
