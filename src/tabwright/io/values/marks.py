"""Marks beside a number that are no unit: `$ -`, `<0.8`, `50.90 CR` and `12.5 p`.

They are taken off before the numbers are read. A first reading needs the column to show what a mark means.
New rows go by the trained format and the cell alone, so that a row reads the same in any batch.
"""

from dataclasses import dataclass, field, replace

import polars as pl

from tabwright.io.table_format import ColumnFormat
from tabwright.io.values.context import Change, TypedColumn
from tabwright.io.values.missing import blanked_among_values
from tabwright.io.values.numbers import CURRENCY, WrittenNumbers, is_money

NO_AMOUNT = rf"^(?:({CURRENCY})\s*[-–—−]{{1,2}}|[-–—−]{{1,2}}\s*({CURRENCY}))$"
"""Zero, as the accounting format of a spreadsheet shows it."""
_BELOW, _ABOVE = r"^(?:<=?|=<|[≤≦⩽])\s*", r"^(?:>=?|[≥≧⩾])\s*"
_SIDE = r"(?i)^(?:(.*[^\p{L}\s])\s*(?:cr|dr|db)\.?|(?:cr|dr)\s+(\D{0,4}[0-9][0-9 .,']*[.,][0-9]{2}))$"
_CREDIT = r"(?i)^cr|cr\.?$"
_LETTERS = r"\s+(b?c?d?e?f?n?p?r?s?u?z?)"
"""Eurostat's flags, which it writes in the order of the alphabet."""
_FOOTNOTE = r"\s*(?:\*{1,3}|[†‡]|\[\w{1,2}\])|\s+\([a-zA-Z]{1,2}\)"
_FLAGGED = rf"^(.*[0-9%]|:)(?:{_LETTERS}|{_FOOTNOTE})$"
_ALSO_UNITS = ["s", "d", "c", "f", "ns", "ps", "bp", "bps", "cps", "fps", "cfs", "cfu", "cu", "dr", "cr"]
_ANY_MARK = "|".join(f"(?:{mark})" for mark in (NO_AMOUNT, _BELOW, _ABOVE, _SIDE, _FLAGGED))


@dataclass(frozen=True)
class Unmarked:
    text: pl.Series
    changed: dict[Change, pl.Series] = field(default_factory=dict)
    beyond: pl.Series | None = None
    negative_side: str | None = None

    def onto(self, typed: TypedColumn, trained: bool) -> TypedColumn:
        """Add what the marks said to the numbers that were read without them."""
        column, read = typed.format, typed.values.is_not_null()
        if not trained:
            column = replace(column, negative_side=self.negative_side)
        if not trained and self.beyond is not None:
            column = replace(
                column,
                below_flag=f"{column.name}_below_limit" if (self.beyond < 0).any() else None,
                above_flag=f"{column.name}_above_limit" if (self.beyond > 0).any() else None,
            )
        changed = {kind: rows & read for kind, rows in self.changed.items()}
        return replace(typed, format=column, changed={**typed.changed, **changed}, beyond=self.beyond)


def unmarked(text: pl.Series, trained: ColumnFormat | None = None) -> Unmarked:
    if not text.str.contains(_ANY_MARK).any():
        return Unmarked(text)
    found = Unmarked(text.str.replace(NO_AMOUNT, "0 ${1}${2}"))
    for step in (_without_limits, _without_sides, _without_flags):
        found = step(found, trained)
    return found


def _has(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.contains(pattern).fill_null(False)


def _without_limits(found: Unmarked, trained: ColumnFormat | None) -> Unmarked:
    text = found.text
    below, above = _has(text, _BELOW), _has(text, _ABOVE)
    if not (below | above).any():
        return found
    if trained:  # Where training has an indicator column for it, nothing is lost.
        noted = (below & (not trained.below_flag)) | (above & (not trained.above_flag))
    else:
        noted = below | above
        exact = text.filter(~noted & _has(text, "[0-9]"))
        if exact.n_unique() < 2 and not _has(exact, "[0-9][.,][0-9]").any():
            return found  # Bands, such as <=50K and >50K.
    return replace(
        found,
        text=text.str.replace(f"{_BELOW}|{_ABOVE}", ""),
        changed={**found.changed, "limit": noted},
        beyond=above.cast(pl.Int8) - below.cast(pl.Int8),
    )


def _without_sides(found: Unmarked, trained: ColumnFormat | None) -> Unmarked:
    text = found.text
    marked = _has(text, _SIDE) & ~_has(text, "dB$")
    if not marked.any():
        return found
    credit = marked & _has(text, _CREDIT)
    amounts = text.str.replace(_SIDE, "${1}${2}").zip_with(marked, text)
    debit = marked & ~credit
    side = trained.negative_side if trained else _negative_side(text, amounts, credit, debit)
    if not side:
        return found
    negative = credit if side == "CR" else debit
    return replace(
        found,
        text=("-" + amounts).zip_with(negative, amounts),
        changed=found.changed if trained else {**found.changed, "credit_debit": negative},
        negative_side=side,
    )


def _negative_side(text: pl.Series, amounts: pl.Series, credit: pl.Series, debit: pl.Series) -> str | None:
    """A mark on some amounts sets them against the others. With both marks, debits are negative."""
    if credit.any() and debit.any():
        return "DR"
    # In India, Cr is also ten million, beside Lac; and db is also decibels. Sums of money show their cents.
    counted = _has(amounts, "[1-9]")
    is_sure = _has(text.filter(credit | debit), "CR|(?i:dr)").all()
    has_cents = _has(amounts.filter(counted), r"[.,][0-9]{2}\D*$").all()
    if not (is_sure or has_cents) or not all(map(is_money, WrittenNumbers(amounts).units())):
        return None
    return "CR" if credit.any() and (counted & ~credit).any() else "DR"


def _without_flags(found: Unmarked, trained: ColumnFormat | None) -> Unmarked:
    text = found.text
    flagged = _has(text, _FLAGGED)
    if not flagged.any():
        return found
    letters = text.str.extract(_FLAGGED, 2)
    is_unit = letters.is_in([*_ALSO_UNITS, trained.unit] if trained else _ALSO_UNITS).fill_null(False)
    is_unit &= ~_has(text, "^:")
    if trained:
        flagged &= ~is_unit
    else:
        on_all = not (~flagged & _has(text, "[0-9]")).any()
        if not (flagged & ~is_unit).any() or (on_all and letters.drop_nulls().n_unique() < 2):
            return found  # Such as 12 s, 50 p and a hotel's 4*.
    bare = blanked_among_values(text.str.replace(_FLAGGED, "${1}")).zip_with(flagged, text)
    return replace(found, text=bare, changed={**found.changed, "flagged": flagged})
