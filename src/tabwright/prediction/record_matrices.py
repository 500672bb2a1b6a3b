"""An ensemble's recipes, compiled together for rows that are dicts.

The recipes mostly make the same things, so each value is worked out once. Most features depend on one column
with few values, so those that were made from the same inputs are remembered.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from math import isfinite, nan
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tabwright.core.context import Context
from tabwright.core.expr import Expr
from tabwright.core.operations import Across, Compute
from tabwright.core.schema import Column
from tabwright.core.stats import Floats
from tabwright.engines.record import as_output, block_parts
from tabwright.recipe.conform import value_reader
from tabwright.recipe.fitted import FittedRecipe

Records: TypeAlias = Sequence[Mapping[str, Any]]
_REMEMBERED = 512


class _Value(NamedTuple):
    function: Callable[[Any], Any]
    """Of the earlier values by their numbers, or for an input, of the record's field."""
    reads: tuple[int, ...] = ()
    column: Column | None = None


class RecordMatrices:
    def __init__(self, recipes: Iterable[FittedRecipe]) -> None:
        self._values: list[_Value] = []
        self._numbers: dict[Hashable, int] = {}
        features = {recipe: self._features_of(recipe) for recipe in recipes}
        alike: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for number in sorted({number for own in features.values() for number in own}):
            alike[tuple(each for each in self._behind([number]) if self._values[each].column)].append(number)
        self._groups = [self._compiled(*group) for group in alike.items()]
        places = {number: place for place, number in enumerate(n for own in alike.values() for n in own)}
        self._places = {
            recipe: np.array([places[n] for n in own], np.intp) for recipe, own in features.items()
        }

    def of(self, records: Records) -> dict[FittedRecipe, Floats]:
        """Each recipe's features. NaN is missing."""
        parts = [make(*map(record.get, names)) for record in records for names, make in self._groups]
        made = np.frombuffer(b"".join(parts)).reshape(len(records), -1)
        return {recipe: made.take(places, axis=1) for recipe, places in self._places.items()}

    def _features_of(self, recipe: FittedRecipe) -> list[int]:
        live = {c.name: self._number(c, _Value(value_reader(c), column=c)) for c in recipe.inputs}
        for stage, operation in recipe.plan():
            assert not isinstance(operation, Across)
            if isinstance(operation, Compute):
                made = {name: self._computed(_renamed(x, live)) for name, x in operation.outputs.items()}
            else:
                made = {}
                for names, writes, function in block_parts(
                    operation, Context(stage.step.title, stage.before)
                ):
                    reads = tuple(live[name] for name in names)
                    whole = self._number((stage, *names, *reads), _Value(_on(reads, function), reads))
                    for place, name in enumerate(writes):
                        made[name] = self._number((whole, place), _Value(_item(whole, place), (whole,)))
            live |= made
        return [live[column.name] for column in recipe.outputs.features]

    def _computed(self, x: Expr) -> int:
        return self._number(x, _Value(as_output(x), x.columns))  # type: ignore[arg-type]

    def _number(self, key: Hashable, value: _Value) -> int:
        number = self._numbers.setdefault(key, len(self._values))
        if number == len(self._values):
            self._values.append(value)
        return number

    def _behind(self, numbers: Iterable[int]) -> list[int]:
        """These values and all that they need, in the order of working."""
        found, latest = set(numbers), set(numbers)
        while latest := {read for number in latest for read in self._values[number].reads} - found:
            found |= latest
        return sorted(found)

    def _compiled(
        self, inputs: Sequence[int], outputs: Sequence[int]
    ) -> tuple[list[str], Callable[..., bytes]]:
        """The names of some fields, and a function from their values to these features."""
        columns = [column for number in inputs if (column := self._values[number].column)]
        readers = [(number, self._values[number].function) for number in inputs]
        steps = [(n, self._values[n].function) for n in self._behind(outputs) if n not in inputs]

        def make(*given: Any) -> bytes:
            values = {number: read(value) for (number, read), value in zip(readers, given, strict=True)}
            for number, function in steps:
                values[number] = function(values)
            made = map(values.__getitem__, outputs)
            return array("d", [v if v is not None and isfinite(v) else nan for v in made]).tobytes()

        # Texts seldom repeat, and times that are equal may have different clocks.
        repeats = all(column.kind in ("category", "number", "boolean") for column in columns)
        return [column.name for column in columns], lru_cache(_REMEMBERED, True)(make) if repeats else make


def _renamed(x: Expr, numbers: Mapping[str, int]) -> Expr:
    """With each column known by the number of its value."""
    if x.op == "column":
        return Expr(x.op, x.type, data=(numbers[x.data[0]],))
    return Expr(x.op, x.type, tuple(_renamed(arg, numbers) for arg in x.args), x.data)


def _on(reads: Sequence[int], function: Callable[..., Any]) -> Callable[[Any], Any]:
    return lambda values: function(*map(values.__getitem__, reads))


def _item(whole: int, place: int) -> Callable[[Any], Any]:
    return lambda values: values[whole][place]
