"""What stood around a table's records, kept so that a file of a few rows can be read as a larger one was."""

from tabwright.core.record import Record


class Layout(Record):
    labels: tuple[int, ...] = ()
    """Checksums of the cells in the header's further rows, such as units and codes."""
    sections: tuple[str, ...] = ()
    """The columns that were made from section titles."""
    title_line: int = 0
    """How many lines above each header its section's title stood, or 0 if none did."""
    has_total: bool = False
    """Whether the table ended in a total, or in a row that may be one."""
    is_settled: bool = False
    """Whether most files of a folder are laid out so, which outweighs weak signs in one of them."""
