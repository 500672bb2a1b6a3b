"""Whether a column of text holds numbers, and if it nearly does, why it stays text."""

from dataclasses import replace

import polars as pl

from tabwright.core.findings import Finding, Quote, quotes
from tabwright.core.target import MOST_NUMBERED_CLASSES
from tabwright.io.options import setting_for
from tabwright.io.table_format import ColumnFormat
from tabwright.io.values import conversion
from tabwright.io.values.context import ColumnContext, TypedColumn
from tabwright.io.values.identifiers import is_named_like_code, words_of
from tabwright.io.values.marks import unmarked
from tabwright.io.values.missing import finite, lost
from tabwright.io.values.numbers import are_whole, is_money, loses_digits, shows_decimal_point, to_numbers

_PADDED = r"^0[0-9]"
_MOST_UNITS = 8
_NUMBERED_WORDS = {"version", "release", "section", "clause", "chapter", "code", "id", "icd", "sku", "wbs"}
_UNLIKE_LIST = r",0|[0-9]\.[0-9]|^[^0-9\p{L}].*[0-9]|,[0-9]+[^0-9,]+$"


def plain_numbers(
    cells: pl.Series, sample: pl.Series, context: ColumnContext, are_bare: bool
) -> TypedColumn | None:
    """The quick way, for numbers as programs write them. None leaves the column to the thorough way.

    `are_bare` says that the sample is known to hold only numbers.
    """
    name = context.name
    if (not are_bare and sample.cast(pl.Float64, strict=False).has_nulls()) or _has_padding(sample):
        return None
    whole = "." not in sample[0] and not sample.cast(pl.Int64, strict=False).has_nulls()
    if not whole and not shows_decimal_point(sample):
        return None
    if setting_for(name, context.options.decimal) == ",":
        return None
    numbers = cells.cast(pl.Int64 if whole else pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        others = cells.filter(numbers.is_null()).drop_nulls().unique()
        if context.value_text(others).count():
            return None
    if _has_padding(cells) if whole else loses_digits(cells, numbers := finite(numbers)):
        return None
    column = ColumnFormat(name, "number", whole=whole, decimal=None if whole else ".")
    return TypedColumn(conversion.without_given_numbers(numbers, context), column)


def _has_padding(text: pl.Series) -> bool:
    """Whether a cell starts with a zero and another digit. Comparing is far quicker than a pattern."""
    return ((text >= "00") & (text < "0:")).any()


def written_numbers(cells: pl.Series, context: ColumnContext) -> TypedColumn | Finding | None:
    """Numbers as people write them; or why they must stay text; or None if they are no numbers."""
    name, marks = context.name, unmarked(cells)
    text = marks.text
    written = context.written_numbers(text)
    readable = written.shapes.is_in(list(written.meanings)).fill_null(False)
    # A target with many numbers is not meant as classes, so the user must hear why it is text.
    is_numeric_target = context.is_target and text.filter(readable).n_unique() > MOST_NUMBERED_CLASSES

    def stays_text(kind: str, cause: tuple[object, ...], remedy: str, *options: str) -> Finding:
        parts = f"{name!r} ", *cause, f", so it stays text. {remedy}"
        return Finding.of(kind, *parts, columns=(name,), serious=is_numeric_target, options=options)

    def first(rows: pl.Series) -> tuple[Quote, str]:
        row = rows.arg_true()[0]
        return Quote.of(cells[row]), f" ({context.cells.place(row)})"

    as_number = f"pass --type {name + '=number'!r} (types= in Python)"
    cause: tuple[object, ...]
    if written.padded and not written.votes():
        if not is_numeric_target or readable.sum() * 2 < text.count():
            return None
        cause = "has leading zeros, as in ", *first(text.str.contains(_PADDED))
        return stays_text("codes", cause, f"To read it as numbers, {as_number}.", "types")
    if example := _first_list(cells, context):
        remedy = f"If the comma is a decimal mark, pass --decimal {name + '=,'!r} (decimal= in Python)."
        return stays_text("codes", ("seems to list codes, as in ", Quote.of(example)), remedy, "decimal")
    units = written.units()
    if not is_mostly(text, readable) or _are_keys(name, text, readable):
        strays = text.is_not_null() & ~readable
        if not is_numeric_target or not 0 < strays.sum() <= 2 * readable.sum():
            return None
        cause = f"is no number in {strays.sum():,} of its cells, such as ", *first(strays)
        remedy = f"Correct them, or to read them as missing, {as_number}."
        return stays_text("mixed_values", cause, remedy, "types")
    if len(units) > 1:
        if len(units) > _MOST_UNITS and not is_numeric_target:
            return None
        usual = [unit for unit, _ in units.most_common()]
        noun = "currency signs" if all(map(is_money, usual)) else "units"
        one, other = (first(written.rows_in(unit)) for unit in usual[:2])
        cause = f"mixes the {noun} ", *quotes(usual), ", as in ", *one, " and ", *other
        return stays_text("mixed_units", cause, "Convert it to one unit.")
    decimal = context.decimal_mark(written)
    plain = written.plain(decimal)
    numbers = to_numbers(plain)
    could_be_classes = context.is_target and not is_numeric_target
    if could_be_classes and marks.beyond is not None and are_whole(numbers.cast(pl.Float64)):
        return None  # Classes, such as 1, 2 and >2.
    if "%" in units and _mixes_shares(*(numbers.filter(written.rows_in(unit)) for unit in ("", "%"))):
        return stays_text("mixed_units", ("mixes per cents with fractions of 1",), "Convert it to one unit.")
    if loses_digits(plain, numbers):
        cause = ("has more digits than a number can hold",)
        return stays_text("long_numbers", cause, f"To round it, {as_number}.", "types")
    column = ColumnFormat(
        name,
        "number",
        whole=numbers.dtype.is_integer(),
        decimal=decimal if written.votes() or written.ambiguous else None,
        multipliers=written.multipliers,
    )
    typed = TypedColumn(conversion.without_given_numbers(numbers, context), column, lost(text, numbers))
    typed = replace(typed, findings=conversion.assumed_thousands(written, decimal, context))
    return marks.onto(conversion.with_unit(typed, written, next(iter(units), "")), trained=False)


def is_mostly(text: pl.Series, readable: pl.Series) -> bool:
    """Whether the cells that do not fit are slips or stand-ins, and not a part of what the column says."""
    strays = text.filter(~readable).drop_nulls()
    if len(strays) <= 0.02 * text.count():
        return True
    kinds = strays.n_unique()
    values = text.filter(readable).n_unique()
    if len(strays) <= 0.1 * text.count() and values >= 10 * kinds:
        return True
    # A few words among many values, such as "absent" among marks; but not 1, 2, 3, "more".
    wordy = not strays.str.contains("[0-9]").any()
    enough = values >= (4 if len(strays) == 1 else 10 * kinds)
    return (wordy or len(strays) == 1) and kinds <= 3 and enough and len(strays) * 2 <= text.count()


def _mixes_shares(bare: pl.Series, per_cents: pl.Series) -> bool:
    bare = bare.filter(bare != 0).abs()
    return len(bare) > 0 and bool((bare <= 1).all()) and (per_cents.abs() > 1).sum() * 2 > len(per_cents)


def _are_keys(name: str, text: pl.Series, readable: pl.Series) -> bool:
    """Whether these are telephone numbers, or whole numbers beside codes such as `C5363`."""
    if is_named_like_code(name) and text.str.contains(r"[0-9] [0-9]|^\+|^\(").any():
        return True
    codes = text.filter(~readable & text.str.contains("[0-9]"))
    if codes.is_empty():
        return False
    digits_only = text.filter(readable).str.contains("^[0-9]{3,}$").all()
    return is_named_like_code(name) or (digits_only and codes.n_unique() >= 3)


def are_numbered(name: str, cells: pl.Series) -> bool:
    """Whether the name says that 3.10 is not 3.1, or that 12E3 is not 12,000, and there are such values."""
    if words_of(name)[-1] not in _NUMBERED_WORDS:
        return False
    if cells.str.contains(r"^[0-9]+[eE][0-9]+$").any():
        return True
    # A program that pads decimals with zeros pads them all alike.
    is_padded = cells.str.contains(r"^[0-9]+[.,][0-9]*[1-9]0+$").any()
    return is_padded and cells.str.extract(r"[.,]([0-9]+)$").drop_nulls().str.len_bytes().n_unique() > 1


def _first_list(text: pl.Series, context: ColumnContext) -> str | None:
    """A value such as `1,10`, if the column lists the choices of a question and has no decimal commas."""
    if setting_for(context.name, context.options.decimal):
        return None
    lists = text.filter(text.str.contains(r"^[0-9]{1,3}(?:, ?[0-9]{1,2})+$")).unique(maintain_order=True)
    if lists.is_empty():
        return None
    items = lists.str.extract_all("[0-9]+")
    # No list has a choice twice, a sign, a unit or a padded choice. Sooner or later, decimals do.
    if (items.list.n_unique() < items.list.len()).any() or text.str.contains(_UNLIKE_LIST).any():
        return None
    later = items.list.slice(1).explode().unique()
    if len(lists) >= 10 and later.is_in(text.str.extract("^([0-9]+)").implode()).sum() * 3 < len(later):
        return None  # As in 21,5: what follows the comma never comes first.
    if (items.list.len() > 2).any() or lists.str.contains(" ").any():
        return lists[0]
    like_decimals = text.str.contains(",[0-9]{2}$").all() or lists.str.starts_with("0").any()
    return lists[0] if not like_decimals and context.locale.shows_point else None
