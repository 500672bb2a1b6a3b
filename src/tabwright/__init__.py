"""Messy tables in; model-ready data, a strong model and a score you can trust out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tabwright.core import forks as _forks  # noqa: F401  It must see every fork, even before first use.
from tabwright.core.errors import TabwrightError as TabwrightError
from tabwright.core.findings import TabwrightWarning as TabwrightWarning

if TYPE_CHECKING:
    from tabwright import models as models
    from tabwright import steps as steps
    from tabwright.api.assess import assess as assess
    from tabwright.api.assess import diagnose as diagnose
    from tabwright.api.assess import search as search
    from tabwright.api.cluster import cluster as cluster
    from tabwright.api.compare import compare as compare
    from tabwright.api.crowd import crowd_labels as crowd_labels
    from tabwright.api.forecast import Forecast as Forecast
    from tabwright.api.load import load as load
    from tabwright.api.outcomes import outcomes as outcomes
    from tabwright.api.prepare import prepare as prepare
    from tabwright.api.profile import profile as profile
    from tabwright.api.read import read as read
    from tabwright.api.run import Clusters as Clusters
    from tabwright.api.run import Run as Run
    from tabwright.api.train import train as train
    from tabwright.api.wrong_labels import wrong_labels as wrong_labels
    from tabwright.automl import hyperparameter_search as searches  # noqa: F401
    from tabwright.core import selectors as columns  # noqa: F401
    from tabwright.evaluation import splits as splits
    from tabwright.recipe.fitted import FittedRecipe as FittedRecipe
    from tabwright.recipe.other_tables import OtherTable as OtherTable
    from tabwright.recipe.recipe import Recipe as Recipe

# Loaded on first use, so that `tabwright --help` does not wait for Polars and scikit-learn.
_HOMES = {
    "read": "api.read",
    "profile": "api.profile",
    "train": "api.train",
    "prepare": "api.prepare",
    "compare": "api.compare",
    "load": "api.load",
    "cluster": "api.cluster",
    "outcomes": "api.outcomes",
    "crowd_labels": "api.crowd",
    "wrong_labels": "api.wrong_labels",
    "Run": "api.run",
    "Clusters": "api.run",
    "Forecast": "api.forecast",
    "assess": "api.assess",
    "search": "api.assess",
    "diagnose": "api.assess",
    "Recipe": "recipe.recipe",
    "FittedRecipe": "recipe.fitted",
    "OtherTable": "recipe.other_tables",
}
_MODULES = {
    "steps": "steps",
    "columns": "core.selectors",
    "models": "models",
    "splits": "evaluation.splits",
    "searches": "automl.hyperparameter_search",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"tabwright.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"tabwright.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tabwright' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({"TabwrightError", "TabwrightWarning", *_HOMES, *_MODULES})
