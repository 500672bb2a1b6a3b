"""A fitted clustering: all that assigning new rows needs."""

import numpy as np
import polars as pl

from tabwright.clustering.partition import Partition
from tabwright.core.stats import Floats
from tabwright.prediction.ensemble import matrix_of
from tabwright.prediction.model import Model
from tabwright.recipe.fitted import FittedRecipe
from tabwright.recipe.new_rows import NewRows


class ClusterModel(Model, eq=False):
    preparation: FittedRecipe
    """From assembled rows to numbers."""
    means: Floats
    """They fill any missing values that a user's recipe leaves."""
    limits: Floats
    """The lowest and highest value of each column that counts, so that no outlier becomes a cluster."""
    partition: Partition
    reach: Floats
    """For each cluster, the distance beyond which a row is unlike its members."""

    def predictions(self, rows: NewRows) -> pl.DataFrame:
        """The cluster of each row, from 1, as `prediction`."""
        x = matrix_of(self.preparation.apply(rows.frame, {})[0], self.preparation.outputs)
        members, distances = self.partition.assign(np.where(np.isnan(x), self.means, x).clip(*self.limits))
        is_far = pl.lit(pl.Series(distances > self.reach[members]))
        remarks = [pl.lit(rows.notes), pl.when(is_far).then(pl.lit("far from every cluster"))]
        notes = pl.select(pl.concat_str(remarks, separator="; ", ignore_nulls=True).replace("", None))
        made = {"prediction": members + 1, "distance": distances.round(6), "notes": notes.to_series()}
        return pl.DataFrame(made)
