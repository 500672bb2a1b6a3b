"""Any scikit-learn estimator as a learner."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from tabwright.core.errors import TabwrightError
from tabwright.core.objective import Objective
from tabwright.core.stats import Floats
from tabwright.models.learner import Learner, Predictor, Tuned
from tabwright.models.samples import FitOptions, Samples


class FittedEstimator(Predictor, eq=False):
    """The one predictor that is not plain data, so a model that holds it cannot be saved."""

    estimator: Any
    classes: int
    names: Sequence[str] = ()

    def predict(self, x: Floats) -> Floats:
        x = _named(x, self.names)
        if self.classes and hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(x), dtype=np.float64)
        predicted = np.asarray(self.estimator.predict(x)).ravel()
        return np.eye(self.classes)[predicted] if self.classes else predicted[:, None].astype(np.float64)


def _named(x: Floats, names: Sequence[str]) -> Any:
    """As a pandas frame, which most code for scikit-learn expects, or as a Polars one without pandas."""
    if not names:
        return x
    if not find_spec("pandas"):
        return pl.DataFrame(x, schema=list(names), orient="row")
    import pandas as pd

    return pd.DataFrame(x, columns=names)


class Estimator(Learner):
    """Your own estimator. It can be assessed and used to predict, but not saved.

    It gets the recipe's output as a frame, with missing values filled by the mean, and the real target.
    """

    estimator: Any
    """A scikit-learn classifier or regressor. It is cloned for each fit."""
    standardize: bool = False

    name = "estimator"
    standardizes_target = False

    @property
    def title(self) -> str:
        return type(self.estimator).__name__

    def replace(self, **changes: Any) -> "Estimator":
        from sklearn.base import clone

        own = {name: changes.pop(name) for name in list(changes) if name in self.__dataclass_fields__}
        try:
            return super().replace(**{"estimator": clone(self.estimator).set_params(**changes), **own})
        except ValueError as error:
            raise TabwrightError(str(error)) from None

    def fit(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        return super().fit(replace(rows, objective=Objective()), fit_options)  # It has a loss of its own.

    def learn(self, rows: Samples, fit_options: FitOptions) -> tuple[Predictor, Tuned]:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        estimator, weighted = clone(self.estimator), np.ptp(rows.weight) > 0
        if estimator.get_params().get("random_state", 0) is None:
            estimator.set_params(random_state=fit_options.seed)
        if weighted and not has_fit_parameter(estimator, "sample_weight"):
            raise TabwrightError(f"{self.title} does not take row weights. Leave the weight column out.")
        estimator.fit(
            _named(rows.x, rows.names), rows.y, **({"sample_weight": rows.weight} if weighted else {})
        )
        return FittedEstimator(estimator, rows.classes, rows.names), {}
