"""Opening saved work."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, overload

from tabwright import models, steps
from tabwright.api.folder import DESIGN_FILE, MODEL_FILE, RECIPE_FILE, SUMMARY_FILE
from tabwright.api.forecast import Forecast
from tabwright.api.run import Clusters, Run, SavedRun
from tabwright.core.errors import TabwrightError
from tabwright.core.forks import fork_safe
from tabwright.io.saved import archive
from tabwright.prediction.model import Model
from tabwright.recipe.fitted import FittedRecipe

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
_WHAT = {
    Run: "a trained model",
    Clusters: "a clustering, which has no target. Use `tabwright predict`",
    Forecast: (
        "a forecast, which this command does not take. Use `tabwright predict`, with --history for newer "
        "rows; `tabwright evaluate` to score it on them; or `tabwright train` to learn from them"
    ),
    FittedRecipe: "a recipe with no model. Use `tabwright apply`, or `tabwright train` first",
}
_RUNS: dict[str, type[SavedRun[Any]]] = {
    "SupervisedModel": Run,
    "ForecastModel": Forecast,
    "ClusterModel": Clusters,
}
T = TypeVar("T")


@overload
def load(path: str | PathLike[str]) -> Run | Forecast | Clusters | FittedRecipe: ...
@overload
def load(path: str | PathLike[str], kind: type[T]) -> T: ...
@fork_safe
def load(path: str | PathLike[str], kind: type = object) -> object:
    """Open a run folder, a model file or a fitted recipe. No code is run from it.

    With a `kind`, such as `tw.Run`, anything else is refused, and a type checker knows the result.
    """
    file = _saved_file(path)
    saved, beside = archive.read(file, define)
    if isinstance(saved, Model) and beside.keys() >= {SUMMARY_FILE, DESIGN_FILE}:
        saved = _RUNS[type(saved).__name__](saved, beside[SUMMARY_FILE], beside[DESIGN_FILE])
    if type(saved) not in _WHAT:
        raise TabwrightError(f"{file} holds neither a model nor a recipe. Train or prepare again.")
    return of_kind(saved, kind, path)


def of_kind(saved: object, kind: type[T], path: str | PathLike[str]) -> T:
    if not isinstance(saved, kind):
        raise TabwrightError(f"{path} is {_WHAT[type(saved)]}.")
    return saved


def load_recipe(path: str | PathLike[str]) -> FittedRecipe:
    saved = load(path)
    return saved if isinstance(saved, FittedRecipe) else saved.recipe


def define(name: str) -> None:
    """Import the module of one of our own records. A file can lead to no other import."""
    if name == "ClusterModel":
        import_module("tabwright.clustering.model")
    elif name == "ForecastModel":
        import_module("tabwright.forecasting.model")
    elif name in ("DonorValues", "HashSampler", "HashedColumn"):  # Only Impute(method="random") has these.
        import_module("tabwright.steps.helpers.hot_deck")
    elif name in steps.__all__:
        getattr(steps, name)
    else:
        models.define(name)


def _saved_file(path: str | PathLike[str]) -> Path:
    file = Path(path)
    if file.is_dir():
        found = [file / name for name in (MODEL_FILE, RECIPE_FILE) if (file / name).is_file()]
        if not found:
            raise TabwrightError(
                f"{path} holds no {MODEL_FILE} or {RECIPE_FILE}. Name a folder that train or prepare wrote."
            )
        if len(found) > 1:
            raise TabwrightError(f"{path} holds both {MODEL_FILE} and {RECIPE_FILE}. Name the file to use.")
        file = found[0]
    elif file.suffix.lower() in _TABLES:
        raise TabwrightError(
            f"{path} is a table, not a Tabwright file. Name the run first, and the table after it."
        )
    return file
