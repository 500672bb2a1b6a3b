"""The labels job: read the workers' answers, and make one label for each item."""

from collections.abc import Collection, Mapping
from dataclasses import field, replace
from typing import Any

import polars as pl

from tabwright.core.errors import TabwrightError, UsageError, counted, quoted, suggestion
from tabwright.core.findings import Finding
from tabwright.core.options import Options, Share
from tabwright.core.schema import unused_name
from tabwright.core.step import Names
from tabwright.io.cells import Cells
from tabwright.io.options import ReadOptions
from tabwright.io.read.api import read_options
from tabwright.io.read.load import load
from tabwright.io.read.notes import Notes
from tabwright.io.read.table import read_table
from tabwright.io.values.missing import ALWAYS_MISSING
from tabwright.labels.coding import MOST_LABELS, code_answers, keys, label_key
from tabwright.labels.crowd import CrowdLabels, Method, combine


class CrowdOptions(Options):
    item: str
    worker: str | None = None
    label: str | None = None
    """Without `worker` and `label` the table is wide: a row for each item and a column for each worker."""
    drop: Names = ()
    """Columns of a wide table that are not workers."""
    method: Method = "dawid-skene"
    gold: Any = None
    """A table of items whose label is known: the honeypots."""
    pass_mark: Share | None = None
    """The share of honeypots that a worker must get right."""
    features: Any = None
    """A table with a row for each item, whose columns are added to the labels, ready for `train`."""
    read: Mapping[str, Any] = field(default_factory=dict)
    """Options for reading the answers, as for `tw.read`."""

    is_named = False

    def validate(self) -> None:
        if (self.worker is None) != (self.label is None):
            raise UsageError("Give both --worker and --label, or neither if each worker has a column.")
        if self.worker is not None and len({self.item, self.worker, self.label}) < 3:
            raise UsageError("--item, --worker and --label must name three different columns.")
        if self.pass_mark is not None and self.gold is None:
            raise UsageError("--pass-mark is for honeypots. Give them with --gold.")


def crowd_labels(
    answers: Any, item: str, worker: str | None = None, label: str | None = None, **options: Any
) -> CrowdLabels:
    """Turn many workers' answers into one label for each item. The options are in `CrowdOptions`."""
    settings = CrowdOptions(item=item, worker=worker, label=label, **options)
    reading, findings = read_options(settings.read), list[Finding]()
    missing = (ALWAYS_MISSING | {"NA", *reading.missing}) - set(reading.not_missing)
    cells = _sound_cells(answers, reading, findings)
    if worker is None or label is None:
        table = _from_wide(cells, settings, missing, findings)
    else:
        names = {"item": item, "worker": worker, "label": label}
        table = pl.DataFrame({role: _column(cells, name) for role, name in names.items()})
    gold = None if settings.gold is None else _gold(settings, findings)
    result = combine(
        code_answers(table, gold, missing, cells.name), item, settings.method, settings.pass_mark
    )
    findings += result.findings
    if settings.features is not None:
        result = replace(result, labels=_with_features(result.labels, settings, findings))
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
    cells: Cells, settings: CrowdOptions, missing: Collection[str], findings: list[Finding]
) -> pl.DataFrame:
    items = _column(cells, settings.item)
    for name in set(settings.drop) - set(cells.frame.columns):
        _column(cells, name)
    if items.drop_nulls().n_unique() < 0.7 * items.count():
        raise UsageError(
            f"{settings.item!r} repeats in {cells.name}, so each row seems to be one answer. Name the other "
            "two columns with --worker and --label."
        )
    names = [name for name in cells.frame.columns if name not in (settings.item, *settings.drop)]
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
            f"{cells.name} has no column of answers beside {settings.item!r}. Check the file."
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


def _gold(settings: CrowdOptions, findings: list[Finding]) -> pl.DataFrame:
    cells = _sound_cells(settings.gold, ReadOptions(), findings)
    items = _column(cells, settings.item)
    others = [name for name in cells.frame.columns if name != settings.item]
    named = [name for name in (settings.label, "label", "gold", "truth") if name in others]
    if not named and len(others) != 1:
        raise TabwrightError(
            f"Cannot tell which column of {cells.name} holds the gold labels. Name it 'label'."
        )
    return pl.DataFrame({"item": items, "label": _column(cells, (named or others)[0] or "")})


def _with_features(labels: pl.DataFrame, settings: CrowdOptions, findings: list[Finding]) -> pl.DataFrame:
    """Items that nobody answered come last, with no label, for `train` to use or to set aside."""
    reading = read_table(settings.features, ReadOptions(types={settings.item: "identifier"}))
    findings += [finding for finding in reading.findings if finding.kind != "identifier"]
    features = reading.frame.filter(~reading.bad_rows)
    theirs = pl.DataFrame({"key": keys(features.get_column(settings.item).alias(""))}).with_row_index(
        "theirs"
    )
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
        if values.name != settings.item:
            columns[unused_name(values.name, columns)] = values.alias("").gather(both["theirs"])
    return pl.DataFrame(columns)
