"""Marked values are planted in a table, and no file that is meant to be shared may hold one."""

import io
import json
import zipfile

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright import steps
from tabwright.cli import main
from tabwright.models import Kernel
from tabwright.models.samples import FitOptions, Samples
from tests.simulated import QUICK

ROWS = 600
EXACT_ROW = {"age": 171.828182, "spend": 31415.926535, "visits": -27.182818}
SHARED = ("model.tabwright", "report.html", "summary.json", "recipe.toml")
pytestmark = pytest.mark.filterwarnings("ignore::tabwright.core.findings.TabwrightWarning")


def people():
    """Every planted text holds `zq`, which no other does."""
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS, 3))
    town = random.integers(0, 20, ROWS)
    rows = {
        "name": [f"Zq{i:03}son" for i in range(ROWS)],
        "email": [f"zq{i}@example.org" for i in random.permutation(np.arange(ROWS) % 539)],
        "town": [f"town {chr(97 + each)}" for each in town],
        "diagnosis": random.choice(["zqitis", "zqoma", "zqosis"], ROWS),
        "salary": random.choice([8675309.25, 8675310.5], ROWS),
        "age": 40 + 10 * x[:, 0],
        "spend": 100 + 20 * x[:, 1],
        "visits": 5 + x[:, 2],
        "y": np.where(np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + town % 2 > 0.5, "left", "stayed"),
    }
    rows["town"][:7] = ["Zqville", "Zqham", "Zqham", *["Zqton"] * 4]
    rows["name"][1] = rows["name"][2].upper()
    for name, value in EXACT_ROW.items():
        rows[name][9] = value
    return pl.DataFrame(rows)


def contents(path):
    """All the text of a file, with any arrays and tables inside it written out."""
    if path.suffix != ".tabwright":
        return path.read_text(encoding="utf-8").lower()
    texts = []
    with zipfile.ZipFile(path) as zipped:
        for name in zipped.namelist():
            data = io.BytesIO(zipped.read(name))
            if name.endswith(".npy"):
                texts.append(str(np.load(data).tolist()))
            else:
                texts.append(
                    pl.read_parquet(data).write_json() if "parquet" in name else data.read().decode()
                )
    return "\n".join(texts).lower()


def holders(folder, *marks, files=SHARED):
    return [(name, mark) for name in files for mark in marks if mark in contents(folder / name)]


def trained(folder, rows, **options):
    run = tw.train(rows, "y", **QUICK | options)
    run.save(folder)
    return run


def kinds(run):
    return {finding.kind for finding in run.summary.findings}


def test_a_default_run_holds_no_planted_value(tmp_path):
    people().write_csv(tmp_path / "people.csv")
    words = ["--target", "y", "--drop", "diagnosis", "--drop", "salary", "--candidates", "8"]
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(tmp_path / "people.csv"), *words, "--out", str(tmp_path / "run")])
    run = tw.load(tmp_path / "run")
    assert any(each.name == "kernel" and each.weight for each in run.summary.leaderboard)
    exact = [f"{abs(value):.6f}"[:-1] for value in EXACT_ROW.values()]
    assert not holders(tmp_path / "run", "zq", "8675309.2", "8675310.5", "8,675,3", *exact)
    assert holders(tmp_path / "run", "town b") and not kinds(run) & {"holds_rows", "holds_rare_levels"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"drop": ["email"]},
        {"group": "email"},
        {"keep": ["email", "name"]},
        {"recipe": tw.Recipe([steps.Scale()])},
    ],
    ids=["as it is", "dropped", "group", "kept", "own recipe"],
)
def test_addresses_stay_out(tmp_path, options):
    trained(tmp_path, people().drop("diagnosis"), **options)
    assert not holders(tmp_path, "zq")


@pytest.mark.parametrize("dtype", ["categorical", "enum"])
def test_declared_levels_stay_out(tmp_path, dtype):
    rows = people()
    declared = {
        name: pl.Categorical if dtype == "categorical" else pl.Enum(rows[name].unique().sort())
        for name in ("town", "diagnosis", "email")
    }
    trained(tmp_path, rows.cast(declared), drop=["diagnosis"])
    assert not holders(tmp_path, "zq")


