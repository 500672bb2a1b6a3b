"""What the rest of a table says about one of its columns: the options, its role, and the writer's locale."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.findings import Finding, Quote
from tabwright.io.cells import Cells, Declared
from tabwright.io.options import ReadOptions, setting_for
from tabwright.io.table_format import ColumnFormat
from tabwright.io.values.missing import (
    ALWAYS_MISSING,
    as_text,
    blanked,
    blanked_among_values,
    finite,
    spread_sample,
)
from tabwright.io.values.numbers import WrittenNumbers

if TYPE_CHECKING:
    from tabwright.io.values.dates import WrittenDates

Change = Literal["sentinel", "spelling", "limit", "credit_debit", "flagged", "stray_unit", "quantity"]
KEPT_AS_TEXT = ("mixed_units", "long_numbers", "mixed_values", "codes")
"""The kinds of finding that say why a column of numbers stays text."""
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(frozen=True)
class TypedColumn:
    """A column after reading."""

    values: pl.Series
    format: ColumnFormat
    unreadable: pl.Series | None = None
    """Which cells held something that is not of the column's type."""
    offsets: pl.Series | None = None
    findings: tuple[Finding, ...] = ()
    counts: pl.DataFrame | None = None
    """Each `value` with its `count`, where typing has counted them already."""
    distinct: pl.Series | None = None
    """Each value at least once, where reading new rows has found them already."""
    changed: Mapping[Change, pl.Series] = field(default_factory=dict)
    """Which cells gave a value other than the one written, by the kind of change."""
    declared: Declared | None = None
    """Set where the source or an option says that it is a category."""
    suspects: tuple[float, ...] = ()
    """Numbers that were kept, though they may be codes for a missing value."""
    beyond: pl.Series | None = None
    """-1 for a value below a limit, as in `<0.8`, and 1 for one above."""
    marked: pl.Series | None = None
    """Which cells held the format's `marked_word`."""
    words: tuple[str, ...] = ()
    """How false and true were written."""


@dataclass(frozen=True)
class Locale:
    """How the table's writer spells numbers and dates. Worked out only if some column leaves doubt."""

    cells: Cells

    def _samples(self, pattern: str) -> list[pl.Series]:
        """A sample of each text column in which most cells match."""
        columns = (each for each in self.cells.columns().values() if each.dtype == pl.String)
        samples = (blanked(spread_sample(each, 300), ALWAYS_MISSING).drop_nulls() for each in columns)
        return [each for each in samples if each.str.contains(pattern).sum() * 2 > len(each)]

    @cached_property
    def _decimal_votes(self) -> Counter[str]:
        """How many columns show each decimal mark."""
        votes = Counter[str]()
        for sample in self._samples(r"^\D{0,5}\d"):
            written = WrittenNumbers(sample)
            if written.readable >= 0.8 * len(sample):
                votes.update(written.votes().keys())
        return votes

    @property
    def decimal(self) -> str | None:
        return _clear_winner(self._decimal_votes, share=0.75)

    @cached_property
    def shows_point(self) -> bool:
        """Whether some column has decimal points, or fractions that are stored as numbers."""
        columns = self.cells.columns().values()
        stored = (spread_sample(each, 300) for each in columns if each.dtype.is_float())
        return bool(self._decimal_votes["."]) or any((finite(each) % 1 != 0).any() for each in stored)

    @cached_property
    def date_order(self) -> str | None:
        from tabwright.io.values.dates import WrittenDates

        samples = self._samples(r"^\d\d?[-/.]\d\d?[-/.]\d")
        orders = {order for sample in samples for order in WrittenDates(sample).clues()[0]} - {"any"}
        return orders.pop() if len(orders) == 1 else None


