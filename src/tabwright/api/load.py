"""Opening saved work. A file can only use classes that are already defined, as these imports see to."""

from os import PathLike
from pathlib import Path
from typing import Any

from tabwright.api.clusters import Clusters
from tabwright.api.folder import MODEL_FILE, RECIPE_FILE
from tabwright.api.run import Run
from tabwright.core.errors import TabwrightError
from tabwright.core.forks import fork_safe
from tabwright.io.saved import archive
from tabwright.recipe.fitted import FittedRecipe

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")


@fork_safe
def load(path: str | PathLike[str]) -> Any:
    """Open a run folder, a model file or a fitted recipe. No code is run from it."""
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
    saved = archive.load(file)
    if not isinstance(saved, Run | Clusters | FittedRecipe):
        raise TabwrightError(f"{file} holds neither a model nor a recipe. Train or prepare again.")
    return saved


def load_model(path: str | PathLike[str]) -> Run:
    saved = load_predictor(path)
    if isinstance(saved, Clusters):
        raise TabwrightError(f"{path} is a clustering, which has no target. Use `tabwright predict`.")
    return saved


def load_predictor(path: str | PathLike[str]) -> Run | Clusters:
    saved = load(path)
    if isinstance(saved, FittedRecipe):
        raise TabwrightError(
            f"{path} is a recipe with no model. Use `tabwright apply`, or `tabwright train` first."
        )
    return saved


def load_recipe(path: str | PathLike[str]) -> FittedRecipe:
    saved = load(path)
    return saved if isinstance(saved, FittedRecipe) else saved.recipe
