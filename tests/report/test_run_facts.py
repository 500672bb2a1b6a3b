import hashlib
import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import tabwright as tw
from tabwright import steps
from tabwright.analysis.ai_act import intended_use
from tabwright.analysis.error_analysis import mean_within, worst_segments
from tabwright.analysis.lineage import traces
from tabwright.analysis.provenance import table_digest
from tabwright.core.errors import UsageError
from tabwright.core.formatting import as_json
from tests.outcomes import outcomes_of


def test_effects_and_segments_find_what_was_planted(run):
    effects = {effect.column: effect for effect in run.summary.effects}
    by_age = effects["age"].means["left"]
    assert list(by_age) == sorted(by_age) and by_age[-1] - by_age[0] > 0.6
    assert effects["plan"].levels[np.argmax(effects["plan"].means["left"])] == "basic"
    assert ("region", "north") in [(segment.column, segment.label) for segment in run.summary.segments[:2]]


def test_even_errors_have_no_worst_segment(customers):
    table = customers(500)
    columns, random = tw.profile(table).columns, np.random.default_rng(0)
    found = [
        worst_segments(table, columns, outcomes_of(random.normal(size=500), np.zeros(500))) for _ in range(40)
    ]
    assert sum(map(bool, found)) <= 2


def test_a_rate_has_wilsons_interval_and_copies_add_nothing():
    wrong, every = (np.arange(200) < 30) * 1.0, np.ones(200, bool)
    rate = mean_within(wrong, outcomes_of(wrong, wrong), every, is_share=True)
    assert (rate.low, rate.high) == pytest.approx(binomtest(30, 200).proportion_ci(method="wilson"), abs=1e-3)
    rows = np.tile(np.arange(200), 5)
    copied = mean_within(wrong[rows], outcomes_of(wrong, wrong).take(rows), every[rows], is_share=True)
    assert (copied.low, copied.high) == pytest.approx((rate.low, rate.high))


def test_groups_are_compared_although_the_column_was_dropped(run):
    (fairness,) = run.summary.fairness
    groups = {group.group: group for group in fairness.groups}
    assert not fairness.is_used and [proxy.second for proxy in fairness.proxies] == ["height"]
    assert groups["male"].rates["selection rate"].low > groups["female"].rates["selection rate"].value
    errors = sum(group.rows * group.rates["error rate"].value for group in fairness.groups)
    assert 1 - errors / run.summary.rows["test"] == pytest.approx(run.summary.test["accuracy"].value)


def test_groups_of_a_test_file_and_no_effect_on_the_model(customers, train):
    table, test = customers(600), customers(300, seed=1)
    run = train(table, "left", test=test, sensitive=["sex", "age"], drop="sex", positive="left", use="hiring")
    for group in run.summary.fairness[0].groups:
        own = test.filter(sex=group.group)
        assert (group.rows, group.rates["actual rate"].value) == (
            own.height,
            pytest.approx((own["left"] == "left").mean()),
        )
    assert run.summary.test == train(table, "left", test=test, drop="sex", positive="left").summary.test
    assert run.summary.provenance.options["test"] == "a DataFrame"


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"use": "hirng"}, UsageError, "Did you mean 'hiring'"),
        ({"sensitive": "sx"}, tw.TabwrightError, "Did you mean 'sex'"),
        ({"sensitive": "left"}, UsageError, "names the target"),
        ({"sensitive": "customer_id"}, tw.TabwrightError, "no groups"),
    ],
)
def test_wrong_options_fail_before_the_search(customers, options, error, words):
    activities = []
    with pytest.raises(error, match=words):
        tw.train(customers(100), "left", progress=lambda activity, _: activities.append(activity), **options)
    assert set(activities) <= {"Reading the table"}


def test_tiers(run):
    purposes = ["social-scoring", "credit-scoring", "hiring", "chatbot", "spam-filter", "fraud-detection"]
    assert [intended_use(p).tier for p in purposes] == [
        "unacceptable",
        *["high-risk"] * 2,
        "limited",
        *["minimal"] * 2,
    ]
    assert "Article 27" not in [duty.provision for duty in intended_use("critical-infrastructure").duties]
    assert "not legal advice" in run.report() and "Annex III, point 5(b)" in run.report()