def test_rare_words_of_free_text_stay_out(tmp_path):
    random = np.random.default_rng(1)
    notes = [
        " ".join(random.choice(["late", "parcel", "kind", "broken", "thanks", "slow"], 6))
        for _ in range(ROWS)
    ]
    notes[:3] = ["ask for zq at the door"] * 3
    run = trained(tmp_path, people().select("age", "y", note=pl.Series(notes)))
    assert "note" in run.summary.features and not holders(tmp_path, "zq")


def test_faulty_cells_are_shown_to_the_user_alone(tmp_path, capsys):
    rows = people().select("name", "age", "spend", "y").cast({"spend": pl.String})
    rows[5, "spend"] = "ask Zqara"
    (tmp_path / "rows.csv").write_text("Prepared for Zqelda\n\n" + rows.write_csv())
    words = ["--target", "y", "--model", "linear", "--candidates", "1", "--out", str(tmp_path / "run")]
    with pytest.raises(SystemExit, match="0"):
        main(["train", str(tmp_path / "rows.csv"), *words])
    assert "ask Zqara" in capsys.readouterr().err
    assert not holders(tmp_path / "run", "zq") and holders(tmp_path / "run", "cannot be read")


def test_a_profile_quotes_no_withheld_value(tmp_path):
    rows = people().select("age", email=pl.Series([f"zq{i % 595}@example.org" for i in range(ROWS)]))
    rows[598, "email"] = "ZQ1@example.org"
    for name in ("profile.html", "profile.json"):
        tw.profile(rows).save(tmp_path / name)
    assert not holders(tmp_path, "zq", files=["profile.html", "profile.json"])


def test_a_clustering_holds_no_planted_value(tmp_path):
    tw.cluster(people().drop("y"), drop=["diagnosis"], clusters=2).save(tmp_path)
    assert not holders(tmp_path, "zq")


def test_a_prepared_recipe_holds_nothing_of_a_dropped_column(tmp_path):
    tw.prepare(people().drop("town"), "y", drop=["email", "diagnosis"]).save(tmp_path)
    assert not holders(tmp_path, "zq", files=["recipe.tabwright", "recipe.toml"])


def test_rare_and_unseen_levels_get_one_prediction(tmp_path):
    run = trained(tmp_path, people().drop("diagnosis"))
    new = (
        people()
        .head(1)
        .drop("town")
        .join(pl.DataFrame({"town": ["Zqton", "Nowhere", "town b"]}), how="cross")
    )
    rare, unseen, common = tw.load(tmp_path).predict(new)["probability_left"]
    assert rare == unseen != common and run.predict(new)["notes"].is_null().to_list() == [False, False, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"keep_rows": True}, "holds_rare_levels"),
        ({"recipe": tw.Recipe([steps.TargetEncode(["town"])])}, "holds_rare_levels"),
        ({"model": "knn"}, "holds_rows"),
        ({"model": "kernel"}, "holds_rows"),
        ({"recipe": tw.Recipe([steps.ImputeKNN(["age"], using=["spend"])])}, "holds_rows"),
    ],
)
def test_what_is_asked_for_is_held_and_said(tmp_path, options, kind):
    run = trained(tmp_path, people().select("town", "age", "spend", "y"), **options)
    assert kinds(run) & {"holds_rows", "holds_rare_levels"} == {kind}
    assert bool(holders(tmp_path, "zqton", files=["model.tabwright"])) == (kind == "holds_rare_levels")
    assert not holders(tmp_path, "zq", files=["report.html", "summary.json"])


