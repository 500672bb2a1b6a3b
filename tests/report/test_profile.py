import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

import tabwright as tw
from tabwright.core.formatting import as_json


def steps_for(profile):
    return {(finding.kind, name): finding.step for finding in profile.findings for name in finding.columns}


def test_numbers_agree_with_scipy(customers):
    table = customers(800)
    profile, spend = tw.profile(table, "left"), table["spend"].drop_nulls().to_numpy()
    column = profile.by_name["spend"]
    assert (column.missing, column.filled) == (80, 720)
    numbers = column.numbers
    assert (numbers.mean, numbers.deviation, numbers.skew) == pytest.approx(
        (spend.mean(), spend.std(), stats.skew(spend))
    )
    lower, upper = np.quantile(spend, [0.25, 0.75], method="inverted_cdf")
    assert (numbers.percentile(25), numbers.outliers) == (
        lower,
        (spend > upper + 1.5 * (upper - lower)).sum(),
    )
    assert list(numbers.histogram.counts) == np.histogram(spend, numbers.histogram.edges)[0].tolist()
    assert dict(profile.by_name["left"].levels) == dict(table["left"].value_counts().iter_rows())
    links = {frozenset((each.first, each.second)): each.value for each in profile.associations}
    assert links[frozenset(("age", "height"))] == pytest.approx(
        stats.spearmanr(table["age"], table["height"])[0]
    )
    both = table.drop_nulls()
    assert links[frozenset(("age", "spend"))] == pytest.approx(
        stats.spearmanr(both["age"], both["spend"])[0], abs=2e-3
    )
    assert max(links, key=links.get) == {"sex", "height"}


def test_the_geometry_of_iris():
    x = load_iris().data
    geometry = tw.profile(pl.DataFrame(x)).geometry
    assert geometry.variance_shares[:3] == pytest.approx([0.7296, 0.2285, 0.0367], abs=1e-4)
    assert sum(patch.rows for patch in geometry.patches) == 150
    distances = np.ma.masked_equal(cdist(stats.zscore(x), stats.zscore(x)), 0)
    near, far = distances.min(axis=1).data, distances.max(axis=1).data
    assert geometry.contrast == pytest.approx(np.median(np.log((far - near) / near)))


def test_each_finding_names_its_step():
    random, rows = np.random.default_rng(1), 2000
    bell, gaps = random.normal(size=rows), np.arange(0, rows, 7)
    table = pl.DataFrame(
        {
            "bell": bell,
            "twin": 2 * bell + 1,
            "flat": random.random(rows),
            "j": random.exponential(size=rows) ** 2,
            "mirrored": -(random.exponential(size=rows) ** 2),
            "tail": random.lognormal(0, 0.6, rows) + 20 * (random.random(rows) < 0.02),
            "skewed": random.gamma(2.5, size=rows),
            "spike": np.append(random.normal(size=rows - 1), 500),
            "a": pl.Series(random.random(rows)).scatter(gaps, None),
            "b": pl.Series(random.random(rows)).scatter(gaps, None),
            "same": 1,
            "town": [f"town {k}" for k in random.integers(60, size=rows)],
            "y": random.random(rows) < 0.05,
        }
    )
    profile = tw.profile(table, "y")
    found = steps_for(profile)
    assert set(found) == {
        *[("redundant", "bell"), ("redundant", "twin"), ("j_shape", "j"), ("j_shape", "mirrored")],
        *[("long_tail", "tail"), ("skew", "skewed"), ("outliers", "spike"), ("constant", "same")],
        *[(kind, name) for kind in ("missing", "missing_together") for name in "ab"],
        *[("many_levels", "town"), ("imbalance", "y")],
    }
    assert all(
        hasattr(tw.steps, step.replace(",", " ").replace("(", " ").split()[0]) for step in found.values()
    )
    assert [(p.columns, p.rows) for p in profile.gap_patterns] == [
        ((), rows - len(gaps)),
        (("a", "b"), len(gaps)),
    ]


def test_distances_concentrate_in_many_dimensions():
    def kinds(width):
        return {
            f.kind
            for f in tw.profile(pl.DataFrame(np.random.default_rng(0).normal(size=(200, width)))).findings
        }

    assert "distance_concentration" in kinds(200) - kinds(3)


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_awkward_columns_are_described_and_drawn(rows):
    k = np.arange(rows)
    table = pl.DataFrame(
        {
            "*": (k - 20) * 8e306,
            "^tiny$": k * 1e-300,
            "close": 1e15 + k % 3,
            "tenth": 0.1,
            "rows": np.where(k % 2, np.inf, np.nan),
            "level": [None] * rows,
            "nested": [[1, 2]] * rows,
            "day": [date(1, 1, 1) + timedelta(days=int(i) * 90_000) for i in k],
            "moment": [datetime(2024, 1, 1, i % 24, tzinfo=UTC) for i in k],
            "clock": [time(i % 24, 30) for i in k],
            "span": [timedelta(hours=int(i)) for i in k],
            "money": [Decimal(int(i)) / 4 for i in k],
        }
    )
    profile = tw.profile(table)
    assert [column["name"] for column in json.loads(as_json(profile))["columns"]] == table.columns
    assert "nan" not in profile.report().lower().replace("provenance", "")


def test_the_command(customers, command, tmp_path):
    data, page = tmp_path / "data.csv", tmp_path / "profile.html"
    customers(200).rename({"age": "[bold]age\x1b[2J"}).write_csv(data)
    code, out, _ = command("profile", data, "--target", "left", "--out", page)
    assert code == 0 and "Step: Impute" in out and "[bold]age" in out and "\x1b" not in out
    assert "Class balance of left" in page.read_text(encoding="utf-8")
    assert json.loads(command("profile", data, "--json")[1])["rows"] == 200
    assert command("profile", data, "--out", page)[0] == 1
    assert command("profile", data, "--out", tmp_path / "profile.csv")[0] == 2
    code, _, errors = command("profile", data, "--target", "lfet")
    assert code == 1 and "Did you mean 'left'" in errors


@pytest.mark.parametrize("classes", [pl.Series([0.1, 0.2], dtype=pl.Float32), pl.Series([1e-7, 1e17])])
def test_classes_that_are_fractions_are_told_apart(classes):
    table = pl.DataFrame({"y": classes.gather([0, 1] * 30), "twin": ["a", "b"] * 30})
    assert tw.profile(table, "y", task="classification").with_target[0].value == pytest.approx(1)
