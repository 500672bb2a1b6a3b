"""How a table was read, kept with a model so that new rows are read the same way."""

from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from typing import Any

from tabwright.core.letter_case import CaseRule
from tabwright.core.record import Record
from tabwright.core.schema import Kind


class ColumnFormat(Record):
    name: str
    kind: Kind
    identifier: bool = False
    had_gaps: bool = False
    missing_words: tuple[str, ...] = ()
    """Words that are missing in this column beyond the usual ones, such as `NA` in a target."""

    whole: bool = False
    decimal: str | None = None
    unit: str = ""
    multipliers: bool = False
    """Whether numbers were shortened as in 19M, so that the B of 3B is a billion and no unit."""
    sentinels: tuple[float, ...] = ()
    marker: str | None = None
    """The name of the column that tells sentinels from empty cells, where there were both."""
    marked_word: str = ""
    """A word such as `new`, which that column tells from other gaps in place of sentinels."""
    unit_sizes: tuple[tuple[str, float], ...] = ()
    """If set, a range is read as its middle, and these units are converted to the column's."""
    below_flag: str | None = None
    above_flag: str | None = None
    """The names of the indicator columns for values such as `<0.8` and `>200`, where there were any."""
    negative_side: str | None = None
    """`CR` or `DR`: the mark of negative amounts, where amounts had these."""
    duration: str | None = None
    """For durations, which are held as seconds: whether 13:45 is `h:mm` or `m:ss`."""
    low: float | None = None
    high: float | None = None
    """The range of numbers, or of dates in days from 1970."""
    magnitudes: tuple[float, ...] = ()
    """The 5th, 50th and 95th percentiles of the sizes of the numbers other than zero."""

    date_order: str | None = None
    time_unit: str | None = None
    """`us` or `ns` for dates with a time of day, and None for plain dates."""
    utc_offset: float | None = None
    """The usual offset in hours, where times are held as UTC instants."""
    offset_column: str | None = None
    time_zone: str | None = None
    """The zone into which new times are put. None for plain times, and for those of several places."""

    categories: tuple[str, ...] = ()
    """Commonest first. Identifiers and free text keep none."""
    case: CaseRule = "ignored"
    """Where a new value may differ in case from one of the categories."""
    pooled: bool = False
    """Whether rare categories were left off that list, so that a saved model does not name them."""

    @property
    def limit_indicators(self) -> list[str]:
        return [name for name in (self.below_flag, self.above_flag) if name]

    @property
    def extras(self) -> list[str]:
        """The columns that reading makes beside this one."""
        return [name for name in (self.marker, self.offset_column, *self.limit_indicators) if name]


class Layout(Record):
    """What stood around the records, so that a file of a few rows can be read as a larger one was."""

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


class TableFormat(Record):
    columns: tuple[ColumnFormat, ...]
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    headerless: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    """The reading options that were given for the training table, and that say how its writer writes."""
    layout: Layout = field(default_factory=Layout)

    @property
    def names(self) -> list[str]:
        """The columns of the typed table, with those of UTC offsets and the indicators of limits."""
        return [name for c in self.columns for name in (c.name, c.offset_column, *c.limit_indicators) if name]

    def only(self, names: Iterable[str]) -> "TableFormat":
        """Keep the named columns, and those from which a named extra column is made."""
        wanted = set(names)
        kept = (each for each in self.columns if wanted & {each.name, *each.extras})
        return replace(self, columns=tuple(kept))
