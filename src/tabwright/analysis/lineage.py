"""Following a column through a fitted recipe, forward from the file or back from the model."""

from collections.abc import Collection
from typing import Any

from tabwright.core.errors import TabwrightError, suggestion
from tabwright.core.operations import Compute, Keep, Resample
from tabwright.core.result import Result
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.stage import Stage


class Hop(Result):
    """What one step does to the columns that are being followed."""

    number: int
    """Of the step, from 1."""
    step: str
    reads: tuple[str, ...]
    makes: tuple[str, ...]
    """Empty if the step only drops them."""
    learned: tuple[dict[str, Any], ...]


class Trace(Result):
    column: str
    direction: str
    """`forward` from a source column, or `back` from one that the recipe made."""
    hops: tuple[Hop, ...]
    ends: tuple[str, ...]
    """The features that it becomes, or the source columns that it came from."""


def made_from(stage: Stage) -> dict[str, tuple[str, ...]]:
    """Each column that the step sets, with the columns that it is directly made from."""
    operation = stage.operation
    if isinstance(operation, Keep | Resample):
        return {}
    if isinstance(operation, Compute):
        return {name: tuple(expr.columns) for name, expr in operation.outputs.items()}
    return {column.name: column.sources or tuple(operation.reads) for column in operation.outputs}


def traces(recipe: FittedRecipe, name: str) -> list[Trace]:
    """A source column that reaches the model under its own name has both a trace forward and one back."""
    schemas = [recipe.inputs, *(stage.after for stage in recipe.stages)]
    sources = {source for schema in schemas for column in schema for source in column.sources}
    made = {column for stage in recipe.stages for column in made_from(stage)}
    found = [_forward(recipe, name)] if name in sources or name in recipe.inputs else []
    if name in made and (not found or (name in recipe.outputs and recipe.outputs[name].sources != (name,))):
        found.append(_back(recipe, name))
    if not found:
        raise TabwrightError(f"The recipe has no column {name!r}. {suggestion(name, sorted(sources | made))}")
    return found


def _forward(recipe: FittedRecipe, name: str) -> Trace:
    live, hops = {name}, []
    for number, stage in enumerate(recipe.stages, start=1):
        made = made_from(stage)
        makes = [column for column, reads in made.items() if not live.isdisjoint(reads)]
        gone = [column for column in stage.before.names if column in live and column not in stage.after]
        if makes or gone:
            reads = [*(each for column in makes for each in made[column] if each in live), *gone]
            hops.append(_hop(number, stage, reads, makes))
        live = (live - made.keys() - set(gone)) | set(makes)
    return Trace(
        name, "forward", tuple(hops), tuple(c.name for c in recipe.outputs.features if c.name in live)
    )


def _back(recipe: FittedRecipe, name: str) -> Trace:
    wanted, hops = [name], []
    for number, stage in reversed(list(enumerate(recipe.stages, start=1))):
        made = made_from(stage)
        if makes := [column for column in wanted if column in made]:
            hops.append(_hop(number, stage, [each for column in makes for each in made[column]], makes))
            wanted = list(dict.fromkeys(each for column in wanted for each in made.get(column, (column,))))
    return Trace(name, "back", tuple(reversed(hops)), tuple(wanted))


def _hop(number: int, stage: Stage, reads: Collection[str], makes: Collection[str]) -> Hop:
    learned = stage.learned()
    names = {*reads, *makes}
    rows = [row for row in learned.to_dicts() if "column" not in row or row["column"] in names]
    return Hop(
        number, stage.step.title, tuple(dict.fromkeys(reads)), tuple(makes), tuple(rows if makes else ())
    )
