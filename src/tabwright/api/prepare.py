"""The prepare and apply jobs: model-ready tables for a model of the user's own."""

from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tabwright.api.folder import RECIPE_FILE, run_folder
from tabwright.automl.portfolio import DENSE
from tabwright.automl.selection import Screened, screen
from tabwright.core.findings import Finding
from tabwright.core.frames import only
from tabwright.core.result import Result
from tabwright.core.signatures import taking
from tabwright.engines.partitioned.partitions import Partitions
from tabwright.engines.partitioned.source import open_in_parts
from tabwright.evaluation.candidate import Candidate
from tabwright.evaluation.leaks import with_remedy
from tabwright.evaluation.splits import HoldOut
from tabwright.io.files.inputs import remembers_inputs
from tabwright.io.options import read_options
from tabwright.io.write.partitions import write_parts
from tabwright.models import Baseline
from tabwright.options import PrepareOptions
from tabwright.preparation.assembly import Assembled
from tabwright.preparation.partitioned import PartitionedSplit, split_in_parts, with_columns_of
from tabwright.preparation.problem import frame_problem, unlabelled_problem
from tabwright.preparation.sharing import Disclosure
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
                    write_parts(rows.frames, rows.layout.schema, folder / name)
                else:
                    rows.write_parquet(folder / name)


@remembers_inputs
@taking(PrepareOptions)
def prepare(table: Any, options: PrepareOptions) -> Prepared:
    """Split the rows, and fit a recipe on the training part alone."""
    if source := open_in_parts(table, read_options(options.read), options.engine, options.master):
        return _prepare_in_parts(split_in_parts(source, options), options.seed)
    problem = (unlabelled_problem if options.target is None else frame_problem)(table, options)
    data, assembled = problem.data, problem.assembled
    training, held_out = np.arange(len(data)), np.arange(0)
    if options.test_share:
        training, held_out = HoldOut(share=options.test_share).folds_of(data, options.seed)[0]
    screened = screen(data.take(training), assembled, options.seed)
    fit = _fit(screened, assembled, screened.data.fitting(options.seed), problem.findings)
    names = fit.whole.outputs.names
    train, test = only(fit.table.frame, names), only(fit.own.apply(data.frame[held_out], {})[0], names)
    return Prepared(train, test, fit.recipe, fit.whole, fit.findings)


def _prepare_in_parts(split: PartitionedSplit, seed: int) -> Prepared:
    screened = screen(split.sample, split.assembled, seed)
    start: Fitting[Any] = screened.data.fitting(seed)
    start = replace(start, table=with_columns_of(split.training, start.schema))
    fit = _fit(screened, split.assembled, start, split.findings)
    names = fit.whole.outputs.names
    train, test = (
        table.settled(lambda frame, _: (only(frame, names), ()))
        for table in (fit.table, fit.own.run(split.test, {})[0])
    )
    return Prepared(train, test, fit.recipe, fit.whole, fit.findings)


class _Fit(NamedTuple):
    table: Any
    """The prepared training rows, on their engine."""
    own: FittedRecipe
    """The steps that follow the split."""
    recipe: Recipe
    whole: FittedRecipe
    findings: list[Finding]


def _fit(screened: Screened, assembled: Assembled, start: Fitting[Any], findings: list[Finding]) -> _Fit:
    designer = screened.designer
    if assembled.recipe:  # Taken as it is: the user's model may want categories as they are.
        candidate = Candidate(
            "", [own.step for own in designer.own], Baseline(), [own.reason for own in designer.own]
        )
    else:
        candidate = designer.candidate("", DENSE, Baseline())
    end = start.through(candidate.steps)
    own, left_out = FittedRecipe.of(screened.data.schema, end), screened.left_out
    recipe, whole = whole_recipe(assembled, left_out, candidate, own)
    used = own.outputs.sources_of(column.name for column in own.outputs.features)
    whole = Disclosure(assembled, used, [own], hides_rare=False).applied_to(whole)
    return _Fit(end.table, own, recipe, whole, [*map(with_remedy, left_out), *findings, *own.findings])
