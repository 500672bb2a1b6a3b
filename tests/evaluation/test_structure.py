"""Times and entities are found with no option, and attributes are not taken for them."""

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright.evaluation.structure import entities_in, timelines_in
from tabwright.options import DataOptions
from tabwright.preparation.problem import read_problem
from tests.simulated import QUICK, patients

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.TabwrightWarning")
RANDOM = np.random.default_rng(0)
LEVEL = RANDOM.integers(60, size=900)
ALIKE = pl.DataFrame({"x": RANDOM.normal(size=900), "y": RANDOM.normal(size=60)[LEVEL] + RANDOM.random(900)})
DISHES = ["Thai", "Chinese", "Pizza", "Cafe", "Sushi", "Burgers", "Greek", "Vegan"]


def dataset(table):
    return read_problem(table, DataOptions(target="y")).data


def walk(seed, days=1090):
    random = np.random.default_rng(seed)
    day = np.datetime64("2020-01-01") + np.arange(days)
    level = 100 + random.normal(0, 0.4, days).cumsum()
    return pl.DataFrame({"day": day, "x": random.normal(size=days), "y": level + random.normal(size=days)})


@pytest.mark.parametrize(
    ("name", "written", "is_entity"),
    [
        ("z", lambda n: f"K{n:03}", True),
        ("customer", lambda n: f"Firm {chr(65 + n // 8)}{chr(97 + n % 8)} Ltd", True),
        ("patient_no", lambda n: 1000 + 37 * n, True),
        ("z", lambda n: f"{n // 6}h {n % 6 * 10}m or so", False),
        ("z", lambda n: f"{10 + n / 5:.1f} km/l city", False),
        ("z", lambda n: f"{DISHES[n // 8]}, {DISHES[n % 8]}", False),
        ("z", lambda n: 5000 * n, False),
        ("zip_code", lambda n: f"0{2100 + n}", False),
    ],
)
def test_an_attribute_is_not_an_entity(name, written, is_entity):
    table = ALIKE.with_columns(pl.Series(name, [written(n) for n in LEVEL.tolist()]))
    assert [column.name for column in entities_in(dataset(table), [])] == [name] * is_entity


def test_a_small_difference_between_entities_changes_no_headline():
    y = ALIKE["x"] + ALIKE["y"] / 4 + RANDOM.normal(size=900)
    summary = tw.train(
        ALIKE.with_columns(y=y, customer=pl.Series([f"C{n}" for n in LEVEL])), "y", **QUICK
    ).summary
    assert "by_group" in [score.kind for score in summary.other_scores]
    assert summary.scored_on == "180 rows held out before training"
    assert not summary.findings


@pytest.mark.slow
def test_the_whole_ensemble_is_scored_on_entities_that_chose_nothing(monkeypatch):
    from tabwright.api import training as job

    seen, choose, score = {}, job.choose, job.score_test_set

    def choosing(problem, builder, *rest):
        seen["chose"] = set(builder.data.origins)
        return choose(problem, builder, *rest)

    def scoring(selection, data, fold, *rest):
        seen["scored"], seen["members"] = set(data.origins[fold.held_out]), len(selection.members)
        return score(selection, data, fold, *rest)

    monkeypatch.setattr(job, "choose", choosing)
    monkeypatch.setattr(job, "score_test_set", scoring)
    table = patients(520, 4)
    summary = tw.train(table, "ill", candidates=2).summary
    chose, scored = (set(table["patient"].gather(sorted(seen[side]))) for side in ("chose", "scored"))
    assert summary.scored_on.endswith("held out before training, whose 'patient' was unseen")
    assert len(scored) > 90 and chose.isdisjoint(scored)


@pytest.mark.slow
def test_new_and_known_entities_each_get_the_ensemble_that_suits_them(tmp_path):
    rows = patients(100, 12)
    tw.train(rows[:1000], "ill", model="boosting", candidates=1).save(tmp_path / "run")
    run = tw.load(tmp_path / "run")
    new, known = run.evaluate(patients(600, 2, seed=1)), run.evaluate(rows[1000:])
    assert new.test["log_loss"].value < 1.05 * new.baseline["log_loss"].value
    assert known.test["log_loss"].value < 0.8 * known.baseline["log_loss"].value


