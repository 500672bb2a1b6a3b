"""No job replaces its own input, another job's result or an edited recipe."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import tabwright as tw
from tabwright.cli import main
from tabwright.io.write.table import write_table
from tests.simulated import QUICK, churn

TRAIN = "--target churned --model linear --candidates 1"
EDIT = '\n# Mine.\n[[step]]\nuse = "Drop"\ncolumns = ["noise"]\n'


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("made"), churn(200)
    for name in ("data.csv", "new.csv", "two.xlsx", "parts/a.csv", "parts/all.csv"):
        write_table(rows, folder / name)
    tw.train(rows, "churned", **QUICK).save(folder / "run")
    tw.prepare(rows, "churned").save(folder / "ready")
    rows.write_csv(folder / "run/held.csv")
    for name in ("plans.csv", "run/plans.csv"):
        pl.DataFrame({"plan": ["basic", "plus", "pro"], "fee": [1, 5, 9]}).write_csv(folder / name)
    for name, path in (("join", "plans.csv"), ("inside", "run/plan*.csv")):
        steps = '[[step]]\nuse = "Join"\ntable = "plans"\ncolumns = ["plan"]\n'
        (folder / f"{name}.toml").write_text(f'[tables]\nplans = "{path}"\n{steps}')
    (folder / "answers.csv").write_text("item,ann,bob\n1,x,x\n2,y,x\n3,y,y\n")
    (folder / "gold.csv").write_text("item,label\n1,x\n")
    (folder / "data.json").write_text(rows.write_json())
    return folder


@pytest.fixture(autouse=True)
def inside(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    os.symlink("new.csv", "soft.csv")
    os.link("new.csv", "hard.csv")
    os.symlink("run", "latest")
    os.symlink("run/held.csv", "outside.csv")
    os.symlink("run/model.tabwright", "model.csv")


def call(line):
    with pytest.raises(SystemExit) as ended:
        main(shlex.split(line))
    return ended.value.code


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict run new.csv --out new.csv", "is also the input"),
        ("predict run new.csv --out soft.csv", "is also the input"),
        ("predict run soft.csv --out ./parts/../new.csv", "is also the input"),
        ("predict run new.csv --out absent/../hard.csv", "is also the input"),
        ("predict run new.csv --out model.csv", "is also the input"),
        ("predict run parts --out parts/all.csv --engine streaming", "is also the input"),
        ("apply ready new.csv --out new.csv", "is also the input"),
        ("clean two.xlsx --out two.xlsx", "is also the input"),
        ("clean parts --out parts/all.csv", "is also the input"),
        ("profile data.json --out data.json", "is also the input"),
        ("labels answers.csv --item item --gold gold.csv --out gold.csv", "is also the input"),
        ("labels answers.csv --item item --out out.csv --workers answers.csv", "is also the input"),
        ("prepare ready/train.parquet --out ready", "holds the input"),
        ("prepare ready/train.parquet --out ready --engine streaming", "holds the input"),
        (f"train run/held.csv {TRAIN} --out latest", "holds the input"),
        (f"train outside.csv {TRAIN} --out run", "holds the input"),
        (f"train data.csv {TRAIN} --test run/held.csv --out run", "holds the input"),
        (f"train data.csv {TRAIN} --recipe inside.toml --out run", "holds the input"),
        (
            f"train data.csv {TRAIN} --recipe join.toml --with plans=run/plans.csv --out run",
            "holds the input",
        ),
        ("prepare data.csv --out run", "result of train"),
        ("cluster data.csv --out run", "result of train"),
        (f"train data.csv {TRAIN} --out ready", "result of prepare"),
    ],
)
def test_a_command_is_refused_before_it_works(capsys, monkeypatch, line, cause):
    monkeypatch.setattr("tabwright.api.training.choose", lambda *_: pytest.fail("The search began."))
    before = everything()
    assert call(f"{line} --overwrite") == 2
    assert cause in capsys.readouterr().err and everything() == before


def test_a_table_that_only_the_saved_recipe_names_is_spared():
    assert call("prepare data.csv --recipe join.toml --out joined") == 0
    before = everything()
    assert call("apply joined new.csv --out plans.csv --overwrite") == 2
    assert call("apply joined new.csv --with plans=run/plans.csv --out run/plans.csv --overwrite") == 2
    assert everything() == before


def test_a_file_on_standard_input_is_spared():
    before = everything()
    with open("new.csv") as file:
        words = ["clean", "-", "--out", "new.csv", "--overwrite"]
        done = subprocess.run([sys.executable, "-m", "tabwright", *words], stdin=file, capture_output=True)
    assert done.returncode == 2 and everything() == before


def test_a_path_through_an_absent_folder_still_needs_overwrite():
    before = everything()
    assert call("clean plans.csv --out absent/../data.csv") == 1
    assert everything() == before


def test_what_is_no_input_is_still_replaced():
    for _ in range(2):
        assert call("predict run new.csv --out run/clusters.csv --overwrite") == 0
    assert call("clean parts --out parts/both.csv") == 0
    assert call("clean new.csv --out data.csv --overwrite") == 0
    assert call(f"train data.csv {TRAIN} --out run --overwrite") == 0
    assert {"held.csv", "clusters.csv"} <= set(os.listdir("run"))
    assert [path.name for path in Path("run").glob("*.toml")] == ["recipe.toml"]


@pytest.mark.parametrize(
    ("job", "out"),
    [
        (lambda: tw.prepare("ready/train.parquet"), "ready"),
        (lambda: tw.prepare("data.csv"), "run"),
        (lambda: tw.train("run/held.csv", "churned", **QUICK), "run"),
        (lambda: tw.train(churn(200), "churned", recipe=tw.Recipe.read("inside.toml"), **QUICK), "run"),
        (lambda: tw.profile("data.json"), "data.json"),
        (lambda: tw.Recipe.read("join.toml").fit(churn(200)), "plans.csv"),
        (lambda: tw.Recipe.read("join.toml").fit(churn(200)), "join.toml"),
    ],
)
def test_python_saves_by_the_same_rule(monkeypatch, job, out):
    result, before, out = job(), everything(), Path(out).absolute()
    with monkeypatch.context() as patch, pytest.raises(tw.TabwrightError, match="--overwrite"):
        patch.chdir("parts")
        result.save(out, overwrite=True)
    assert everything() == before


def test_a_loaded_run_can_be_saved_where_it_was():
    expected = tw.load("run").predict("new.csv")
    tw.load("run").save("run", overwrite=True)
    assert tw.load("run").predict("new.csv").equals(expected)


@pytest.mark.parametrize("edit", [lambda text: text + "# A thought.\n", lambda _: EDIT])
@pytest.mark.parametrize(("job", "out"), [(f"train data.csv {TRAIN}", "run"), ("prepare data.csv", "ready")])
def test_an_edited_recipe_is_never_lost(capsys, edit, job, out):
    file = Path(out, "recipe.toml")
    file.write_text(edited := edit(file.read_text()))
    assert call(f"{job} --out {out} --overwrite") == 2
    assert "has been edited" in capsys.readouterr().err and file.read_text() == edited


def test_editing_and_training_again_in_one_folder():
    (file := Path("run/recipe.toml")).write_text(EDIT)
    assert call(f"train data.csv {TRAIN} --recipe latest/recipe.toml --out run --overwrite") == 0
    assert file.read_text() == EDIT and "noise" not in tw.load("run").model.inputs
    file.write_text(second := EDIT.replace("noise", "age"))
    tw.train("data.csv", "churned", recipe=tw.Recipe.read(file), **QUICK).save("run", overwrite=True)
    assert file.read_text() == second and "age" not in tw.load("run").model.inputs


def test_a_recipe_with_no_checksum_is_set_aside():
    file = Path("ready/recipe.toml")
    heading, _, rest = file.read_text().split("\n", 2)
    file.write_text(earlier := f"{heading}\n{rest}{EDIT}")
    assert call("prepare data.csv --out ready --overwrite") == 0
    assert Path("ready/earlier_recipe.toml").read_text() == earlier
