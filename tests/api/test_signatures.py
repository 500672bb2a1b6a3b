"""Each option is defined once, and shows in `help`, on the command line and to a type checker."""

import inspect
import re
import subprocess
import sys
from dataclasses import fields

import pytest
import typer

import tabwright as tw
from tabwright.cli import app
from tabwright.core.signatures import option_docs
from tabwright.options import TrainOptions

CALLS = [
    "read",
    "profile",
    "train",
    "prepare",
    "assess",
    "search",
    "diagnose",
    "cluster",
    "crowd_labels",
    "wrong_labels",
]


@pytest.mark.parametrize(
    "call", [*(getattr(tw, name) for name in CALLS), tw.Run.predict, tw.Run.evaluate, tw.Recipe.fit]
)
def test_help_gives_every_option_a_meaning(call):
    options = [p for p in inspect.signature(call).parameters.values() if p.kind == p.KEYWORD_ONLY]
    assert len(options) > 4
    for option in options:
        assert re.search(rf"\n    {option.name}( = .*)?\n {{8}}\S", call.__doc__), option.name


def test_the_command_has_the_options_of_the_function():
    command = {each.name: each for each in typer.main.get_command(app).commands["train"].params}
    names = {option.name for option in fields(TrainOptions)} - {"read", "progress", "split"}
    assert names <= command.keys() & inspect.signature(tw.train).parameters.keys()
    assert command["weight"].help == option_docs(TrainOptions)["weight"]
    assert command["horizon"].help.endswith("It needs --time.")


PROGRAM = """
import polars as pl
import tabwright as tw

run = tw.train("rows.csv", "y", budget=5)
tw.train("rows.csv", "y", budgte=5)
tw.train("rows.csv", "y", budget="long")
run.predict("new.csv", shet=2)
reveal_type(tw.load("run"))
reveal_type(tw.load("run", tw.Run).predict("new.csv"))
reveal_type(run.predict({"age": 3}))
reveal_type(run.recipe.transform(pl.DataFrame().lazy()))
reveal_type(tw.train("rows.csv", "y", time="day", horizon=3))
"""


@pytest.mark.slow
def test_a_type_checker_sees_options_and_results(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", program], capture_output=True, text=True, check=False
    )
    assert set(re.findall(r"program.py:(\d+): error", checked.stdout)) == {"6", "7", "8"}
    revealed = [re.sub(r"\w+\.", "", each) for each in re.findall(r'Revealed type is "(.*)"', checked.stdout)]
    assert revealed == [
        "Run | Forecast | Clusters | FittedRecipe",
        "DataFrame",
        "dict[str, Any]",
        "LazyFrame",
        "Forecast",
    ]
