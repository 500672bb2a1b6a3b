"""The prepare and apply jobs: model-ready tables for a model of the user's own."""

from dataclasses import replace
from os import PathLike
from typing import Any

import polars as pl

from tabwright.api.folder import RECIPE_FILE, run_folder
from tabwright.automl.portfolio import DENSE
from tabwright.automl.screening import screen
from tabwright.core.context import Context
from tabwright.core.findings import Finding
from tabwright.core.frames import only
from tabwright.core.operations import Compute
from tabwright.core.result import Result
from tabwright.core.signatures import taking
from tabwright.engines.partitioned.partitions import Partitions
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.leaks import with_remedy
from tabwright.io.files.inputs import remembers_inputs
from tabwright.io.write.table import write_partitions, write_table
from tabwright.models import Baseline
from tabwright.options import PrepareOptions
from tabwright.preparation.holdout import split_table
from tabwright.preparation.privacy import Disclosure
from tabwright.preparation.whole_recipe import whole_recipe
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.recipe import Recipe
from tabwright.recipe.runner import Fitting


class Prepared(Result, eq=False):
    train: pl.DataFrame | Partitions
    """Cross-fitted and resampled, as the recipe asks. Streamed and Spark rows are `Partitions`,
    whose `to_frame()` gives a lazy Polars frame or a Spark frame."""
    test: pl.DataFrame | Partitions
    recipe: Recipe
    fitted: FittedRecipe
    findings: list[Finding]

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        with run_folder(path, self.recipe.to_toml(), overwrite, self) as folder:
            self.fitted.save(folder / RECIPE_FILE)
            for name, rows in (("train.parquet", self.train), ("test.parquet", self.test)):
                if isinstance(rows, Partitions):
                    write_partitions(rows.frames, rows.layout.schema, folder / name)
                else:
                    write_table(rows, folder / name)


@remembers_inputs
@taking(PrepareOptions)
def prepare(table: Any, options: PrepareOptions) -> Prepared:
    """Split the rows, and fit a recipe on the training rows alone."""
    split = split_table(table, options)
    assembled = split.assembled
    builder = screen(split.sample, assembled, options.seed)
    if assembled.automatic:
        candidate = builder.candidate("", DENSE, Baseline())
    else:  # Taken as it is: the user's model may want categories as they are.
        steps, reasons = [own.step for own in builder.own], [own.reason for own in builder.own]
        candidate = Candidate("", steps, Baseline(), reasons)

    start: Fitting[Any] = builder.data.fitting(options.seed)
    unused = [name for name in assembled.fitting.schema.names if name not in start.schema]
    training = split.training.run(Compute(drop=unused), Context("", start.schema))
    end = replace(start, table=training).through(candidate.steps)
    own = end.fitted()
    recipe, whole = whole_recipe(assembled, builder.left_out, candidate, own)
    used = own.outputs.sources_of(column.name for column in own.outputs.features)
    whole = Disclosure(assembled, used, [own], hides_rare=False).applied_to(whole)

    names, sides = whole.outputs.names, (end.table, own.run(split.test, {})[0])
    train, test = (side.viewed(lambda frame, _: only(frame, names)) for side in sides)
    findings = [*map(with_remedy, builder.left_out), *split.findings, *own.findings]
    return Prepared(train, test, recipe, whole, findings)
