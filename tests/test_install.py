"""The package as users get it: installed elsewhere, with no extras."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulated import churn

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = [
    "clean rows.csv --out rows.xlsx",
    "profile rows.xlsx --target churned --out profile.html",
    "train rows.csv --target churned --candidates 2 --out run",
    "predict run rows.csv --out predicted.parquet",
    "evaluate run rows.csv",
    "predict run rows.csv --out list.xlsx --top 5 --reasons 2",
    "monitor run rows.csv --out monitor.html",
    "refit run rows.csv --out again",
    "compare run again rows.csv",
    "explain run age",
    "export run --sql postgres --table customers",
    "prepare rows.csv --target churned --out ready",
    "apply ready rows.csv --out sqlite:///out.db --table ready",
    "cluster rows.csv --out clusters",
    "labels answers.csv --item item --worker worker --label label --out labels.csv",
]
NEED_EXTRAS = {
    "serve run --port 0": "tabwright[serve]",
    "predict run rows.csv --out more.csv --engine spark": "tabwright[spark]",
    "clean postgresql://127.0.0.1/none --table rows --out more.csv": "tabwright[postgres]",
}


@pytest.mark.slow
def test_a_wheel_runs_every_command(tmp_path):
    def run(*words):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        return subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)

    def succeed(*words):
        done = run(*words)
        assert done.returncode == 0, (words, done.stderr)

    succeed(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    succeed(sys.executable, "-m", "venv", "env")
    pinned = ("--no-compile", "--constraint", ROOT / "requirements-dev.txt")
    succeed(tmp_path / "env/bin/pip", "install", *pinned, *tmp_path.glob("*.whl"))
    churn().write_csv(tmp_path / "rows.csv")
    (tmp_path / "answers.csv").write_text("item,worker,label\n1,a,cat\n1,b,cat\n2,a,dog\n2,b,dog\n")
    for command in COMMANDS:
        succeed(tmp_path / "env/bin/tabwright", *command.split())
    for command, extra in NEED_EXTRAS.items():
        assert extra in run(tmp_path / "env/bin/tabwright", *command.split()).stderr
