"""The row labels that pandas and R save in a nameless first column."""

import io

import numpy as np
import pandas as pd
import pytest

import tabwright as tw
from tabwright.io.read.table import read_table

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RANDOM.normal(size=100).round(3)}).eval("y = x * x + x")


def identifiers(text, folder):
    (file := folder / "t.csv").write_text(text)
    return [column.name for column in read_table(file).schema if column.role == "identifier"]


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.sample(frac=0.8, random_state=0),
        FRAME.sample(3, random_state=0),
        FRAME.sample(frac=1, replace=True, random_state=0),
        FRAME[FRAME["x"] > 0].sort_values("y"),
        pd.concat([FRAME.head(20).add(shift) for shift in range(12)]),
        FRAME.head(3).set_axis(["Mazda RX4", "Datsun 710", "Valiant"]),
    ],
    ids=["sampled", "tiny", "resampled", "filtered", "stacked", "named"],
)
def test_an_index_is_an_identifier(frame, tmp_path):
    assert identifiers(frame.to_csv(), tmp_path) == ["column_1"]
    again = pd.read_csv(io.StringIO(frame.to_csv()))
    assert read_table(again).schema["Unnamed: 0"].role == "identifier"


@pytest.mark.parametrize("header", ['"","x","y"', '"x","y"'], ids=["write.csv", "write.table"])
def test_row_names_from_r(header, tmp_path):
    assert identifiers(f'{header}\n"4",1.5,2.5\n"17",0.5,3.5\n"31",2.5,1.5\n', tmp_path) == ["column_1"]


@pytest.mark.parametrize(
    "text",
    [
        ",x,y\n2001,1.5,2.5\n2004,0.5,3.5\n2009,2.5,1.5\n",
        ",x,y\n0.5,1.5,2.5\n7.25,0.5,3.5\n3,2.5,1.5\n",
        ",x,y\nred,1.5,2.5\nblue,0.5,3.5\nred,2.5,1.5\n",
        "31,1.5,2.5\n4,0.5,3.5\n17,2.5,1.5\n",
    ],
    ids=["years", "measurements", "levels", "no header"],
)
def test_other_nameless_columns_are_features(text, tmp_path):
    assert identifiers(text, tmp_path) == []


def test_predict_does_not_ask_for_it(tmp_path):
    FRAME.sample(frac=0.8, random_state=0).to_csv(file := tmp_path / "t.csv")
    run = tw.train(file, "y", model="linear", candidates=1, keep=["x"])
    assert len(run.predict(FRAME[["x"]])) == 100
    assert run.predict(file)["column_1"].to_list() == pd.read_csv(file, index_col=0).index.tolist()
