"""Cells that hold more than a label: the steps, the plan's use of them, and what a model file may hold."""

import zipfile
from datetime import date, time, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

import tabwright as tw
from tabwright import steps
from tabwright.automl.portfolio import usual_preprocessing
from tabwright.automl.screening import screen
from tabwright.demo import demo
from tabwright.io.new_rows.table import read_like
from tabwright.io.read.table import read_table
from tabwright.models import Boosting
from tabwright.options import TrainOptions
from tabwright.preparation.problem import read_problem

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.core.findings.TabwrightWarning")
ROWS = 600


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2h 50m", "19h", "5m", "1h 5m", "1 day 2 hrs"], {"h": [2 + 5 / 6, 19, 1 / 12, 1 + 1 / 12, 26]}),
        (["2 BHK", "4 Bedroom", "1 RK", "3 BHK"], {"first_number": [2, 4, 1, 3]}),
        (
            ["128GB SSD + 1TB HDD", "256GB SSD + 256GB SSD", "500GB HDD", "banana"],
            {"gb": [1152, 512, 500, None], "ssd_gb": [128, 512, 0, None], "hdd_gb": [1024, 0, 500, None]},
        ),
        (["4K Ultra HD 3840x2160", "IPS 2560 x 1600", "1366x768"], {"product": [8294400, 4096000, 1049088]}),
        (
            ["190Nm@ 2000rpm", "250Nm@ 1500-2700rpm", "22.4 kgm at 1,750-2,750rpm"],
            {"nm": [190, 250, 219.669], "rpm": [2000, 2100, 2250]},
        ),
        (
            ["1133 - 1384", "1056", "2600", "100Sq. Meter", "150 sq yards"],
            {"number": [1258.5, 1056, 2600, 1076.391, 1350], "width": [251, 0, 0, 0, 0]},
        ),
        (["4.1", "NEW", "-", "3.5", "-2"], {"number": [4.1, None, None, 3.5, -2]}),
        (["1,5 kg", "250 g", "1.200,5 kg"], {"kg": [1.5, 0.25, 1200.5]}),
        (["$1.2M", "$950k", "800000", "$10k-$20k"], {"number": [1.2e6, 9.5e5, 8e5, 1.5e4]}),
        (["5'10\"", "6'", "4' 11\""], {"'": [5 + 10 / 12, 6, 4 + 11 / 12]}),
    ],
)
def test_quantities_are_read_in_one_unit(cells, expected):
    made = demo(steps.Quantities(min_count=1), x=cells)
    assert all(f"x_{name}" in made for name in expected), list(made)
    for name, values in expected.items():
        np.testing.assert_allclose(np.array(made[f"x_{name}"], float), np.array(values, float), rtol=1e-3)


def test_an_item_is_not_found_within_another():
    made = demo(steps.SplitList(min_count=1), x=["1,10", "10", "2, 1", None])
    assert (made["x_lists_1"], made["x_count"]) == ([1, 0, 1, None], [2, 1, 2, None])


def test_hours_between_times_run_past_midnight():
    made = demo(steps.DateDifferences(), on=[time(22), time(8)], off=[time(1, 30), time(9)])
    assert made["hours from on to off"] == [3.5, 1]


def test_the_text_score_is_ridge_regression_on_tf_idf():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(["good", "bad", "not", "tea", "!"], 6)) for _ in range(120)]
    y = [text.count("good") - 2 * text.count("not good") + random.normal() for text in texts]
    peer = TfidfVectorizer(ngram_range=(1, 2), min_df=5, sublinear_tf=True, token_pattern=r"\w+|[^\w\s]")
    expected = Ridge(2).fit(x := peer.fit_transform(texts).toarray(), y).predict(x)
    made = demo(steps.TextScore(["text"]), target="y", new={"text": texts}, text=texts, y=y)
    np.testing.assert_allclose(made["text_words_score"], expected, atol=0.03)


@pytest.mark.parametrize("time_column", [None, "day"])
def test_cross_fitted_scores_know_nothing_of_a_noise_target(time_column):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in random.integers(400, size=12)) for _ in range(ROWS)]
    lat, lon, y = random.normal(size=(3, ROWS))
    rows = pl.DataFrame({"text": texts, "lat": lat, "lon": lon, "day": range(ROWS), "y": y})
    recipe = tw.Recipe([steps.TextScore(), steps.NeighbourTarget(["lat", "lon"])])
    fitted, trained = recipe.fit_transform(rows, "y", time=time_column)
    for name in ("text_words_score", "y near lat"):
        assert (
            abs(np.corrcoef(trained[name], y)[0, 1])
            < 0.13
            < np.corrcoef(fitted.transform(rows)[name], y)[0, 1]
        )


