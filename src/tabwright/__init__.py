"""Messy tables in; model-ready data, a strong model and a score you can trust out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tabwright.core import forks as _forks  # noqa: F401  It must see every fork, even before first use.
from tabwright.core.errors import TabwrightError as TabwrightError
from tabwright.core.findings import TabwrightWarning as TabwrightWarning

if TYPE_CHECKING:
    from tabwright import models as models
    from tabwright import steps as steps
    from tabwright.core import selectors as columns  # noqa: F401
    from tabwright.jobs.assess import assess as assess
    from tabwright.jobs.assess import diagnose as diagnose
    from tabwright.jobs.assess import search as search
    from tabwright.jobs.cluster import cluster as cluster
    from tabwright.jobs.crowd import crowd_labels as crowd_labels
    from tabwright.jobs.loading import load as load
    from tabwright.jobs.prepare import prepare as prepare
    from tabwright.jobs.run import Run as Run
    from tabwright.jobs.train import train as train
    from tabwright.jobs.wrong_labels import wrong_labels as wrong_labels
    from tabwright.profiling.api import profile as profile
    from tabwright.recipe.fitted import FittedRecipe as FittedRecipe
    from tabwright.recipe.other_tables import OtherTable as OtherTable
    from tabwright.recipe.recipe import Recipe as Recipe
    from tabwright.selection import searches as searches
    from tabwright.selection import splits as splits
    from tabwright.tables.api import read as read

# Loaded on first use, so that `tabwright --help` does not wait for Polars and scikit-learn.
_HOMES = {
    "read": "tables.api",
    "profile": "profiling.api",
    "train": "jobs.train",
    "prepare": "jobs.prepare",
    "load": "jobs.loading",
    "cluster": "jobs.cluster",
    "crowd_labels": "jobs.crowd",
    "wrong_labels": "jobs.wrong_labels",
    "Run": "jobs.run",
    "assess": "jobs.assess",
    "search": "jobs.assess",
    "diagnose": "jobs.assess",
    "Recipe": "recipe.recipe",
    "FittedRecipe": "recipe.fitted",
    "OtherTable": "recipe.other_tables",
}
_MODULES = {
    "steps": "steps",
    "columns": "core.selectors",
    "models": "models",
    "splits": "selection.splits",
    "searches": "selection.searches",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"tabwright.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"tabwright.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tabwright' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({"TabwrightError", "TabwrightWarning", *_HOMES, *_MODULES})