def test_no_identifier_rare_name_or_free_text_is_revealed(customers, train):
    random, table = np.random.default_rng(0), customers(600)
    words = [f"secret{letter}" for letter in "abcdefgh"]
    table = table.with_columns(
        remark=pl.Series([" ".join(random.choice(words, 6)) for _ in range(600)]),
        doctor=pl.Series(["Secret " + words[i] if i < 4 else f"clinic {i % 4}" for i in range(600)]),
        account_id=pl.Series([f"secret{i % 14}" for i in range(600)]),
        ward=pl.Series([f"SECRET{i % 25}" for i in range(600)]),
    )
    recipe = tw.Recipe(
        [steps.TfIdf(["remark"]), steps.OneHot(), steps.Impute(), steps.Scale(), steps.PCA(components=2)]
    )
    run, profile = train(table, "left", recipe=recipe, group="ward"), tw.profile(table.drop("ward"))
    assert run.summary.use is None
    for text in (run.report(), as_json(run.summary), profile.report(), as_json(profile)):
        assert "clinic 1" in text and "secret" not in text.lower() and "KEY0x" not in text


def test_provenance(run, folder):
    made = json.loads((folder / "summary.json").read_text(encoding="utf-8"))["provenance"]
    assert made["fingerprint"] == hashlib.sha256((folder.parent / "customers.csv").read_bytes()).hexdigest()
    assert (made["versions"]["polars"], made["seed"], made["options"]["drop"]) == (pl.__version__, 0, "sex")
    tables = [{"a": ["x", "y"]}, {"a": ["xy", ""]}, {"a": ["xy", None]}, {"b": ["x", "y"]}, {"a": [0.5, 1.0]}]
    assert len({table_digest(pl.DataFrame(table)) for table in tables * 2}) == len(tables)


def test_every_row_is_accounted_for(customers, train):
    table = customers(800).with_columns(left=pl.when(pl.int_range(800) >= 25).then("left"))
    recipe = tw.Recipe([steps.FilterRows(condition="age > 30"), steps.Impute()], reasons=["Adults.", "Gaps."])
    summary = train(table, "left", recipe=recipe).summary
    counts = {count.after: count.rows for count in summary.provenance.row_counts}
    kept = table.tail(-25).filter(pl.col("age") > 30).height
    assert [counts[after] for after in ("Read", "Without rows with no target", "FilterRows", "Impute")] == [
        800,
        775,
        kept,
        kept,
    ]
    impute = next(step for step in summary.preparation if step.step == "Impute")
    assert (impute.reason, impute.change.before.name, impute.change.after.missing) == ("Gaps.", "spend", 0)


def test_a_column_is_traced_both_ways():
    recipe = tw.Recipe(
        [
            steps.Impute(["a"]),
            steps.Derive(formulas={"sum": "a + b"}),
            steps.Rename(names={"sum": "total"}),
            steps.Scale(["total", "c"]),
            steps.Drop(["b"]),
        ]
    )
    fitted = recipe.fit(pl.DataFrame({"a": [1, None, 3], "b": [1, 2, 3], "c": [5, 6, 9]}))
    (back,), (forward,) = traces(fitted, "total"), traces(fitted, "b")
    assert ([hop.step for hop in back.hops], back.ends) == (
        ["Impute", "Derive", "Rename", "Scale"],
        ("a", "b"),
    )
    assert [row["centre"] for row in back.hops[-1].learned] == [4]
    assert ([hop.step for hop in forward.hops], forward.ends) == (
        ["Derive", "Rename", "Scale", "Drop"],
        ("total",),
    )


def test_explain(folder, command):
    assert "'plan_basic' comes from 'plan'" in command("explain", folder, "plan_basic")[1]
    assert "'plan' becomes 3 features" in command("explain", folder, "plan")[1]
    assert "dropped on request" in command("explain", folder, "sex")[1]
    assert "SHA-256 of the file" in command("explain", folder)[1]
    assert json.loads(command("explain", folder, "--json")[1])["lineage"]["plan_plus"] == ["plan"]
    code, _, errors = command("explain", folder, "plann")
    assert code == 1 and "Did you mean 'plan'" in errors
