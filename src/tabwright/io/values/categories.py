"""Typing a column that holds no numbers or dates: booleans, categories or free text."""

import re
from dataclasses import replace

import polars as pl

from tabwright.core.errors import TabwrightError, quoted
from tabwright.core.findings import Finding
from tabwright.core.letter_case import case_rule
from tabwright.core.schema import Kind, is_free_text
from tabwright.io.cells import NOMINAL
from tabwright.io.table_format import ColumnFormat
from tabwright.io.values.context import Change, ColumnContext, TypedColumn
from tabwright.io.values.missing import ALWAYS_MISSING, SPACES, as_text, blanked, spread_sample, without
from tabwright.io.values.words import are_booleans, respellings, to_booleans

MOST_SPELLINGS = 200_000


def infer_declared(cells: pl.Series, context: ColumnContext) -> TypedColumn:
    """A column that its type or an option makes a category. Its levels stay as they are written."""
    declared = context.cells.declared.get(context.name)
    if declared is None:
        return replace(infer_words(as_text(cells), context, "category"), declared=NOMINAL)
    order = declared.order
    if declared.is_ordinal and not order and cells.dtype.is_numeric():
        order = tuple(cells.drop_nulls().unique().sort())
    listed = as_text(pl.Series(order)).str.strip_chars(SPACES).unique(maintain_order=True)
    values = blanked(as_text(cells), context.given_missing | {""})
    if order and not values.drop_nulls().is_in(listed.implode()).all():  # Files that differ in their levels.
        listed = listed.clear()
    column = ColumnFormat(context.name, "category")
    return TypedColumn(values, column, declared=declared._replace(order=tuple(listed)))


def infer_words(cells: pl.Series, context: ColumnContext, given: Kind | None = None) -> TypedColumn:
    """Where the kind is `given`, rare spellings are not merged with the usual ones."""
    name, is_target, findings = context.name, context.is_target, []
    words = context.missing_words
    sample = spread_sample(cells)
    if len(cells) > MOST_SPELLINGS and sample.n_unique() >= 0.995 * len(sample) and not is_target:
        text = blanked(cells, words)  # Values that seldom repeat have no common spelling to go by.
        return TypedColumn(text, ColumnFormat(name, given or ("text" if is_free_text(text) else "category")))

    counts = cells.to_frame("written").group_by("written").len("count").drop_nulls()
    counts = counts.with_columns(tidy=blanked(counts["written"], words))
    extra = _missing_classes(counts["tidy"], context, name) if is_target else ()
    counts = counts.with_columns(tidy=without(counts["tidy"], counts["tidy"].is_in(list(extra))))
    if extra:
        message = (
            f"{quoted(extra)} in the target {name!r} is read as missing. "
            f"If it is a class, pass --not-missing {extra[0]} (not_missing= in Python)."
        )
        findings.append(Finding("missing_target", message, (name,), changed=True, options=("not_missing",)))
    if not given and not is_target and _are_booleans(counts["tidy"].drop_nulls()):
        meanings = to_booleans(counts["tidy"])
        true, neither = (counts["written"].filter(rows).to_list() for rows in (meanings, meanings.is_null()))
        values = cells == true[0] if len(true) == 1 else cells.is_in(true)
        values = without(values, cells.is_in(neither)) if neither else values
        usual = (
            counts.with_columns(meaning=meanings).sort("count", "tidy", descending=True).drop_nulls("meaning")
        )
        spelt = usual.unique("meaning", keep="first").sort("meaning")["tidy"]
        return TypedColumn(
            values, ColumnFormat(name, "boolean"), words=tuple(spelt) if len(spelt) == 2 else ()
        )

    kind = given or ("text" if is_free_text(blanked(sample, words)) and not is_target else "category")
    respelt: dict[Change, pl.Series] = {}
    if kind == "category" and not given and (variants := _variants(counts, name)):
        rare = counts.filter(pl.col("tidy").is_in(list(variants)))
        respelt["spelling"] = cells.is_in(rare["written"].implode()).fill_null(False)
        counts = counts.with_columns(pl.col("tidy").replace(variants))
    changed = counts.filter(pl.col("written").ne_missing(pl.col("tidy")))
    values = cells.replace(changed["written"], changed["tidy"]) if len(changed) else cells
    column = ColumnFormat(name, kind, missing_words=extra)
    return TypedColumn(values, column, findings=tuple(findings), counts=_totals(counts), changed=respelt)


def _are_booleans(words: pl.Series) -> bool:
    """Beside yes and no, `NA` is missing, but `unknown` or `none` is a third answer."""
    missing = {"na", "-", "n.a.", "."} | {word.lower() for word in ALWAYS_MISSING}
    return len(words) < 50 and are_booleans(word for word in words if word.lower() not in missing)


def _totals(counts: pl.DataFrame) -> pl.DataFrame:
    if (counts["written"] == counts["tidy"]).all():
        return counts.select(value="tidy", count="count").drop_nulls()
    return counts.drop_nulls().group_by(value="tidy").agg(pl.col("count").sum())


def _variants(counts: pl.DataFrame, name: str) -> dict[str, str]:
    totals = _totals(counts).sort("count", "value", descending=[True, False])
    rule = case_rule(name, totals["value"])
    if len(totals) > 1000:  # Spare Python the words that have nothing like them.
        letters = pl.col("value").str.normalize("NFKC").str.to_uppercase().str.replace_all(r"\W+", "")
        totals = totals.filter(letters.is_duplicated())
    return respellings(dict(totals.iter_rows()), rule)


def _missing_classes(classes: pl.Series, context: ColumnContext, name: str) -> tuple[str, ...]:
    """The words of a text target that would be a class only by accident."""
    distinct = set(classes.drop_nulls())
    doubtful = {word for word in distinct if word.lower() in ("na", "n.a.", "n/a", "null", "nan", "<na>")}
    if "+" not in distinct:
        doubtful |= distinct & {"-", "--", ".", "–", "—"}
    doubtful -= set(context.options.not_missing)
    others = distinct - doubtful
    are_codes = all(re.fullmatch("[A-Z]{2,5}", word) for word in others) and not are_booleans(others)
    if "NA" in doubtful and others and are_codes:
        raise TabwrightError(
            f"{context.cells.name}: 'NA' in the target {name!r} could be a class, like {min(others)!r}, or "
            "a missing value. Pass --not-missing NA or --missing NA (not_missing= or missing= in Python)."
        )
    return tuple(sorted(doubtful))
