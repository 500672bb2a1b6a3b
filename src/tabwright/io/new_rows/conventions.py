"""One order of day and month, and one decimal mark, for each column of a file that is read in partitions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.findings import Finding
from tabwright.core.frames import only
from tabwright.io.cells import Cells
from tabwright.io.options import ReadOptions, setting_for
from tabwright.io.table_format import TableFormat
from tabwright.io.values.context import ColumnContext, Locale
from tabwright.io.values.numbers import WrittenNumbers

if TYPE_CHECKING:
    from tabwright.io.values.dates import WrittenDates

ABOUT_CONVENTIONS = ("date_order", "thousands_mark")
"""The kinds of finding that tell of such a choice."""


@dataclass
class Conventions:
    """What one reading chose, by column, where no option said."""

    date_order: dict[str, str] = field(default_factory=dict)
    decimal: dict[str, str] = field(default_factory=dict)
    unlike_training: set[str] = field(default_factory=set)
    """The columns in which it chose otherwise than training did, or could not choose."""

    def contexts(self, cells: Cells, options: ReadOptions, format: TableFormat) -> list[ColumnContext]:
        # In a few rows, a label such as the version 2.12.100 would pass for a number with a decimal comma.
        labels = {column.name for column in format.columns if column.kind in ("category", "text")}
        values = only(cells.frame, (name for name in cells.frame.columns if name not in labels))
        locale: dict[str, Any] = {"locale": Locale(replace(cells, frame=values))}
        return [
            _NewRowsContext(**vars(each) | locale, chosen=self, trained_options=format.options)
            for each in ColumnContext.for_each_column(cells, options, is_trained=True)
        ]

    def imposed_on(self, options: ReadOptions) -> ReadOptions:
        def joined(given: str | Mapping[str, str] | None, chosen: dict[str, str]) -> dict[str, str]:
            return {**chosen, **({"*": given} if isinstance(given, str) else given or {})}

        return replace(
            options,
            date_order=joined(options.date_order, self.date_order),
            decimal=joined(options.decimal, self.decimal),
        )


@dataclass(frozen=True, kw_only=True)
class _NewRowsContext(ColumnContext):
    chosen: Conventions
    trained_options: Mapping[str, Any]
    """The options of training. They hold for a column whose own cells never called for them."""

    def decimal_mark(self, written: WrittenNumbers, trained: str | None = None) -> str:
        trained = trained or setting_for(self.name, self.trained_options.get("decimal"))
        with self._choosing():
            mark = super().decimal_mark(written, trained)
        self._keep("decimal", mark, trained or ".")
        return mark

    def date_order(
        self, written: "WrittenDates", trained: str | None = None
    ) -> tuple[str | None, list[Finding]]:
        trained = trained or setting_for(self.name, self.trained_options.get("date_order"))
        with self._choosing():
            order, findings = super().date_order(written, trained)
        self._keep("date_order", order, trained)
        return order, findings

    @contextmanager
    def _choosing(self) -> Iterator[None]:
        try:
            yield
        except TabwrightError:
            self.chosen.unlike_training.add(self.name)
            raise

    def _keep(self, option: str, choice: str | None, trained: str | None) -> None:
        if choice and not setting_for(self.name, getattr(self.options, option)):
            getattr(self.chosen, option)[self.name] = choice
            if choice != trained:
                self.chosen.unlike_training.add(self.name)


def telling_rows(cells: Cells, format: TableFormat) -> np.ndarray:
    """A few rows that hold all the evidence: the first of each day and month, and of each form of number."""
    rows, written = np.zeros(cells.frame.height, dtype=bool), cells.columns()
    for column in format.columns:
        text = written.get(column.name)
        if text is not None and text.dtype == pl.String and column.kind in ("date", "number"):
            forms = (
                text.str.extract(r"^(\D*\d{1,2}\D+\d{1,2})")
                if column.kind == "date"
                else text.str.replace_all("[1-9]", "9").str.replace_all(r"\B0|0\B", "9")
            )
            rows |= forms.is_first_distinct().to_numpy()
    return rows
