"""Write the sample files of the current saved format, with their inputs and outputs, for the tests.

    python scripts/saved_samples.py

A new format version gets them all. After that it only adds a file for each new step, and changes none.
"""

from pathlib import Path

import numpy as np
import polars as pl

import tabwright as tw
from tabwright import models
from tabwright.api.load import define
from tabwright.io.saved import archive
from tabwright.models.samples import FitOptions, Samples
from tabwright.testing import all_steps, examples_of

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "io" / "saved" / f"version-{archive.FORMAT_VERSION}"
SMALL = {
    "random_forest": {"trees": 3},
    "extra_trees": {"trees": 3},
    "adaboost": {"trees": 3},
    "boosting": {"rounds": 4, "whole_categories": True},
    "network": {"layers": (4,), "epochs": 3, "knots": 2},
    "kernel": {"steps": 3, "rotates": True},
}


def recipes(steps: list[type]) -> list[tuple[object, pl.DataFrame, pl.DataFrame]]:
    """Each step and method: the fitted recipe, new rows, and its output."""
    examples = [example for step in steps for example in examples_of(step) if example.outcome]
    return [(each.fitted, each.rows.head(12), each.transform(each.rows.head(12))) for each in examples]


def predictors() -> list[tuple[object, np.ndarray, np.ndarray]]:
    """Each learner on each task."""
    x, found = np.random.default_rng(0).normal(size=(40, 3)), []
    for learner in {learner.name: learner for learner in models.by_name().values()}.values():
        for classes in (2, 3) if learner.tasks == ("classification",) else (0, 2, 3):
            y = np.argsort(np.argsort(x[:, 0])) * classes // 40 if classes else np.exp(x[:, 0])
            predictor = learner.replace(**SMALL.get(learner.name, {})).fit(
                Samples(x, y, np.ones(40), classes), FitOptions()
            )[0]
            found.append((predictor, x[:8] + 0.1, predictor.predict(x[:8] + 0.1)))
    return found


def write_all() -> None:
    random = np.random.default_rng(0)
    size, kind = random.lognormal(size=90).round(2), random.choice(["red", "green", "blue"], 90)
    rows = pl.DataFrame({"id": range(90), "size": size + 9 * (kind == "red"), "kind": kind})
    days = np.datetime64("2024-01-01") + np.arange(240)
    rows.head(12).with_columns(day=days[174:186]).write_csv(FOLDER / "rows.csv")
    dated = pl.DataFrame({"day": days[:180], "y": 50 + random.normal(size=180).cumsum()})
    price = size + random.random(90)
    saved = {
        "classes": tw.train(
            rows.with_columns(y=np.where(price > 1.5, "dear", "cheap")), "y", model="linear", candidates=1
        ),
        "amounts": tw.train(rows.with_columns(y=price), "y", model="linear", candidates=1),
        "dated": tw.train(dated.with_columns(size=np.tile(size, 2)), "y", model="linear", candidates=1),
        "forecast": tw.train(dated, "y", time="day", horizon=7),
        "clusters": tw.cluster(rows),
    }
    for name, model in saved.items():
        model.save(FOLDER / f"{name}.tabwright")
        model.predict(FOLDER / "rows.csv").write_parquet(FOLDER / f"{name}.parquet")
    archive.save(recipes(all_steps()), FOLDER / "steps.tabwright")
    archive.save(predictors(), FOLDER / "learners.tabwright")


def add_new_steps() -> None:
    saved = [
        fitted for file in FOLDER.glob("steps*.tabwright") for fitted, _, _ in archive.read(file, define)[0]
    ]
    for step in set(all_steps()) - {type(stage.step) for fitted in saved for stage in fitted.stages}:
        archive.save(recipes([step]), FOLDER / f"steps-{step.__name__}.tabwright")


if __name__ == "__main__":
    if FOLDER.exists():
        add_new_steps()
    else:
        FOLDER.mkdir(parents=True)
        write_all()
