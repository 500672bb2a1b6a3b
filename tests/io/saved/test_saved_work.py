"""Files of every format version still open, and give what they gave when they were saved."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tabwright as tw
from tabwright.api.load import define
from tabwright.io.saved import archive
from tabwright.testing import all_steps

SAVED = Path(__file__).parent
pytestmark = pytest.mark.parametrize(
    "folder", [SAVED / f"version-{n + 1}" for n in range(archive.FORMAT_VERSION)], ids=lambda path: path.name
)


@pytest.mark.parametrize("name", ["classes", "amounts", "clusters", "dated", "forecast"])
def test_a_model(folder, name):
    if folder.name == "version-1" and name in ("dated", "forecast"):
        pytest.skip("version 1 had no such model")
    model = tw.load(folder / f"{name}.tabwright")
    assert_frame_equal(
        model.predict(folder / "rows.csv"), pl.read_parquet(folder / f"{name}.parquet"), rel_tol=1e-8
    )
    assert "<html" in model.report()


def test_every_step(folder):
    samples = [sample for file in folder.glob("steps*.tabwright") for sample in archive.read(file, define)[0]]
    assert samples
    for fitted, rows, expected in samples:
        assert_frame_equal(fitted.apply(rows)[0], expected, rel_tol=1e-8)
    if folder.name == f"version-{archive.FORMAT_VERSION}":
        assert {type(stage.step) for fitted, _, _ in samples for stage in fitted.stages} >= {
            step for step in all_steps() if step.__module__.startswith("tabwright.")
        }


def test_every_learner(folder):
    for predictor, x, expected in archive.read(folder / "learners.tabwright", define)[0]:
        np.testing.assert_allclose(predictor.predict(x), expected, rtol=1e-6, atol=1e-9)
