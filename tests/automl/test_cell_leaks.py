from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from tabwright.automl.screening import screen
from tabwright.options import TrainOptions
from tabwright.preparation.problem import read_problem

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.core.findings.TabwrightWarning")
RANDOM = np.random.default_rng(0)
AGE, STAY = RANDOM.integers(20, 90, 400), RANDOM.integers(20, 300, 400)
CAME = [date(2015, 1, 1) + timedelta(int(days)) for days in RANDOM.integers(3000, size=400)]
LEFT = [day + timedelta(int(days)) for day, days in zip(CAME, STAY, strict=True)]


def left_out(columns, y, **options):
    problem = read_problem(pl.DataFrame({"age": AGE, **columns, "y": y}), TrainOptions("y", **options))
    return [f.columns for f in screen(problem.data, problem.assembled, 0).left_out if f.kind == "leak"]


@pytest.mark.parametrize("options", [{}, {"time": "came"}])
def test_the_date_that_ends_the_target_is_left_out(options):
    assert left_out({"left": LEFT, "came": CAME}, STAY, **options) == [("left",)]


def test_text_that_spells_the_target_out_is_left_out_unless_kept():
    pay = STAY + RANDOM.integers(10, size=400) / 10
    advert = {"advert": [f"${value - 5:.1f}k-${value + 5:.1f}k" for value in pay]}
    assert left_out(advert, pay) == [("advert",)]
    assert left_out(advert, pay, keep="advert") == []


def test_a_span_that_only_helps_is_no_leak():
    assert left_out({"came": CAME, "left": LEFT}, STAY + RANDOM.normal(0, 30, 400)) == []
