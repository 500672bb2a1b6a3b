"""`tabwright clean`."""

from tabwright.cli.arguments import Data, Out, OutTable, Overwrite
from tabwright.cli.flags import with_flags
from tabwright.cli.output import Output
from tabwright.cli.terminal import show_findings
from tabwright.options import TableOptions


@with_flags(TableOptions)
def clean(
    data: Data, out: Out, options: TableOptions, out_table: OutTable = None, overwrite: Overwrite = False
) -> None:
    """Read and tidy a table: the same rows, with the right types."""
    from tabwright.api.read_partitioned import read_partitioned
    from tabwright.core.schema import unused_name
    from tabwright.io.read.table import read_table

    output = Output(out, out_table, overwrite, data, options)
    if large := read_partitioned(data, output.reading):
        show_findings([finding for finding in large.findings if finding.kind != "identifier"])
        output.write(large.table(with_notes=True))
        return
    result = read_table(data, output.reading)
    frame = result.frame
    if result.notes.count():
        frame = frame.with_columns(result.notes.alias(unused_name("notes", frame.columns)))
    show_findings([finding for finding in result.findings if finding.kind != "identifier"])
    output.write(frame)