@pytest.mark.parametrize("month", [pl.col("day").dt.month(), pl.col("day").dt.strftime("%b")])
def test_a_date_may_be_in_three_columns(month):
    rows = walk(0).sample(fraction=1, shuffle=True, seed=0)
    parts = rows.select("x", "y", Day=pl.col("day").dt.day(), Month=month, Year=pl.col("day").dt.year())
    (timeline,) = timelines_in(dataset(parts))
    assert timeline.times(parts).tolist() == rows["day"].dt.epoch("s").to_list()
    assert "by time ('Year', 'Month', 'Day')" in tw.train(parts, "y", **QUICK).summary.scored_on


def test_a_year_that_never_changes_is_part_of_the_date():
    day = pl.col("day").dt
    parts = walk(0, 360).select("x", "y", year=day.year(), month=day.month(), day=day.day())
    run = tw.train(parts, "y", **QUICK)
    assert "by time ('year', 'month', 'day')" in run.summary.scored_on
    assert "was tested up to" in run.predict({"x": 0.0, "year": 2022, "month": 1, "day": 1})["notes"]


@pytest.mark.slow
@pytest.mark.parametrize("rows", [80, 700])
@pytest.mark.parametrize("first", [0.1, 0.38, 0.9])
def test_few_uneven_and_missing_dates_still_give_a_model(rows, first):
    random = np.random.default_rng(0)
    month = random.choice(7, rows, p=[first, *[(1 - first) / 6] * 6])
    day = pl.Series((np.datetime64("2024-01") + month).astype("datetime64[D]")).scatter([1, 2], None)
    table = pl.DataFrame({"day": day, "x": random.normal(size=rows), "y": month + random.normal(size=rows)})
    run = tw.train(table, "y", **QUICK)
    assert ("by time" in run.summary.scored_on) == (first < 0.4)
    assert run.predict(table)["low"].is_finite().all()


def test_a_birthday_and_a_year_of_make_are_no_times():
    table = ALIKE.with_columns(birth_date=np.datetime64("1960-01-01") + 200 * LEVEL, year=1990 + LEVEL // 2)
    assert timelines_in(dataset(table)) == []
    opened = np.array([1985, 1987, 1997, 1998, 2002, 2009])
    assert (
        timelines_in(dataset(ALIKE.with_columns(item=np.arange(900) // 6, year=np.tile(opened, 150)))) == []
    )


@pytest.mark.slow
def test_a_random_walk_is_scored_by_time_with_intervals_that_hold():
    covered, inside = [], []
    for rows in map(walk, range(6)):
        run = tw.train(rows[:1000], "y", **QUICK)
        said, met = run.summary.test["rmse"], run.evaluate(rows[1000:])
        assert "by time ('day')" in run.summary.scored_on
        covered.append(said.low <= met.test["rmse"].value <= said.high)
        inside.append(met.interval_coverage)
    assert sum(covered) >= 5
    assert np.mean(inside) > 0.85


def test_intervals_widen_with_distance_and_a_far_row_gets_a_note(tmp_path):
    tw.train(walk(1, 1000), "y", **QUICK).save(tmp_path / "run")
    days = np.datetime64("2020-01-01") + np.array([500, 1001, 1100, 1300, 3000])
    made = tw.load(tmp_path / "run").predict(pl.DataFrame({"day": days, "x": [0.0] * 5}))
    assert (np.diff((made["high"] - made["low"])[1:]) > 0).all()
    assert ["was tested up to" in (note or "") for note in made["notes"]] == [False] * 4 + [True]


@pytest.mark.slow
def test_rows_among_the_training_dates_lose_nothing_to_the_choice_by_time():
    rows = walk(2).sample(fraction=1, shuffle=True, seed=0)
    found, shuffled = (
        tw.train(rows[:800], "y", model="boosting", candidates=1, independent=each).evaluate(rows[800:])
        for each in (False, True)
    )
    assert found.test["rmse"].value < 1.1 * shuffled.test["rmse"].value < rows["y"].std() / 2


@pytest.mark.slow
def test_a_leak_does_not_group_the_test(real_data):
    summary = tw.train(real_data / "bechdel_films.csv", "binary", candidates=2).summary
    assert "code" in summary.excluded and "unseen" not in summary.scored_on
    assert summary.test["roc_auc"].low < 0.62 < summary.test["roc_auc"].high


@pytest.mark.slow
def test_flights_are_not_grouped_by_duration(real_data):
    summary = tw.train(real_data / "flight_fares.xlsx", "Price", model="boosting", candidates=1).summary
    assert summary.scored_on.endswith("rows held out before training")
    assert summary.test["rmse"].low < 1500 and summary.test["rmse"].value < 1900
