"""`tabwright clean`."""

from tabwright.cli.arguments import Data, Out, OutTable, Overwrite
from tabwright.cli.flags import with_flags
from tabwright.cli.output import Output
from tabwright.cli.terminal import show_findings
from tabwright.io.options import ReadOptions


@with_flags(ReadOptions)
def clean(
    data: Data, out: Out, options: ReadOptions, out_table: OutTable = None, overwrite: Overwrite = False
) -> None:
    """Read and tidy a table: the same rows, with the right types."""
    from tabwright.core.schema import unused_name
    from tabwright.io.read.table import read_table

    output = Output(out, out_table, overwrite, data, options)
    result = read_table(data, output.reading)
    frame = result.frame
    if result.notes.count():
        frame = frame.with_columns(result.notes.alias(unused_name("notes", frame.columns)))
    show_findings([finding for finding in result.findings if finding.kind != "identifier"])
    output.write(frame)
