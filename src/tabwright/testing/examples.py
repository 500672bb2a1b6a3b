"""Examples of a step, from the `demo` calls in its own docstring."""

import doctest
import sys
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.step import Step
from tabwright.demo import demo
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.recipe import Recipe
from tabwright.testing.comparing import require


@dataclass(frozen=True, eq=False)
class Example:
    step: Step[Any]
    rows: pl.DataFrame
    """The training rows."""
    target: str | None = None
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    earlier: tuple[Step[Any], ...] = ()
    """Steps that must run first."""

    @property
    def recipe(self) -> Recipe:
        return Recipe([*self.earlier, self.step], tables=self.tables)

    def fit(self) -> tuple[FittedRecipe, pl.DataFrame]:
        """Fit afresh, and give the prepared training rows too."""
        return self.recipe.fit_transform(self.rows, self.target)

    @cached_property
    def outcome(self) -> tuple[FittedRecipe, pl.DataFrame] | None:
        """What `fit` gave the first time, or None if the step refused these rows."""
        try:
            return self.fit()
        except TabwrightError:
            return None

    @property
    def fitted(self) -> FittedRecipe:
        return (self.outcome or self.fit())[0]

    @property
    def prepared(self) -> pl.DataFrame:
        return (self.outcome or self.fit())[1]

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self.fitted.apply(rows)[0]

    def __repr__(self) -> str:
        return f"{self.step!r} on {self.rows.height} rows of {self.rows.columns}"


def examples_of(cls: type[Step[Any]]) -> tuple[Example, ...]:
    """The docstring's examples, and one for each `method`, on a larger table where the step allows."""
    shown = _documented(cls)
    require(shown, "its docstring needs a worked example, such as: >>> demo(MyStep(), x=[1, 2])")
    found = list(shown)
    for method in methods_of(cls) or [None]:
        own = [example for example in shown if _uses(example.step, method)]
        varied = [
            replace(example, step=step)
            for example in (*own, *shown)
            for step in ([example.step] if example in own else _with_method(example.step, method))
        ]
        candidates = (
            *(larger for example in varied for larger in _enlarged(example)),
            *([] if own else varied),
        )
        working = next((example for example in candidates if _does_something(example)), None)
        require(working or own, f"its docstring needs a worked example with method={method!r}")
        found += [working] if working else []
    return tuple(found)


def methods_of(cls: type[Step[Any]]) -> list[Any]:
    return choices_in(get_type_hints(cls).get("method"))


def choices_in(hint: Any) -> list[Any]:
    """The values of every `Literal` within an annotation."""
    parts = list(get_args(hint))
    return parts if get_origin(hint) is Literal else [value for part in parts for value in choices_in(part)]


def _uses(step: Step[Any], method: Any) -> bool:
    chosen = getattr(step, "method", None)
    return method is None or method == chosen or (isinstance(chosen, tuple) and method in chosen)


def _with_method(step: Step[Any], method: Any) -> Iterator[Step[Any]]:
    """The step with another method: first with all its options, then without one that may not fit it."""
    for left_out in (None, *step.given()):
        options = {name: value for name, value in step.given().items() if name != left_out}
        with suppress(TabwrightError, TypeError):  # TypeError: the option that was left out is required.
            yield type(step)(**options | {"method": method})


def _does_something(example: Example) -> bool:
    return example.outcome is not None and (bool(example.fitted.stages[-1].columns) or bool(example.tables))


def _documented(cls: type[Step[Any]]) -> list[Example]:
    """Run the docstring, which is the step's own code, with a `demo` that keeps what it is given."""
    examples = []

    def keep(
        steps: Any, /, *, target: Any = None, new: Any = None, tables: Any = None, **columns: Any
    ) -> Any:
        result = demo(steps, target=target, new=new, tables=tables, **columns)
        steps = steps if isinstance(steps, list) else [steps]
        others = {name: pl.DataFrame(table, strict=False) for name, table in (tables or {}).items()}
        for position, step in enumerate(steps):
            if isinstance(step, cls):
                rows = pl.DataFrame(columns, strict=False)
                examples.append(Example(step, rows, target, others, tuple(steps[:position])))
        return result

    names = vars(sys.modules[cls.__module__]) | {cls.__name__: cls}
    for line in doctest.DocTestParser().get_examples(cls.__doc__ or ""):
        names["demo"] = keep
        with suppress(Exception) if line.exc_msg else nullcontext():
            exec(compile(line.source, f"<the docstring of {cls.__name__}>", "exec"), names)
    return examples


def _enlarged(example: Example) -> Iterator[Example]:
    """The step on tables of every kind of column, or else of complete numbers, if its options allow."""
    if example.tables or example.earlier:
        return
    with suppress(TabwrightError):
        step = example.step.replace(columns=None)
        for names in (MIXED.columns, ["amount", "count", "size", "label"], ["amount", "size"]):
            yield Example(step, MIXED.select(*dict.fromkeys([*names, "label"])), "label")
    yield Example(example.step, _lengthened(example.rows), example.target)


def _lengthened(rows: pl.DataFrame) -> pl.DataFrame:
    """More rows of the same values, in new combinations."""
    random = np.random.default_rng(0)
    more = [values.gather(random.integers(rows.height, size=24)) for values in rows]
    return pl.concat([rows, pl.DataFrame(more)])


def _mixed(rows: int = 48) -> pl.DataFrame:
    random = np.random.default_rng(0)
    amount, words = random.lognormal(size=rows), ["red", "fast", "cheap", "broken", "good", "late"]
    table = pl.DataFrame(
        {
            "amount": amount,
            "count": random.integers(1, 6, rows),
            "size": random.normal(1e4, 50, rows),
            "incomplete": random.normal(size=rows),
            "grade": random.choice(["low", "medium", "high"], rows),
            "flag": random.random(rows) < 0.5,
            "review": [" ".join(random.choice(words, 4)) for _ in range(rows)],
            "seen": [
                datetime(2024, 1, 1) + timedelta(hours=int(h)) for h in random.integers(9000, size=rows)
            ],
            "label": np.where(amount * random.lognormal(0, 0.5, rows) > 1.6, "yes", "no"),
        }
    )
    return table.with_columns(pl.when(pl.int_range(rows) % 7 != 3).then(pl.col("incomplete", "grade")))


MIXED = _mixed()
