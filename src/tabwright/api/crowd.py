"""The labels job: read the workers' answers, and make one label for each item."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from tabwright.core.errors import TabwrightError, UsageError, counted, quoted, suggestion
from tabwright.core.findings import Finding
from tabwright.core.schema import unused_name
from tabwright.core.signatures import taking
from tabwright.io.cells import Cells
from tabwright.io.options import ReadOptions, read_options
from tabwright.io.read.load import load
from tabwright.io.read.notes import Notes
from tabwright.io.read.table import read_table
from tabwright.io.values.missing import ALWAYS_MISSING
from tabwright.labels.coding import MOST_LABELS, code_answers, keys, label_key
from tabwright.labels.crowd import CrowdLabels, combine
from tabwright.options import CrowdOptions


@taking(CrowdOptions)
def crowd_labels(answers: Any, options: CrowdOptions) -> CrowdLabels:
    """Turn many workers' answers into one label for each item."""
    item, worker, label = options.item, options.worker, options.label
    reading, findings = read_options(options.read), list[Finding]()
    missing = (ALWAYS_MISSING | {"NA", *reading.missing}) - set(reading.not_missing)
    cells = _sound_cells(answers, reading, findings)
    if worker is None or label is None:
        table = _from_wide(cells, options, missing, findings)
    else:
        names = {"item": item, "worker": worker, "label": label}
        table = pl.DataFrame({role: _column(cells, name) for role, name in names.items()})
    gold = None if options.gold is None else _gold(options, findings)
    result = combine(code_answers(table, gold, missing, cells.name), item, options.method, options.pass_mark)
    findings += result.findings
    if options.features is not None:
        result = replace(result, labels=_with_features(result.labels, options, findings))
    return replace(result, findings=findings)


def _sound_cells(source: Any, options: ReadOptions, findings: list[Finding]) -> Cells:
    """Cells as they are written: an item named 007 or -999 is neither a number nor a sentinel."""
    cells = load(source, options)
    notes = Notes(cells)
    bad = notes.add_bad_rows(cells.bad_rows, "left out")
    findings += [*cells.findings, *notes.findings]
    return cells.only_rows(~bad) if cells.bad_rows else cells


def _column(cells: Cells, name: str) -> pl.Series:
    if name not in cells.frame.columns:
        raise TabwrightError(f"{cells.name} has no column {name!r}. {suggestion(name, cells.frame.columns)}")
    values = cells.frame.get_column(name).alias("")
    if values.dtype.is_nested():
        raise TabwrightError(
            f"{name!r} in {cells.name} holds lists or records. Give each answer its own row."
        )
    return values if values.dtype.is_integer() or values.dtype in (pl.String, pl.Boolean) else keys(values)


def _from_wide(
    cells: Cells, options: CrowdOptions, missing: Collection[str], findings: list[Finding]
) -> pl.DataFrame:
    items = _column(cells, options.item)
    for name in set(options.drop) - set(cells.frame.columns):
        _column(cells, name)
    if items.drop_nulls().n_unique() < 0.7 * items.count():
        raise UsageError(
            f"{options.item!r} repeats in {cells.name}, so each row seems to be one answer. Name the other "
            "two columns with --worker and --label."
        )
    names = [name for name in cells.frame.columns if name not in (options.item, *options.drop)]
    columns = {name: keys(_column(cells, name)) for name in names}
    if others := _not_workers(columns, missing):
        message = f"Left out {quoted(others)}: most values are in no other column, so they are not answers."
        findings.append(Finding("not_workers", message, tuple(others)))
    parts = [
        pl.DataFrame({"item": items, "label": values}).with_columns(worker=pl.lit(name)).with_row_index()
        for name, values in columns.items()
        if name not in others
    ]
    if not parts:
        raise TabwrightError(
            f"{cells.name} has no column of answers beside {options.item!r}. Check the file."
        )
    # An empty cell is no fault here. The first worker's are kept only to name every item, in order.
    table = pl.concat([parts[0], *(part.drop_nulls("label") for part in parts[1:])])
    unanswered = pl.col("label").count().over("index") == 0
    return table.sort("index", maintain_order=True).filter(pl.col("label").is_not_null() | unanswered)


def _not_workers(columns: Mapping[str, pl.Series], missing: Collection[str]) -> list[str]:
    """Columns such as the item's text, which have many values that no other column has."""
    words = {
        name: {
            label_key(word) for word in values.drop_nulls().unique().head(MOST_LABELS) if word not in missing
        }
        for name, values in columns.items()
    }
    everyone = pl.Series([word for each in words.values() for word in each], dtype=pl.String)
    shared = set(everyone.filter(everyone.is_duplicated()))
    return [
        name for name, own in words.items() if shared and len(own - shared) > max(2 * len(own & shared), 1)
    ]


def _gold(options: CrowdOptions, findings: list[Finding]) -> pl.DataFrame:
    cells = _sound_cells(options.gold, ReadOptions(), findings)
    items = _column(cells, options.item)
    others = [name for name in cells.frame.columns if name != options.item]
    named = [name for name in (options.label, "label", "gold", "truth") if name in others]
    if not named and len(others) != 1:
        raise TabwrightError(
            f"Cannot tell which column of {cells.name} holds the gold labels. Name it 'label'."
        )
    return pl.DataFrame({"item": items, "label": _column(cells, (named or others)[0] or "")})


def _with_features(labels: pl.DataFrame, options: CrowdOptions, findings: list[Finding]) -> pl.DataFrame:
    """Items that nobody answered come last, with no label, for `train` to use or to set aside."""
    reading = read_table(options.features, ReadOptions(types={options.item: "identifier"}))
    findings += [finding for finding in reading.findings if finding.kind != "identifier"]
    features = reading.frame.filter(~reading.bad_rows)
    theirs = pl.DataFrame({"key": keys(features.get_column(options.item).alias(""))}).with_row_index("theirs")
    theirs = theirs.drop_nulls()
    if repeated := theirs.filter(pl.col("key").is_duplicated())["key"].head(1).to_list():
        raise TabwrightError(f"{reading.name} has several rows for the item {repeated[0]!r}. Keep one.")
    item, label, confidence = labels.iter_columns()
    ours = pl.DataFrame({"key": keys(item.alias(""))}).with_row_index("ours")
    both = ours.join(theirs, on="key", how="full", coalesce=True).sort("ours", "theirs", nulls_last=True)
    if (absent := both["theirs"].null_count()) == labels.height:
        raise TabwrightError(f"No answered item is in {reading.name}. Name the items alike in both.")
    if absent:
        message = f"{reading.name} lacks {counted(absent, 'answered item')}, whose features are left empty."
        findings.append(Finding("no_features", message, serious=True))
    columns = {
        item.name: both["key"] if both["ours"].has_nulls() else item,
        "label": label.gather(both["ours"]),
        "confidence": confidence.gather(both["ours"]).fill_null(0.0),
    }
    for values in features.iter_columns():
        if values.name != options.item:
            columns[unused_name(values.name, columns)] = values.alias("").gather(both["theirs"])
    return pl.DataFrame(columns)
