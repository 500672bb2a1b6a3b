"""The whole recipe of a job, from the raw table on: as a file to edit, and as fitted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tabwright.core.findings import Finding
from tabwright.evaluation.candidate import Candidate
from tabwright.prediction.drift import ColumnReference
from tabwright.preparation.assembly import Assembled
from tabwright.profiling.table import Profile
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.recipe import Recipe
from tabwright.recipe.stage import Stage
from tabwright.steps import Drop


def whole_recipe(
    assembled: Assembled, left_out: Sequence[Finding], candidate: Candidate, fitted: FittedRecipe
) -> tuple[Recipe, FittedRecipe]:
    """The assembly, the columns left out, and then the candidate's steps."""
    schema = assembled.fitting.schema
    seen = set(assembled.dropped_by_recipe)
    drops: dict[str, list[str]] = {}
    for finding in left_out:
        names = [name for name in assembled.named_in([finding]) if name not in seen]
        # A user's recipe passes identifiers through, unless it drops them itself.
        names = [name for name in names if schema[name].role == "feature" or not assembled.recipe]
        seen.update(names)
        if names:
            drops[finding.message] = names
    recipe = assembled.recipe_with(
        [*map(Drop, drops.values()), *candidate.steps], [*drops, *candidate.reasons]
    )
    gone = tuple(
        name for name in schema.names if name in seen and (name not in fitted.inputs or not assembled.recipe)
    )
    stages = (*([Stage(Drop(gone), gone, None, schema)] if gone else []), *fitted.stages)
    whole = assembled.assembly.followed_by(replace(fitted, stages=stages))
    return recipe, whole


def model_fields(
    assembled: Assembled, inputs: tuple[str, ...], recipe: FittedRecipe, profile: Profile
) -> dict[str, Any]:
    """The fields that every `Model` has."""
    watched = (column for column in profile.columns if column.name in (*inputs, profile.target))
    return {
        "assembly": assembled.assembly,
        "inputs": inputs,
        "keys": assembled.row_keys,
        "numbered": assembled.numbered,
        "recipe": recipe,
        "reference": tuple(ColumnReference.of(column, profile.rows) for column in watched),
    }
