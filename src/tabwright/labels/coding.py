"""From the cells of a table of answers to `Answers`, saying what was merged or set aside."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError, counted, quoted
from tabwright.core.findings import Finding, Quote, Tally, quotes
from tabwright.io.values.missing import as_text, blanked
from tabwright.labels.answers import UNKNOWN, Answers, Codes

MOST_LABELS = 1000
_MOST_CELLS = 50_000_000


@dataclass(frozen=True)
class Coded:
    answers: Answers
    items: pl.Series
    workers: pl.Series
    labels: pl.Series
    findings: list[Finding]


def keys(cells: pl.Series) -> pl.Series:
    """Names of items or workers as text, so that those of two files can be matched."""
    return blanked(as_text(cells), [""])


def label_key(label: str) -> str:
    """What is left of a label without case and spaces.

    >>> label_key(" Golden  Retriever") == label_key("goldenretriever"), label_key("2.0")
    (True, '2')
    """
    key = "".join(unicodedata.normalize("NFC", label).casefold().split())
    return key.removesuffix(".0") if key.removesuffix(".0").removeprefix("-").isdigit() else key


def code_answers(
    table: pl.DataFrame, gold: pl.DataFrame | None, missing: Collection[str], name: str
) -> Coded:
    """`table` has the columns item, worker and label, and `gold` has item and label."""
    findings: list[Finding] = []
    (item, items), (worker, workers) = _numbered(table["item"]), _numbered(table["worker"])
    spelling, spellings = _numbered(table["label"])
    if len(spellings) > 20 * MOST_LABELS:
        raise _too_many_labels(len(spellings), name)
    uses = np.bincount(spelling + 1, minlength=len(spellings) + 1)[1:]
    counts = dict(zip(keys(spellings), uses.tolist(), strict=True))
    usual = _usual_spellings({word: n for word, n in counts.items() if word not in missing}, findings)
    if not usual:
        raise TabwrightError(f"{name} holds no answers. Check the column of labels.")
    known = _honeypots(gold, items, usual, missing, findings) if gold is not None else {}
    labels = _typed(pl.Series(list(usual.values())), table["label"].dtype)
    order = labels.arg_sort()
    place = {key: i for i, key in enumerate(pl.Series(list(usual)).gather(order))}
    codes = [UNKNOWN if word in missing else place[label_key(word)] for word in counts]
    label = np.array([*codes, UNKNOWN])[spelling]

    is_whole = (item != UNKNOWN) & (worker != UNKNOWN) & (label != UNKNOWN)
    if not is_whole.any():
        raise TabwrightError(f"No row of {name} has an item, a worker and a label. Check those columns.")
    if lost := int((~is_whole).sum()):
        found = Finding.of(
            "blank_answers", "Set aside ", Tally(lost, "answer"), " with no item, no worker or no label."
        )
        if words := [word for word in counts if word in missing]:
            remedy = (" as no label; to keep one, pass --not-missing ", Quote.of(words[0]), ".")
            found = Finding.of(found.kind, found, " Read ", *quotes(words), *remedy, options=("not_missing",))
        findings.append(found)
    truth = np.full(len(items), UNKNOWN)
    truth[list(known)] = [place[key] for key in known.values()]
    size = max(len(items), len(workers), min(len(item), len(workers) * len(labels))) * len(labels)
    if len(labels) > MOST_LABELS or size > _MOST_CELLS:
        raise _too_many_labels(len(labels), name)
    answers = Answers(item, worker, label, truth, len(workers), len(labels))
    answers = _once_each(answers.take(is_whole) if lost else answers, findings)
    return Coded(answers, items, workers, labels.gather(order), findings)


def _too_many_labels(count: int, name: str) -> TabwrightError:
    return TabwrightError(
        f"{name} has {count:,} different labels, too many to be classes for so many items and workers. "
        "Check the column of labels, or merge some."
    )


def _numbered(cells: pl.Series) -> tuple[Codes, pl.Series]:
    """Each cell's place among the distinct values, which are in order of first appearance."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    if cells.dtype == pl.Int64 and not cells.has_nulls() and cells.is_between(0, 4 * len(cells)).all():
        lookup = np.empty(4 * len(cells) + 1, np.intp)  # Quicker than hashing.
        lookup[distinct.to_numpy()] = np.arange(len(distinct))
        return lookup[cells.to_numpy()], distinct
    tidy = distinct if cells.dtype.is_integer() else keys(distinct)
    values = tidy.drop_nulls().unique(maintain_order=True)
    if values.is_empty():
        return np.full(len(cells), UNKNOWN), values
    places = tidy.replace_strict(values, np.arange(len(values)), default=UNKNOWN)
    codes = cells.replace_strict(distinct, places, default=UNKNOWN).to_numpy().astype(np.intp)
    return codes, values if cells.dtype.is_integer() else _typed(values, cells.dtype)