@pytest.mark.parametrize("copies", [1, 6])
def test_no_centre_of_a_kernel_is_a_row_and_little_is_lost(copies):
    x = np.random.default_rng(0).normal(size=(900, 4))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + np.random.default_rng(1).normal(0, 0.2, 900)
    rows, new = (
        Samples(x[at], y[at], np.ones(len(at))) for at in (np.arange(300).repeat(copies), np.arange(300, 900))
    )
    gaps, errors = [], []
    for holds_rows in (True, False):
        fitted = Kernel(holds_rows=holds_rows, steps=20).fit(rows, FitOptions())[0]
        points = fitted.inputs.apply(x[:300]) * fitted.inner.projection
        gaps.append(np.linalg.norm(points[:, None] - fitted.inner.centres, axis=2).min())
        errors.append(new.loss(fitted.predict(new.x)) ** 0.5)
    assert gaps[0] < 1e-5 < 1e-3 < gaps[1] and errors[1] < 1.1 * errors[0]


def accounts():
    tiers = ["gold", "silver", "tin"] * 10
    return pl.DataFrame(
        {
            "account": range(30),
            "tier": tiers,
            "open": [1, 1, 1, 1, 0] * 6,
            "ssn": [f"zq-{i}" for i in range(30)],
        }
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "own_steps"),
    [
        (steps.Join("account", table="accounts", take=["tier"]), []),
        (steps.Join("account", table="accounts"), []),
        (
            steps.Join("account", table="accounts", take=["tier"]),
            [steps.FilterRows(condition="open == 1"), steps.Drop(["ssn"])],
        ),
        (steps.JoinAggregate("account", table="accounts", take=["open"]), []),
    ],
    ids=["taken", "dropped later", "filtered", "summarised"],
)
@pytest.mark.parametrize("from_file", [False, True])
def test_only_what_a_join_reads_is_saved(tmp_path, step, own_steps, from_file):
    accounts().write_csv(file := tmp_path / "accounts.csv")
    recipe = tw.Recipe(
        [step], tables={"accounts": tw.OtherTable(file if from_file else accounts(), own_steps)}
    )
    rows = people().select("age", "y", account=pl.int_range(ROWS) % 30)
    run = trained(tmp_path / "run", rows, recipe=recipe, drop=[] if step.take else ["ssn"])
    expected = run.predict(rows, tables={"accounts": accounts()})
    file.unlink()
    assert tw.load(tmp_path / "run").predict(rows).equals(expected)
    assert not holders(tmp_path / "run", "zq")
    said = [
        f["message"]
        for f in json.loads(contents(tmp_path / "run/summary.json"))["findings"]
        if f["kind"] == "holds_table"
    ]
    assert len(said) == 1 and "'account'" in said[0] and "ssn" not in said[0]


def test_a_fitted_recipe_saves_only_what_a_join_reads(tmp_path):
    recipe = tw.Recipe(
        [steps.Join("account", table="accounts", take=["tier"])], tables={"accounts": accounts()}
    )
    recipe.fit(pl.DataFrame({"account": [1, 2]})).save(tmp_path / "recipe.tabwright")
    assert not holders(tmp_path, "zq", files=["recipe.tabwright"])
    assert tw.load(tmp_path / "recipe.tabwright").transform_record({"account": 3})["tier"] == "gold"


def test_the_words_of_rare_labels_still_tell(tmp_path):
    random = np.random.default_rng(0)
    disk, serial = random.choice(["SSD", "HDD"], ROWS), np.where(np.arange(ROWS) < 200, np.arange(ROWS), 999)
    labels = [
        f"Zq{number} {kind}" if number < 999 else f"Usual {kind}"
        for kind, number in zip(disk, serial, strict=True)
    ]
    run = trained(
        tmp_path, pl.DataFrame({"disk": labels, "y": 10 * (disk == "SSD") + random.normal(size=ROWS)})
    )
    predicted = run.predict(pl.DataFrame({"disk": ["New SSD", "New HDD"]}))["prediction"]
    assert predicted.to_list() == pytest.approx([10, 0], abs=0.5) and not holders(tmp_path, "zq")


def test_common_levels_alone_suggest_no_order(tmp_path):
    tickets = [f"x{i}" if i < 100 else str(347080 + i % 4) for i in range(ROWS)]
    run = trained(tmp_path, people().select("age", "y", ticket=pl.Series(tickets)))
    assert "Ordinal" not in run.recipe_text and not holders(tmp_path, "347081", files=["report.html"])
