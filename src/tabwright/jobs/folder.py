"""The folder that `train`, `prepare` or `cluster` writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from tabwright.store.atomic import new_folder

MODEL_FILE, RECIPE_FILE, DESIGN_FILE = "model.tabwright", "recipe.tabwright", "recipe.toml"
# Not the tables of `prepare`, from which the next job in the same folder may be learning.
_OUTDATED = (MODEL_FILE, RECIPE_FILE, "summary.json", "report.html", "wrong_labels.csv", "clusters.csv")
_HEADING = "# Editing this file changes nothing that was learned. To learn by it, pass it to --recipe.\n\n"


@contextmanager
def run_folder(path: str | PathLike[str], design: str, overwrite: bool) -> Iterator[Path]:
    """A folder to fill, with the recipe's text in it. Nothing of an earlier job's result stays beside it."""
    with new_folder(Path(path), overwrite, _OUTDATED) as folder:
        (folder / DESIGN_FILE).write_text(_HEADING + design, encoding="utf-8")
        yield folder