def _typed(text: pl.Series, given: pl.DataType) -> pl.Series:
    """Whole numbers, where that changes no spelling: 007 stays text."""
    if given == pl.Boolean and text.is_in(["true", "false"]).all():
        return text == "true"
    numbers = text.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).eq_missing(text).all() else text


def _usual_spellings(counts: dict[str, int], findings: list[Finding]) -> dict[str, str]:
    usual: dict[str, str] = {}
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        usual.setdefault(label_key(word), word)
    if merged := [
        f"{word!r} as {usual[label_key(word)]!r}" for word in counts if word != usual[label_key(word)]
    ]:
        message = "Labels that differ only in case or spaces are one: read "
        findings.append(Finding.of("spelling", message, Quote(", ".join(merged[:6])), "."))
    return usual


def _honeypots(
    gold: pl.DataFrame,
    items: pl.Series,
    usual: dict[str, str],
    missing: Collection[str],
    findings: list[Finding],
) -> dict[int, str]:
    """The key of each known item's label. A label that no worker gave is added to `usual`."""
    places = {key: place for place, key in enumerate(keys(items))}
    known: dict[int, str] = {}
    given, unanswered = set(usual), 0
    for item, label in zip(keys(gold["item"]), keys(gold["label"]), strict=True):
        if label is None or label in missing:
            continue
        if item not in places:
            unanswered += 1
        elif known.setdefault(places[item], label_key(label)) != label_key(label):
            raise TabwrightError(f"The gold table gives the item {item!r} two different labels. Keep one.")
        else:
            usual.setdefault(label_key(label), label)
    if not known:
        raise TabwrightError(
            f"No labelled item of the gold table is among those answered, such as {quoted(items.head(3))}. "
            "Name the items alike in both."
        )
    if unused := [usual[key] for key in usual if key not in given]:
        if given.isdisjoint(known.values()):
            raise TabwrightError(
                f"The gold labels are {quoted(unused)}, but the workers said "
                f"{quoted(usual[key] for key in sorted(given))}. Spell the labels alike in both."
            )
        parts = ("No worker gave the gold label ", *quotes(unused), ".")
        findings.append(Finding.of("gold_labels", *parts, serious=True))
    if unanswered:
        findings.append(
            Finding.of("unused_gold", "Left out ", Tally(unanswered, "gold item"), " that nobody answered.")
        )
    return known


def _once_each(answers: Answers, findings: list[Finding]) -> Answers:
    pair = answers.item * answers.workers + answers.worker
    if np.diff(np.sort(pair)).all():
        return answers
    rows = pl.DataFrame({"pair": pair, "label": answers.label}).with_row_index("row")
    counts = rows.group_by("pair", "label").agg(pl.len(), pl.col("row").max()).sort("len", "row")
    kept = counts.unique("pair", keep="last")["row"].sort().to_numpy()
    changed = counts.filter(pl.col("pair").is_duplicated())["pair"].n_unique()
    repeats = Tally(len(pair) - len(kept), "answer repeats", "answers repeat")
    message = (
        " a worker's earlier one for "
        f"the same item, with a change of mind in {counted(changed, 'case')}. A worker counts once for an "
        "item, with the label given most often, or the latest if that is tied."
    )
    findings.append(Finding.of("repeated_answers", repeats, message))
    return answers.take(kept)