def test_no_neighbourhood_rests_on_under_five_rows():
    crowd = np.random.default_rng(0).normal(0, 0.5, (2, 200))
    rows = pl.DataFrame({"lat": [*crowd[0], 30.0], "lon": [*crowd[1], 30.0], "y": [*crowd[0], 1000.0]})
    made = tw.Recipe([steps.NeighbourTarget(["lat", "lon"])]).fit(rows, "y").transform(rows)
    assert made["y near lat"][-1] == pytest.approx(rows["y"].mean())


def simulated(kind, seed=0):
    """A column, or two, and the target that it sets."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(size=400)
    a, b = random.random((2, ROWS))
    group, member = random.integers(12, size=ROWS), random.integers(10_000, size=ROWS)
    picks = [random.choice(12, random.integers(1, 5), replace=False) for _ in range(ROWS)]
    start = [date(2020, 1, 1) + timedelta(int(days)) for days in 3000 * a]
    return {
        "quantity": ({"x": [f"{v:.3f}km" if v > 1 else f"{1000 * v:.1f}m" for v in 3 * a]}, 3 * a),
        "list": (
            {"x": [";".join(f"item{i}" for i in own) for own in picks]},
            [effects[own].sum() for own in picks],
        ),
        "path": (
            {"x": [f"shop/{chr(97 + g)}/{m % 60}" for g, m in zip(group, member, strict=True)]},
            effects[group],
        ),
        "code": (
            {"x": [f"{chr(65 + g)}{m % 60:02}" for g, m in zip(group, member, strict=True)]},
            effects[group],
        ),
        "store": ({"x": member % 60}, effects[member % 60]),
        "dates": (
            {"x": start, "z": [d + timedelta(int(20 * v)) for d, v in zip(start, b, strict=True)]},
            3 * b,
        ),
        "place": ({"lat": 50 + a, "lng": b}, 4 * (a - b)),
    }[kind]


def table(kind, seed=0):
    columns, y = simulated(kind, seed)
    return pl.DataFrame({**columns, "y": y + np.random.default_rng(seed + 50).normal(0, 0.1, ROWS)})


def planned(rows):
    problem = read_problem(rows, TrainOptions("y"))
    builder = screen(problem.data, problem.assembled, 0)
    return {step.title for step in builder.candidate("", usual_preprocessing(Boosting()), Boosting()).steps}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "step"),
    [
        ("quantity", "Quantities"),
        ("list", "SplitList"),
        ("path", "SplitPath"),
        ("code", "Prefixes"),
        ("store", "CombineLevels"),
        ("dates", "DateDifferences"),
        ("place", "NeighbourTarget"),
    ],
)
def test_a_model_learns_from_what_cells_hold(kind, step, tmp_path):
    run, new = tw.train(table(kind), "y", model="linear", candidates=1, threads=1), table(kind, seed=1)
    assert step in {each.step for each in run.summary.recipe}
    assert not [each for each in run.summary.findings if each.kind.startswith("holds_")]
    run.save(tmp_path / "model.tabwright")
    errors = tw.load(tmp_path / "model.tabwright").predict(new)["prediction"] - new["y"]
    assert errors.std() < 0.25 * new["y"].std()
    if new["y"].dtype != new[:, 0].dtype == pl.String:
        with zipfile.ZipFile(tmp_path / "model.tabwright") as file:
            held = b"".join(map(file.read, file.namelist()))
        rare = table(kind).filter(pl.len().over("x") < 5, pl.col("x").str.len_chars() > 6)["x"]
        assert not [cell for cell in rare if f'"{cell}"'.encode() in held]


def test_plain_labels_and_numbers_are_left_alone():
    random = np.random.default_rng(0)
    age = random.integers(18, 70, ROWS)
    rows = pl.DataFrame(
        {
            "age": age,
            "account": [f"AC{number}" for number in random.integers(100, 160, ROWS)],
            "band": random.choice(["18-24", "25-34", "35+"], ROWS),
            "y": np.sin(age / 8) + random.normal(0, 0.2, ROWS),
        }
    )
    assert planned(rows) <= {"Ordinal", "TargetEncode", "PoolRare"}


def test_a_model_reads_the_ranges_units_and_word_among_numbers():
    cells = (
        [str(900 + i * 7 % 500) for i in range(ROWS)] + ["1000 - 1200", "100Sq. Meter"] * 3 + ["NEW", ""] * 8
    )
    rows = pl.DataFrame({"area": cells, "y": range(len(cells))})
    assert read_table(rows).frame["area"][ROWS] is None
    reading = read_table(rows, for_model=True)
    assert reading.frame["area"][ROWS:][:2].to_list() == pytest.approx([1100, 1076.39], abs=0.01)
    new = read_like(pl.DataFrame({"area": ["2-4", "see note 3", "new"]}), reading.format, needed=["area"])
    assert (new.frame["area"].to_list(), new.markers["area_is_new"].to_list()) == ([3, None, None], [0, 0, 1])
    assert reading.markers["area_is_new"].sum() == 8
    assert "1000 - 1200" in reading.notes[ROWS]
