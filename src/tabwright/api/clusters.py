"""A saved clustering, with all that it needs to assign new rows."""

from collections.abc import Mapping
from dataclasses import field

import numpy as np
import polars as pl

from tabwright.api.saved_model import SavedModel
from tabwright.clustering.partition import Partition
from tabwright.clustering.summary import ClusterSummary
from tabwright.core.errors import counted
from tabwright.core.record import Record
from tabwright.core.stats import Floats
from tabwright.prediction.drift import DriftWatch
from tabwright.prediction.ensemble import matrix_of
from tabwright.prediction.reader import Intake
from tabwright.profiling.table import Profile
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.new_rows import NewRows


class Clusters(SavedModel, Record, eq=False):
    intake: Intake
    inputs: tuple[str, ...]
    identifiers: tuple[str, ...]
    preparation: FittedRecipe
    """From assembled rows to numbers."""
    means: Floats
    """They fill any gaps that a user's recipe leaves."""
    limits: Floats
    """The lowest and highest value of each column that counts, so that no stray value becomes a cluster."""
    partition: Partition
    reach: Floats
    """For each cluster, the distance beyond which a row is unlike its members."""
    recipe: FittedRecipe
    """The whole recipe, from the raw table on."""
    recipe_text: str
    summary: ClusterSummary
    profile: Profile
    """For noticing that new rows have drifted."""
    assignments: pl.DataFrame | None = field(default=None, metadata={"saved": False})
    """The cluster of each row that was clustered. A model file does not keep it."""

    def __repr__(self) -> str:
        found = counted(len(self.summary.clusters), "cluster")
        return f"Clusters({found}{'' if self.summary.structure else ', no real structure'})"

    def drift_watch(self) -> DriftWatch:
        return DriftWatch(self.profile, self.inputs)

    def predictions(self, rows: NewRows) -> pl.DataFrame:
        """The cluster of each row, from 1, as `prediction`."""
        x = matrix_of(self.preparation.apply(rows.frame, {})[0], self.preparation.outputs)
        members, distances = self.partition.assign(np.where(np.isnan(x), self.means, x).clip(*self.limits))
        is_far = pl.lit(pl.Series(distances > self.reach[members]))
        remarks = [pl.lit(rows.notes), pl.when(is_far).then(pl.lit("far from every cluster"))]
        notes = pl.select(pl.concat_str(remarks, separator="; ", ignore_nulls=True).replace("", None))
        made = {"prediction": members + 1, "distance": distances.round(6), "notes": notes.to_series()}
        return pl.DataFrame(made)

    def report(self) -> str:
        from tabwright.report.cluster_page import render

        return render(self.summary)

    def row_lists(self) -> Mapping[str, pl.DataFrame | None]:
        return {"clusters.csv": self.assignments}