@dataclass(frozen=True)
class ColumnContext:
    name: str
    """The column's."""
    cells: Cells
    options: ReadOptions
    locale: Locale
    is_target: bool = False
    is_trained: bool = False
    """Whether the column's format is settled. In a first reading, the cells have yet to show it."""

    @classmethod
    def for_each_column(
        cls, cells: Cells, options: ReadOptions, target: str | None = None, is_trained: bool = False
    ) -> list["ColumnContext"]:
        locale = Locale(cells)
        return [cls(name, cells, options, locale, name == target, is_trained) for name in cells.frame.columns]

    @property
    def given_missing(self) -> set[str]:
        """The user's words for this column: `WORD` is for all columns, and `COLUMN=WORD` for one."""
        return {word.removeprefix(f"{self.name}=") for word in self.options.missing}

    @property
    def missing_words(self) -> frozenset[str]:
        return ALWAYS_MISSING.difference(self.options.not_missing) | self.given_missing | {""}

    def value_text(self, cells: pl.Series) -> pl.Series:
        """Cells as text, without all that is missing among numbers, dates, times and booleans."""
        return blanked_among_values(blanked(as_text(cells), self.missing_words))

    def written_numbers(self, text: pl.Series, multipliers: bool | None = None) -> WrittenNumbers:
        if stored := self.cells.stored_numbers:  # With a fourth decimal, 1.234 can be read in only one way.
            text = (text + "0").zip_with(text.is_in(list(stored)).fill_null(False), text)
        return WrittenNumbers(text, multipliers)

    def decimal_mark(self, written: WrittenNumbers, trained: str | None = None) -> str:
        """The mark by which to read values such as `1,234`. The nearest evidence wins."""
        name, votes = self.name, written.votes()
        if given := setting_for(name, self.options.decimal):
            return given
        if own := _clear_winner(votes):
            return own
        if not written.ambiguous:
            return trained or "."
        with_comma = any("," in shape for shape in written.ambiguous)
        if not votes:
            if not with_comma and self.cells.separator is None:
                return "."  # Outside delimited text, such a value was most likely stored as a number.
            if mark := self.locale.decimal or trained:
                return mark
            # Semicolons are the separator of countries with a decimal comma, so nothing can be assumed.
            all_alike = len(written.ambiguous) == len(written.meanings)
            if self.cells.separator != ";" or (all_alike and not with_comma):
                return "."
        row = written.shapes.is_in(written.ambiguous).arg_true()[0]
        raise TabwrightError(
            f"{self.cells.name}, {self.cells.place(row)}: {Quote.of(written.text[row])} in column {name!r} "
            "could have a decimal mark or a thousands mark, and the table does not settle which. "
            f"Pass --decimal . or --decimal , for all columns, or --decimal {name + '=,'!r} for this one."
        )

    def date_order(
        self, written: "WrittenDates", trained: str | None = None
    ) -> tuple[str | None, list[Finding]]:
        """The order of day and month, or None where no date depends on it."""
        name, options = self.name, ("date_order",)
        if given := setting_for(name, self.options.date_order):
            return given, []
        votes, examples = written.clues()
        in_doubt = votes.pop("any", 0)
        if trained == "ymd" and not (written.parts["c"].str.len_bytes() == 4).any():
            return trained, []
        trained = None if trained == "ymd" else trained
        if trained and votes[trained] >= max(votes.values(), default=0):
            return trained, []
        # Years such as 24 pass for days, so a year-first column also holds dates that look day-first.
        year_first = votes["ymd"] * 20 > votes["dmy"] and not votes["mdy"]
        if not year_first and not trained and written.could_be_year_first:
            raise TabwrightError(
                f"{self.cells.name}: in column {name!r}, {self._located(written, written.distinct[0])} "
                "could have the year first or last. Pass --date-order ymd or --date-order dmy (date_order= "
                "in Python)."
            )
        if own := "ymd" if year_first else _clear_winner(votes):
            if not (trained and in_doubt):
                return own, []
            parts = (
                *(f"Read {name!r} with the {_ORDER_NAMES[own]}, as ", Quote.of(examples[own])),
                f" requires, though training had the {_ORDER_NAMES[trained]}. To change that, pass "
                "--date-order (date_order= in Python).",
            )
            return own, [Finding.of("date_order", *parts, columns=(name,), serious=True, options=options)]
        remedy = (
            f"Pass --date-order dmy or --date-order mdy for all columns, or --date-order {name + '=dmy'!r} "
            "for this one (date_order= in Python)."
        )
        if +votes:
            clashes = (
                f"{self._located(written, examples[order])} has the {_ORDER_NAMES[order]}" for order in +votes
            )
            raise TabwrightError(f"{self.cells.name}: in column {name!r}, {' but '.join(clashes)}. {remedy}")
        if not in_doubt:
            return None, []
        if order := self.locale.date_order or ("dmy" if written.dotted else None):
            reason = "like the table's other dates" if self.locale.date_order else "as is usual with dots"
            message = f"Read {name!r} with the {_ORDER_NAMES[order]}, {reason}. If that is wrong: {remedy}"
            return order, [Finding("date_order", message, (name,), options=options)]
        raise TabwrightError(
            f"{self.cells.name}: in column {name!r}, {self._located(written, examples['any'])} could have "
            f"the day or the month first, and no other date settles it. {remedy}"
        )

    def _located(self, written: "WrittenDates", value: str) -> str:
        return f"{Quote.of(value)} ({self.cells.place((written.text == value).arg_true()[0])})"


def _clear_winner(votes: Counter[str], share: float = 0.95) -> str | None:
    return next((choice for choice, count in votes.items() if count and count >= share * votes.total()), None)
