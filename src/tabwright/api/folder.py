"""The folder that `train`, `prepare` or `cluster` writes."""

import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.schema import unused_name
from tabwright.io.files.atomic import check_free_folder, new_folder
from tabwright.io.files.inputs import is_input, note_input, one_job
from tabwright.io.saved.archive import saved_class

MODEL_FILE, RECIPE_FILE, DESIGN_FILE = "model.tabwright", "recipe.tabwright", "recipe.toml"
SUMMARY_FILE = "summary.json"
_JOBS = {"Run": "train", "Forecast": "train", "Clusters": "cluster", "Prepared": "prepare"}
_JOBS |= {"SupervisedModel": "train", "ForecastModel": "train"}
_JOBS |= {"ClusterModel": "cluster", "FittedRecipe": "prepare"}
_ROW_LISTS = {"train": ["wrong_labels.csv", "forecast.csv"], "cluster": ["clusters.csv"], "prepare": []}
"""Files that a job does not always write, and that would be stale beside a new model."""
_HEADING = "# Editing this file changes nothing that was learned. To learn by it, pass it to --recipe.\n"


def check_run_folder(path: Path, job: str, overwrite: bool, recipe: object = None) -> None:
    """Refuse a folder that `job` may not replace. `recipe` is the one that the job is about to read."""
    if isinstance(recipe, str | Path):
        note_input(Path(recipe).expanduser())
    check_free_folder(path, overwrite)
    place = Path(os.path.realpath(path))
    earlier = [place / name for name in (MODEL_FILE, RECIPE_FILE) if (place / name).exists()]
    if not earlier and place.is_dir() and any(place.iterdir()):
        raise TabwrightError(
            f"{path} holds files but no earlier run, so it is left alone. Name a new folder."
        )
    for file in earlier:
        maker = "prepare" if file.name == RECIPE_FILE else _JOBS.get(saved_class(file) or "")
        if maker not in (job, None) or (file.name == MODEL_FILE and job == "prepare"):
            raise UsageError(
                f"{path} holds the result of {maker or 'another command'}, and with --overwrite {job} "
                "replaces only its own. Name another folder, or delete this one."
            )
    design = place / DESIGN_FILE
    if design.is_file() and not is_input(design) and _is_edited(design):
        raise UsageError(
            f"{path / DESIGN_FILE} has been edited, and --overwrite would lose the edit. Pass the file to "
            "--recipe (recipe= in Python), move or delete it, or name another folder."
        )


@contextmanager
def run_folder(path: str | os.PathLike[str], design: str, overwrite: bool, result: object) -> Iterator[Path]:
    """A folder to fill with a result, with the recipe's text in it. A recipe that was read stays as it is."""
    job, earlier = _JOBS[type(result).__name__], Path(os.path.realpath(path), DESIGN_FILE)
    with one_job(result):
        check_run_folder(Path(path), job, overwrite)
        with new_folder(Path(path), overwrite, _ROW_LISTS[job]) as folder:
            if not is_input(earlier):
                (folder / DESIGN_FILE).write_text(_with_heading(design), encoding="utf-8")
                if earlier.is_file() and _is_edited(earlier) is None:
                    taken = [file.stem for file in earlier.parent.iterdir()]
                    shutil.copy2(earlier, folder / f"{unused_name('earlier_recipe', taken)}.toml")
            yield folder


def _with_heading(design: str) -> str:
    checksum = zlib.crc32(design.encode())
    return f"{_HEADING}# Checksum {checksum:08x}, by which --overwrite knows not to lose an edit.\n\n{design}"


def _is_edited(file: Path) -> bool | None:
    """None if there is no telling, since the first release wrote the heading without a checksum."""
    text = file.read_text(encoding="utf-8", errors="replace")
    return None if text.startswith(_HEADING + "\n") else text != _with_heading(text.partition("\n\n")[2])
