"""Codes that would pass for numbers."""

import polars as pl

from tabwright.io.options import setting_for
from tabwright.io.values.context import ColumnContext
from tabwright.io.values.identifiers import is_named_like_code, words_of

_NUMBERED_WORDS = {"version", "release", "section", "clause", "chapter", "code", "id", "icd", "sku", "wbs"}
_UNLIKE_LIST = r",0|[0-9]\.[0-9]|^[^0-9\p{L}].*[0-9]|,[0-9]+[^0-9,]+$"


def are_keys(name: str, text: pl.Series, readable: pl.Series) -> bool:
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


def first_list(text: pl.Series, context: ColumnContext) -> str | None:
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
