"""Planted groups are found, and noise is not taken for groups."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import tabwright as tw
from tests.ways_in import command


def customers(rows, seed):
    random = np.random.default_rng(seed)
    group = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    return group, pl.DataFrame(
        {
            "customer_id": [f"c{seed}-{row}" for row in range(rows)],
            "^age$": random.normal(np.array([25, 45, 70])[group], 3).round(1),
            "spend": [f"${each:,.2f}" for each in random.normal(np.array([2000, 6000, 1000])[group], 300)],
            "plan": np.array(["basic", "<b>gold</b>", "basic"])[group],
            "luck": [None if row % 10 == 0 else random.random() for row in range(rows)],
        }
    )


@pytest.mark.parametrize(
    ("method", "planted"),
    [
        ("k-means", datasets.make_blobs(300, 5, centers=4, random_state=1)),
        ("k-means", datasets.make_blobs(300, centers=[[0, 0], [5, 0], [2.5, 4.5]], random_state=0)),
        ("density", datasets.make_moons(400, noise=0.05, random_state=0)),
        ("density", datasets.make_circles(400, noise=0.03, factor=0.4, random_state=0)),
    ],
)
def test_planted_groups_are_found(method, planted):
    x, groups = planted
    found = tw.cluster(pl.DataFrame(x))
    assert (found.summary.method, len(found.summary.clusters)) == (method, groups.max() + 1)
    assert adjusted_rand_score(groups, found.assignments["cluster"]) > 0.9
    assert found.predict(pl.DataFrame(x))["prediction"].equals(found.assignments["cluster"])


NOISE = {
    "square": lambda random: random.random((300, 2)),
    "cube": lambda random: random.random((300, 6)),
    "wide": lambda random: random.normal(size=(60, 80)),
    "long tails": lambda random: random.standard_t(2, (300, 2)),
    "rounded": lambda random: random.integers(14, size=(300, 2)),
    "categories": lambda random: {"x": random.random(300), "c": random.choice(["a", "b", "c"], 300)},
    "dates": lambda random: {
        "day": [date(2020, 1, 1) + timedelta(int(n)) for n in random.integers(999, size=300)]
    },
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_has_no_structure(kind):
    found = tw.cluster(pl.DataFrame(NOISE[kind](np.random.default_rng(0))))
    assert not found.summary.structure
    assert set(found.assignments["cluster"]) == {1}
    assert "no real structure" in found.report()


def test_clusters_that_were_asked_for_are_called_slices():
    summary = tw.cluster(pl.DataFrame(np.random.default_rng(0).random((200, 2))), clusters=4).summary
    assert (len(summary.clusters), summary.structure) == (4, False)
    assert "slices" in summary.findings[-1].message


def test_more_clusters_than_different_rows_are_refused():
    with pytest.raises(tw.TabwrightError, match="Ask for 2 or fewer"):
        tw.cluster(pl.DataFrame({"a": [1, 2] * 20, "b": ["x", "y"] * 20}), clusters=5)


def test_the_command_describes_clusters_and_predict_assigns_new_rows(tmp_path, capsys):
    (groups, table), (new_groups, new) = customers(300, 0), customers(50, 1)
    table.write_csv(tmp_path / "old.csv")
    pl.concat([new, new.head(1).with_columns(pl.lit(500.0).alias("^age$"))]).write_csv(tmp_path / "new.csv")
    folder = tmp_path / "run"
    assert command("cluster", tmp_path / "old.csv", "--out", folder) == 0
    assert "3 clusters in 300 rows and 4 columns" in capsys.readouterr().out
    assert pl.read_csv(folder / "clusters.csv")["cluster"].to_list() == (groups + 1).tolist()

    summary = json.loads((folder / "summary.json").read_text())
    traits = [{t["column"]: t["description"] for t in each["traits"]} for each in summary["clusters"]]
    assert [each["^age$"].partition(":")[0] for each in traits] == ["lower", "in between", "higher"]
    assert traits[1]["plan"] == "is '<b>gold</b>' in 100% of rows, against 0% elsewhere"
    assert list(summary["excluded"]) == ["customer_id"]
    page = (folder / "report.html").read_text()
    assert page.count("<circle") > 100
    assert "<b>gold" not in page
    assert "c0-1" not in page + json.dumps(summary)

    assert command("predict", folder, tmp_path / "new.csv", "--out", tmp_path / "out.csv") == 0
    predicted = pl.read_csv(tmp_path / "out.csv")
    assert predicted.columns == ["customer_id", "prediction", "distance", "notes"]
    assert predicted["prediction"].head(50).to_list() == (new_groups + 1).tolist()
    assert "far from every cluster" in predicted["notes"][-1]
    assert tw.load(folder).assignments is None
    assert command("evaluate", folder, tmp_path / "new.csv") == 1
    assert "is a clustering" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (5, {}, "at least 10"),
        (30, {"clusters": 1}, "greater than or equal to 2"),
        (30, {"target": "plan"}, "has no option 'target'"),
    ],
)
def test_wrong_calls_are_explained(rows, options, words):
    with pytest.raises(tw.TabwrightError, match=words):
        tw.cluster(customers(rows, 0)[1], **options)
