"""What a user sees at the prompt and in a notebook."""

import inspect
import pydoc
from dataclasses import fields

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright.core.options import Options
from tabwright.core.result import Result
from tabwright.core.signatures import option_docs

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.TabwrightWarning")

CLASSES = [
    cls
    for module in (tw.steps, tw.models, tw.splits, tw.searches)
    for name, cls in inspect.getmembers(module, inspect.isclass)
    if issubclass(cls, Options) and cls is not Options and not name.startswith("_")
]
X = np.random.default_rng(0).normal(size=(150, 2))
TABLE = pl.DataFrame({"<script>": X[:, 0], "plan": ["basic", "pro"] * 75, "y": X.sum(axis=1) > 0})
ANSWERS = pl.DataFrame({"item": [1, 2, 3], "<script>": ["x", "y", "x"], "bo": ["x", "y", "y"]})


def train():
    return tw.train(TABLE, "y", model="linear", candidates=1, sensitive="plan", use="churn-prediction")


CALLS = {
    "train": train,
    "evaluate": lambda: train().evaluate(TABLE),
    "prepare": lambda: tw.prepare(TABLE, "y"),
    "profile": lambda: tw.profile(TABLE, "y"),
    "cluster": lambda: tw.cluster(TABLE),
    "crowd_labels": lambda: tw.crowd_labels(ANSWERS, item="item"),
    "assess": lambda: tw.assess(TABLE, "y", model="linear"),
    "search": lambda: tw.search(TABLE, "y", model="linear", space={"penalty": ["l1", "l2"]}),
    "diagnose": lambda: tw.diagnose(TABLE, "y", model="linear"),
}


def results_in(value):
    if isinstance(value, Result):
        yield value
        value = [getattr(value, each.name) for each in fields(value)]
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from results_in(item)


@pytest.mark.parametrize("call", CALLS)
def test_results_have_a_short_repr_and_a_notebook_view(call):
    returned = CALLS[call]()
    for result in (returned, *results_in([returned, getattr(returned, "summary", None)])):
        assert len(repr(result)) <= 240 and "\n" not in repr(result), type(result)
        view = result._repr_html_()
        assert view.lstrip().startswith("<") and "<script>" not in view, type(result)


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)
def test_help_explains_every_option(cls):
    shown = " ".join(pydoc.render_doc(cls, renderer=pydoc.plaintext).replace(" | ", " ").split())
    meanings = option_docs(cls)
    for option in fields(cls):
        assert meanings.get(option.name), option.name
        assert meanings[option.name][:20] in shown, option.name
