"""A model is saved apart from its summary, and predicts without the code that made either."""

import json
import subprocess
import sys
import zipfile

import pytest

import tabwright as tw
from tabwright.core.formatting import as_json
from tests.simulated import churn

NOT_FOR_PREDICTING = ("automl", "analysis", "evaluation", "preparation", "report", "clustering", "labels")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("saved"), churn()
    rows.write_csv(folder / "rows.csv")
    run = tw.train(
        folder / "rows.csv", "churned", model=["linear", "boosting"], candidates=2, sensitive="plan"
    )
    run.save(folder / "run")
    return run, folder


def with_summary(folder, edit):
    with (
        zipfile.ZipFile(folder / "run/model.tabwright") as old,
        zipfile.ZipFile(folder / "other.tabwright", "w") as new,
    ):
        for name in set(old.namelist()) - {"checksums.json", "summary.json"}:
            new.writestr(name, old.read(name))
        new.writestr("summary.json", json.dumps(edit(json.loads(old.read("summary.json")))))
    return tw.load(folder / "other.tabwright")


def test_a_loaded_run_has_the_same_summary_and_report(saved):
    run, folder = saved
    loaded = tw.load(folder / "run")
    assert json.loads(as_json(loaded.summary)) == json.loads(as_json(run.summary))
    assert loaded.report() == run.report()


def test_the_summary_can_gain_and_lose_fields_without_a_migration(saved):
    run, folder = saved
    loaded = with_summary(folder, lambda old: {k: v for k, v in old.items() if k != "effects"} | {"later": 1})
    assert loaded.summary.effects == () and loaded.summary.test == run.summary.test and loaded.report()


def test_predicting_needs_no_summary(saved):
    run, folder = saved
    loaded = with_summary(folder, lambda _: {})
    assert loaded.predict(folder / "rows.csv").equals(run.predict(folder / "rows.csv"))
    with pytest.raises(tw.TabwrightError, match="summary is damaged"):
        loaded.report()


def test_predicting_imports_little(saved):
    script = "import sys, tabwright; tabwright.load('run').predict('rows.csv'); print(*sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=saved[1], capture_output=True, text=True, check=True
    )
    ours = [name.split(".") for name in printed.stdout.split() if name.startswith("tabwright.")]
    assert len(ours) < 150 and not [name for name in ours if name[1] in NOT_FOR_PREDICTING]
