"""An ensemble's recipes often start with the same fitted steps, which then need to run only once."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

from tabwright.recipe.fitted import FittedRecipe

Starts = dict[FittedRecipe, tuple[FittedRecipe | None, FittedRecipe]]
"""For each recipe, the start that it shares with others, if any, and the rest."""


def shared_starts(recipes: Iterable[FittedRecipe]) -> Starts:
    alike: dict[object, list[FittedRecipe]] = {}
    for recipe in dict.fromkeys(recipes):
        alike.setdefault(recipe.stages[:1], []).append(recipe)
    starts: Starts = {}
    for first, *others in alike.values():
        in_step = zip(first.stages, *(recipe.stages for recipe in others), strict=False)
        count = len(list(takewhile(lambda stages: len(set(stages)) == 1, in_step))) if others else 0
        if not count:
            starts |= {recipe: (None, recipe) for recipe in (first, *others)}
            continue
        middle = first.stages[count - 1].after
        start = replace(first, outputs=middle, stages=first.stages[:count])
        for recipe in (first, *others):
            starts[recipe] = start, replace(recipe, inputs=middle, stages=recipe.stages[count:])
    return starts
