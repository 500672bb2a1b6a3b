"""A process that is forked after Polars has started its threads, as under `gunicorn --preload`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tabwright as tw
from tests.ways_in import orders

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")

_SCRIPT = """
import multiprocessing, os, signal, sys, warnings
from concurrent.futures import ThreadPoolExecutor
import tabwright as tw
from tests.ways_in import orders

run, rows = tw.load(sys.argv[1]), orders(300, 1)
record, frame = rows.row(0, named=True), rows.to_pandas()
calls = {
    "record": lambda: run.predict(record),
    "Polars": lambda: run.predict(rows)["prediction"].to_list(),
    "pandas": lambda: run.predict(frame, keep="plan").to_csv(),
    "evaluate": lambda: run.evaluate(frame).test,
    "transform": lambda: run.recipe.transform(frame).to_csv(),
    "transform_record": lambda: run.recipe.transform_record(record | {"plan": "BASIC"}),
    "load": lambda: tw.load(sys.argv[1]).predict([record]),
    "threads": lambda: list(ThreadPoolExecutor(3).map(run.predict, [record] * 6)),
}
expected = {name: call() for name, call in calls.items()}

def refused(call, *arguments):
    try:
        call(*arguments)
    except tw.TabwrightError as error:
        return str(error)

def in_child():
    signal.alarm(200)  # So that a child that hangs does not outlive the test.
    for name, call in calls.items():
        assert call() == expected[name], name
    assert "lacks the column" in refused(run.predict, {"plan": "basic"})
    assert "spawn" in refused(run.predict, lambda: "cannot be sent")
    assert "spawn" in refused(tw.read, frame)
    with warnings.catch_warnings(record=True, action="always") as caught:
        run.predict(record | {"amount": 1e9})
    assert "times larger" in str(caught[0].message)

child = multiprocessing.get_context("fork").Process(target=in_child)
child.start()
child.join()
assert run.predict(record) == expected["record"]
sys.exit(child.exitcode)
"""


_AFTER_OPENMP = """
import multiprocessing, signal, sys
import lightgbm, numpy as np, tabwright as tw

x = np.random.default_rng(0).random((5000, 3))
lightgbm.train({"num_threads": 2, "verbose": -1}, lightgbm.Dataset(x, x[:, 0]), 2)

def in_child():
    signal.alarm(200)
    from tests.ways_in import orders

    assert tw.load(sys.argv[1]).predict(orders(16_000, 1)).height == 16_000

child = multiprocessing.get_context("fork").Process(target=in_child)
child.start()
child.join()
sys.exit(child.exitcode)
"""


@pytest.mark.slow
def test_a_forked_child_gives_the_same_results(orders_run):
    check(_SCRIPT, orders_run)


@pytest.mark.slow
def test_trees_predict_after_the_parent_used_openmp(tmp_path):
    tw.train(orders(600, 0), "y", model="boosting", candidates=1, independent=True).save(tmp_path / "run")
    check(_AFTER_OPENMP, tmp_path / "run")


def check(script, run):
    arguments = [sys.executable, "-c", script, run]
    done = subprocess.run(
        arguments, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
