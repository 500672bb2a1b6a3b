"""The table that a command writes."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from tabwright.cli.terminal import say, show_findings
from tabwright.core.errors import counted
from tabwright.core.findings import Finding
from tabwright.io.files.inputs import note_input
from tabwright.io.options import ReadOptions
from tabwright.io.urls import is_url, public_name

if TYPE_CHECKING:
    import polars as pl

    from tabwright.io.write.table import Frames

R = TypeVar("R", bound=ReadOptions)


class Output(Generic[R]):
    """A table to write, checked before the work begins."""

    def __init__(
        self, out: str, out_table: str | None, overwrite: bool, data: str | None, reading: R
    ) -> None:
        from tabwright.io.write.table import check_destination

        self.out, self.table, self.overwrite = out, out_table or reading.table, overwrite
        names_the_output = is_url(out) and not out_table and not is_url(data or "")
        self.reading = replace(reading, table=None) if names_the_output else reading
        if data and not is_url(data):
            note_input(Path(data).expanduser())  # So that the refusal does not suggest --overwrite.
        check_destination(out, table=self.table, overwrite=overwrite)

    def write(self, frame: Any) -> None:
        """`frame` is a Polars frame, or the `Partitions` of another engine."""
        from tabwright.engines.partitioned.partitions import Partitions
        from tabwright.io.write.table import write_table

        if isinstance(frame, Partitions):
            findings = self.write_frames(frame.frames, frame.layout.schema)
        else:
            findings = write_table(frame, self.out, table=self.table, overwrite=self.overwrite)
        self.announce(findings, frame.height, frame.width)

    def write_frames(self, frames: "Frames", schema: "pl.Schema") -> list[Finding]:
        from tabwright.io.write.table import write_partitions

        return write_partitions(frames, schema, self.out, table=self.table, overwrite=self.overwrite)

    def announce(self, findings: Iterable[Finding], height: int, width: int) -> None:
        show_findings(findings)
        if self.out != "-":
            place = f"table {self.table!r} of {public_name(self.out)}" if is_url(self.out) else self.out
            say(f"Wrote {counted(height, 'row')} and {counted(width, 'column')} to {place}.")
