"""From what the training rows are like to a recipe, with a reason for each step."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from tabwright import steps
from tabwright.core import selectors
from tabwright.core.disclosure import LEAST_ROWS
from tabwright.core.errors import quoted
from tabwright.core.frames import as_numbers
from tabwright.core.schema import Column, Schema, kind_of, series
from tabwright.engines.local.table import LocalTable
from tabwright.io.values.identifiers import is_named_like_code
from tabwright.preparation.cell_plan import CellPlan
from tabwright.preparation.cell_plan import Choice as Choice
from tabwright.preparation.evidence import evidence_of
from tabwright.preparation.missing_plan import missing_indicators
from tabwright.preparation.unusable import columns_of, many_levelled, unusable
from tabwright.recipe.runner import Fitting
from tabwright.steps.helpers.known_orders import recognise_order
from tabwright.steps.helpers.spelling_rules import spelling_merges

_SKEWED = 1.0
_FAR_OUT = 4.0
"""Standard deviations from the mean."""
_MOST_PROFILED_ROWS = 50_000
_MOST_INDICATORS = 600
_MOST_ENCODED_CLASSES = 10


@dataclass(frozen=True)
class PreprocessingOptions:
    """The choices that differ between learners, and that `train` searches."""

    one_hot_up_to: int = 30
    """Categories with more levels are encoded by the target."""
    complete: bool = True
    """Impute, reduce skew and scale, as all but trees need."""
    skew_transform: Literal["yeo_johnson", "quantile"] | None = "yeo_johnson"
    combine: bool = False
    by_groups: bool = False
    keep_best: int | None = None
    reads_cells: bool = True
    """Add the quantities, items, prefixes and distances that cells hold."""
    codes: bool = False
    """Use whole numbers that behave like codes as categories too."""
    text: Literal["components", "scores", "both"] = "components"
    """Free text as a truncated SVD, or as what a sparse linear model of the target makes of it."""


class Planner:
    def __init__(
        self,
        frame: pl.DataFrame,
        schema: Schema,
        *,
        finishing: bool = False,
        after_steps: bool = False,
        high_cardinality: set[str] | None = None,
        constrained: Collection[str] = (),
        by_time: bool = False,
    ) -> None:
        """With `finishing`, it only encodes what a user's recipe has left unfit for a model. Otherwise,
        `after_steps` says that such steps made the frame, so its columns are unscreened and may vary by fold.

        With `high_cardinality`, rare levels are pooled in those columns, and in any other of many levels.
        No feature is derived from a `constrained` column, since predictions must be monotone in it.
        `by_time` says that the model is for rows that come after these.
        """
        self.constrained, self.by_time = constrained, by_time
        self.finishing, self.after_steps = finishing, after_steps and not finishing
        self.unusable = unusable(frame, schema) if self.after_steps else []
        schema = schema.without(name for finding in self.unusable for name in finding.columns)
        self.target, self.hides_rare = schema.with_role("target"), high_cardinality is not None
        self.high_cardinality = (
            set() if high_cardinality is None else high_cardinality | {*many_levelled(frame, schema)}
        )
        self.frame = frame.gather_every(frame.height // _MOST_PROFILED_ROWS + 1)
        self.features = [c for c in schema.features if not finishing or c.kind not in ("number", "boolean")]
        time = schema.with_role("time")
        self.time = time and time.name
        self.dates = [c.name for c in self.features if c.kind in ("date", "time")]
        if (
            time
            and time.kind != "number"
            and not finishing
            and not any(time.name in c.sources for c in self.features)
        ):
            self.dates.append(time.name)
        self.numbers = [c for c in self.features if c.kind == "number" and c.measure is None]
        self.schema = schema
        self._after: dict[str, Planner] = {}
        self._worded: set[str] = set()
        """The columns whose words were read already, or that were made from words."""
        self._made: set[str] = set()
        """What reading the cells added. That depends on the rows, so a fold may lack some."""

    def plan(self, options: PreprocessingOptions, classes: int = 0) -> list[Choice]:
        first = [
            *(self._cell_choices if options.reads_cells else ()),
            *(self._codes if options.codes else ()),
        ]
        planner = self._planner_after(first) if first else self
        choices = planner._later(options, classes, self._cells.places * options.reads_cells)
        choices = [
            *first,
            *(self._where_present(c) if planner._made & {*columns_of(c)} else c for c in choices),
        ]
        if self.after_steps:
            choices[:0] = [Choice(steps.Drop(finding.columns), finding.message) for finding in self.unusable]
            return list(map(self._where_present, choices))
        return choices

    @cached_property
    def _cells(self) -> CellPlan:
        free = [c for c in self.features if c.name not in self.constrained and not self.finishing]
        time = [self.schema[name] for name in self.dates if name == self.time]
        # A user's selection may leave a fold with a latitude and no longitude.
        return CellPlan(
            self.frame, [*time, *free], evidence_of(self.frame, self.schema), not self.after_steps
        )

    @cached_property
    def _cell_choices(self) -> list[Choice]:
        return list(self._cells.choices())

    @cached_property
    def _codes(self) -> list[Choice]:
        return list(self._cells.codes())

    def _planner_after(self, first: Sequence[Choice]) -> "Planner":
        """For the table as these steps leave it, so that their columns are prepared like any other."""
        if (key := repr(first)) not in self._after:
            done = Fitting(LocalTable(self.frame), self.schema).through([choice.step for choice in first])
            made = {*done.schema.names} - {*self.schema.names}
            labels = {name for name in made if done.schema[name].kind == "category"}
            planner = self._after[key] = Planner(
                done.table.frame,
                done.schema,
                high_cardinality=self.high_cardinality | labels if self.hides_rare else None,
                constrained=self.constrained,
                by_time=self.by_time,
            )
            worded = (c for c in first if isinstance(c.step, steps.Keywords | steps.SplitList))
            planner._made, planner._worded = made, labels | {name for c in worded for name in columns_of(c)}
            planner.after_steps, planner.dates = self.after_steps, self.dates
        return self._after[key]

    def _later(self, options: PreprocessingOptions, classes: int, places: list[str]) -> list[Choice]:
        common = [*self._common, *self._text(options, classes)]
        if places and self.target and classes <= _MOST_ENCODED_CLASSES:
            reason = "Nearby places tend to be alike, so each gets the mean target of the other rows near it."
            common.append(Choice(steps.NeighbourTarget(places), reason))
        choices = [*common, *self._encoding(options, classes)]
        if self.finishing:
            return choices
        if options.by_groups:
            choices[len(common) : len(common)] = self._group_comparisons()
        if options.combine:
            reason = "Trees need many splits to imitate a sum or a ratio, so the useful ones are added."
            free = selectors.measured() - [*self.constrained] if self.constrained else None
            choices.append(Choice(steps.SearchFeatures(free), reason))
        if options.complete:
            choices += self._completing(options)
        if options.keep_best:
            reason = "With so many columns, most are noise. The choice is made inside each fold."
            choices.append(
                Choice(steps.SelectByScore(selectors.numeric(), method="f_test", k=options.keep_best), reason)
            )
        return choices

    def _where_present(self, choice: Choice) -> Choice:
        """A user's step, such as a selection, may leave other columns in each fold."""
        step, names = choice.step, columns_of(choice)
        if not names or self.time in names:  # No selector matches the time.
            return choice
        return Choice(step.replace(columns=selectors.named(*names)), choice.reason)

    @cached_property
    def levels(self) -> dict[str, dict[Any, int]]:
        """The rows of each level of each category, but for those that are pooled. Spellings are unmerged."""
        names = [c.name for c in self.features if c.kind == "category" or c.measure == "nominal"]
        counts = (series(self.frame, name).drop_nulls().alias("level").value_counts() for name in names)
        return {
            name: {
                level: n
                for level, n in sorted(each.iter_rows())
                if n >= LEAST_ROWS or name not in self.high_cardinality
            }
            for name, each in zip(names, counts, strict=True)
        }

    @cached_property
    def _merges(self) -> dict[str, dict[str, str]]:
        declared = {column.name for column in self.features if column.declared}
        texts = {
            name: counts
            for name, counts in self.levels.items()
            if name not in declared and series(self.frame, name).dtype == pl.String
        }
        return {name: merges for name, counts in texts.items() if (merges := spelling_merges(counts, name))}

    @cached_property
    def _orders(self) -> dict[str, Sequence[Any]]:
        orders: dict[str, Sequence[Any]] = {}
        for column in self.features:
            is_nominal = column.measure == "nominal" or (column.declared and column.measure != "ordinal")
            if column.kind != "category" or is_nominal:
                continue
            # Rare levels have a say in whether there is an order, but are not listed in it.
            levels = {*series(self.frame, column.name).drop_nulls().unique()} - {
                *self._merges.get(column.name, ())
            }
            needs_order = len(levels) > 2 or column.name in self.constrained
            order = column.order or (needs_order and recognise_order(levels, letters=False)) or ()
            is_pooled = column.name in self.high_cardinality
            if listed := [each for each in order if not is_pooled or each in self.levels[column.name]]:
                orders[column.name] = listed
        return orders

    @cached_property
    def _common(self) -> list[Choice]:
        return [
            *self._pooling(),
            *self._spellings(),
            *self._missing_indicators(),
            *self._ordered(),
            *self._dates(),
        ]

    def _shares_words(self, column: Column) -> bool:
        """Whether pooling would lose what the words of rare labels say. Names and codes are left unread."""
        if (
            column.name not in self.high_cardinality - {*self.constrained, *self._worded}
            or column.kind != "category"
        ):
            return False
        labels = series(self.frame, column.name).drop_nulls().cast(pl.String)
        pooled = len(labels) - sum(self.levels[column.name].values())
        is_wordy = labels.str.contains(r"\w\W+\w").sum() * 2 >= len(labels)
        return (
            is_wordy
            and 0.02 * len(labels) <= pooled <= len(labels) / 2
            and not is_named_like_code(column.name)
        )

    def _pooling(self) -> Iterator[Choice]:
        if names := [column.name for column in self.features if self._shares_words(column)]:
            reason = "Rare labels are about to be pooled, so the words that they share with others are kept."
            yield Choice(steps.Keywords(names, min_count=LEAST_ROWS), reason)
        if names := [name for name in self.levels if name in self.high_cardinality]:
            reason = f"Levels of under {LEAST_ROWS} rows share one label, so that the model names nobody."
            yield Choice(steps.PoolRare(names, min_count=LEAST_ROWS), reason)

    def _spellings(self) -> Iterator[Choice]:
        if self._merges:
            yield Choice(steps.MergeSpellings(list(self._merges)), "One value is written in several ways.")

    def _missing_indicators(self) -> Iterator[Choice]:
        """For the columns in which missing will not be a level of its own."""
        names = [
            c.name
            for c in self.features
            if c.kind != "text" and (c.name not in self.levels or c.name in self._orders)
        ]
        absences: list[tuple[str, Any]] = [
            (c.name, 0) for c in self.numbers if c.name not in {*self.constrained, *self._made}
        ]
        absences += [
            (name, level)
            for name, counts in self.levels.items()
            if len(counts) <= 8 and name not in {*self._merges, *self.high_cardinality, *self.constrained}
            for level in counts
        ]
        # After a selection, a fold may lack the column that a cause would name.
        return missing_indicators(self.frame, names, [] if self.after_steps else absences)

    def _ordered(self) -> Iterator[Choice]:
        alike: dict[tuple[Any, ...], list[str]] = {}
        for name, order in self._orders.items():
            alike.setdefault(tuple(order), []).append(name)
        for order, names in alike.items():
            listed = "" if self.high_cardinality & {*names} else f": {' < '.join(map(str, order))}"
            reason = f"The levels have an order{listed}."
            yield Choice(steps.Ordinal(names, order=order, unlisted="missing"), reason)

    def _spans_one_year(self, name: str) -> bool:
        values = series(self.frame, name).drop_nulls()
        return bool(kind_of(values) == "date" and len(values) and np.ptp(as_numbers(values, "date")) < 400)

    def _dates(self) -> Iterator[Choice]:
        brief = [name for name in self.dates if self.by_time and self._spans_one_year(name)]
        if brief:
            reason = "In a single year a season cannot be told from a drift, so months are left out."
            yield Choice(steps.DateParts(brief, parts=("day", "weekday", "hour", "elapsed")), reason)
        if dates := [name for name in self.dates if name not in brief]:
            yield Choice(
                steps.DateParts(dates),
                "A model can use the season, the weekday and the trend, but not a date as such.",
            )

    def _text(self, options: PreprocessingOptions, classes: int) -> Iterator[Choice]:
        if not (texts := [c.name for c in self.features if c.kind == "text"]):
            return
        # Runs of letters cope with typos and codes, but long texts have too many of them.
        letters = sum(int(series(self.frame, name).str.len_bytes().sum()) for name in texts)
        unit: Literal["characters", "words"] = "characters" if letters < 600_000 else "words"
        least = LEAST_ROWS if self.hides_rare else 2
        if options.text != "components" and self.target and classes <= 3 * _MOST_ENCODED_CLASSES:
            reason = "A linear model can weigh every term of a text, so its prediction becomes a column."
            for each in dict.fromkeys(("words", unit)):
                yield Choice(steps.TextScore(texts, unit=each, min_count=least), reason)
            if options.text == "scores":
                yield Choice(steps.Drop(texts), "The scores stand for the text.")
                return
        # Text that is nearly all the table gets room for its vocabulary.
        columns = len({source for column in self.features for source in column.sources})
        room = 100 if columns <= 3 else 30 if columns <= 8 else 12
        components = max(min(room, self.frame.height // 20), 2)
        step = steps.TfIdf(texts, unit=unit, min_count=least, sublinear=True, components=components)
        yield Choice(step, f"Free text becomes the weights of its terms, reduced to {components} columns.")

    def _encoding(self, options: PreprocessingOptions, classes: int) -> Iterator[Choice]:
        sizes = {
            name: len(counts) - len(self._merges.get(name, ()))
            for name, counts in self.levels.items()
            if name not in self._orders
        }
        most = options.one_hot_up_to
        while most > 2 and sum(size for size in sizes.values() if size <= most) > _MOST_INDICATORS:
            most = most * 2 // 3
        if few := [name for name, size in sizes.items() if size <= most]:
            yield Choice(
                steps.OneHot(few), "Few levels and no order, so each level gets an indicator column."
            )
        if not (many := [name for name in sizes if name not in few]):
            return
        if self.target and classes <= _MOST_ENCODED_CLASSES:
            reason = (
                f"Over {most} levels, so each becomes its smoothed mean target, learned from the other rows."
            )
            yield Choice(steps.TargetEncode(many), reason)
        else:
            yield Choice(
                steps.OneHot(many, max_levels=30),
                "Many levels, so the most common get an indicator column and the rest share one.",
            )

    def _group_comparisons(self) -> Iterator[Choice]:
        free = [c.name for c in self.numbers if c.name not in self.constrained]
        measured = [name for name in free if series(self.frame, name).n_unique() > 20][:12]
        # After a selection, a fold may lack the column to group by.
        for name in self.groupings if measured and not self.after_steps else ():
            reason = f"A value may matter by how it compares with others of its {name!r}."
            yield Choice(
                steps.GroupStats(measured, by=[name], method=("difference", "mean"), min_count=5), reason
            )

    @cached_property
    def groupings(self) -> list[str]:
        """The two categories with the most levels that still have many rows each."""
        sizes = {
            n: len(counts) for n, counts in self.levels.items() if 4 <= len(counts) <= self.frame.height / 20
        }
        return sorted(sizes.keys() - self.constrained, key=lambda name: (-sizes[name], name))[:2]

    @cached_property
    def skewed(self) -> list[str]:
        numbers = {column.name: series(self.frame, column.name) for column in self.numbers}
        return [name for name, s in numbers.items() if abs(s.skew() or 0) > _SKEWED and s.n_unique() > 10]

    @cached_property
    def outlying(self) -> list[str]:
        def is_far_out(values: Any) -> bool:
            return (
                values.n_unique() > 2
                and (values - values.mean()).abs().max() > 1.25 * _FAR_OUT * values.std()
            )

        return [
            c.name
            for c in self.numbers
            if is_far_out(series(self.frame, c.name).drop_nulls().cast(pl.Float64))
        ]

    def _completing(self, options: PreprocessingOptions) -> Iterator[Choice]:
        if options.skew_transform == "quantile" and (
            varied := [c.name for c in self.numbers if series(self.frame, c.name).n_unique() > 10]
        ):
            step = steps.Transform(varied, method="quantile", quantiles=40)
            yield Choice(step, "Ranks are not swayed by long tails or outliers.")
        elif options.skew_transform and self.skewed:
            reason = f"{quoted(self.skewed, most=4)}: a long tail would let a few rows dominate."
            yield Choice(steps.Transform(self.skewed), reason)
        if self.outlying:
            reason = "A value far beyond the rest would get a far too extreme prediction, so it is capped."
            yield Choice(steps.Clip(self.outlying, method="zscore", threshold=_FAR_OUT), reason)
        if booleans := [c.name for c in self.features if c.kind == "boolean"]:
            yield Choice(steps.Ordinal(booleans, order=(False, True)), "True and false become 1 and 0.")
        yield Choice(steps.Impute(selectors.numeric()), "Missing values get the training median.")
        yield Choice(
            steps.Scale(selectors.measured()),
            "On a common scale, no column counts for more because of its unit.",
        )
