import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris

from tabwright.evaluation.duplicates import duplicate_units
from tabwright.evaluation.leaks import find_leaks
from tabwright.options import DataOptions
from tabwright.preparation.problem import read_problem
from tests.simulated import churn, spend

RANDOM = np.random.default_rng(0)
CHURN, SPEND = churn(), spend()
LEFT, NOISE = (CHURN["churned"] == "yes").to_numpy(), RANDOM.normal(size=800)


def leaks(table, target, **options):
    problem = read_problem(table, DataOptions(target=target, **options))
    return [set(finding.columns) for finding in find_leaks(problem.data, problem.assembled.kept)]


@pytest.mark.parametrize(
    "values",
    [
        np.where(LEFT, "closed", "open"),
        LEFT ^ (np.arange(800) < 3),
        np.where(LEFT, RANDOM.choice(["price", "moved", "service"], 800), "active"),
        LEFT + NOISE / 20,
        np.where(LEFT, 1, -1) * np.abs(NOISE),
        np.where(LEFT, 20 + NOISE, 0),
        np.where(LEFT & (RANDOM.random(800) < 0.2), NOISE, np.nan),
    ],
    ids=["relabelled", "nearly", "finer", "jittered", "cut from", "refund", "presence"],
)
def test_a_column_that_gives_the_class_away_is_found_whatever_its_name(values):
    assert leaks(CHURN.with_columns(colour=values), "churned") == [{"colour"}]
    assert leaks(CHURN.with_columns(colour=values), "churned", keep=["colour"]) == []


@pytest.mark.parametrize(
    "restated", [pl.col("spend") * 1.2, (pl.col("spend") / 30).exp(), -pl.col("spend").round()]
)
def test_a_restated_amount_is_found(restated):
    assert leaks(SPEND.with_columns(colour=restated), "spend") == [{"colour"}]


def test_parts_of_a_total_are_found_despite_a_few_wrong_rows():
    first, second = RANDOM.uniform(0, 40, (2, 800)).round(2)
    rest = SPEND["spend"].to_numpy() - first + second + 30 * (np.arange(800) < 5)
    assert leaks(SPEND.with_columns(a=first, b=second, c=rest), "spend") == [{"c"}]


def test_honest_columns_stay_whatever_their_names():
    strong = CHURN.with_columns(
        churned_leak=LEFT + NOISE / 3, seldom=np.where(np.arange(800) < 6, NOISE, np.nan)
    )
    assert leaks(strong, "churned") == []
    exact = SPEND.with_columns(spend=3 * pl.col("tenure") + 40 * pl.col("noise"))
    assert leaks(exact, "spend") == []


@pytest.mark.parametrize("species", [[0, 1, 2], [0, 1], [0, 2]])
def test_species_that_are_far_apart_are_no_leak(species):
    x, y = load_iris(return_X_y=True)
    assert leaks(pl.DataFrame(x).with_columns(y=y).filter(pl.col("y").is_in(species)), "y") == []


def test_copies_under_new_identifiers_share_a_unit():
    copies = CHURN.head(100).with_columns(customer_id="N" + pl.col("customer_id"))
    units = read_problem(pl.concat([CHURN, copies]), DataOptions(target="churned")).data.units
    assert units.tolist() == [*range(800), *range(100)]


def test_rows_that_coincide_in_a_few_categories_are_not_copies():
    frame = pl.DataFrame(RANDOM.integers(4, size=(2000, 4)))
    assert len(set(duplicate_units(frame, frame.columns, RANDOM.integers(2, size=2000)))) == 2000
    # Many columns that all follow from one make every pattern look unlikely.
    related = pl.DataFrame(RANDOM.integers(30, size=(40, 12))[RANDOM.integers(40, size=2000)])
    assert len(set(duplicate_units(related, related.columns, RANDOM.normal(size=2000)))) == 2000


@pytest.mark.parametrize(
    ("file", "target", "expected"),
    [
        ("titanic3.csv", "survived", {"boat", "body"}),
        ("bike_hour.csv", "cnt", {"casual", "registered", "instant"}),
        ("kidney_disease.csv", "classification", {"id"}),
        ("iris.csv", "species", set()),
        ("breast_cancer_wisconsin.csv", "diagnosis", {"id"}),
        ("telco_churn.csv", "Churn", {"customerID"}),
        ("adult.csv", "target", set()),
    ],
)
def test_real_tables(real_data, file, target, expected):
    problem = read_problem(real_data / file, DataOptions(target=target))
    assert (
        set(problem.assembled.named_in([*problem.assembled.left_out, *find_leaks(problem.data)])) == expected
    )
