"""The columns that a recipe makes from earlier values of the target."""

from tabwright.core.operations import Across, History
from tabwright.recipe.fitted import FittedRecipe


def target_lags(recipe: FittedRecipe) -> dict[str, History]:
    """Each with the earlier rows that it reads."""
    target, found = recipe.outputs.with_role("target"), {}
    for stage in recipe.stages if target else ():
        operation = stage.operation
        if (
            isinstance(operation, Across)
            and isinstance(operation.history, History)
            and operation.history.extent == "window"
        ):
            for name in operation.writes:
                if target and name != target.name and {*target.sources} & {*stage.after[name].sources}:
                    found[name] = operation.history
    return found
