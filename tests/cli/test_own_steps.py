import subprocess
import sys

import polars as pl
import pytest

from tests.simulated import spend
from tests.ways_in import command

STEP = """
from tabwright.core.step import NUMBERS, ColumnStep


class Doubled(ColumnStep[None]):
    accepts, learns = NUMBERS, False

    def apply(self, x, state):
        return x * 2
"""


@pytest.mark.slow
def test_a_users_step_works_on_the_command_line(tmp_path):
    def run(words):
        # As the installed script does, this leaves the current folder off the path.
        call = [sys.executable, "-P", "-m", "tabwright", *words.split()]
        return subprocess.run(call, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "my_steps.py").write_text(STEP)
    (tmp_path / "recipe.toml").write_text('[[step]]\nuse = "my_steps.Doubled"\ncolumns = ["tenure"]\n')
    rows = spend(100)
    rows.write_csv(tmp_path / "rows.csv")
    done = run("prepare rows.csv --target spend --recipe recipe.toml --out ready --import my_steps")
    assert done.returncode == 0, done.stderr
    assert "--import MODULE" in run("apply ready rows.csv --out out.csv").stderr
    assert run("apply ready rows.csv --out out.csv --import ./my_steps.py").returncode == 0
    assert pl.read_csv(tmp_path / "out.csv")["tenure"].equals(rows["tenure"] * 2)


@pytest.mark.parametrize(
    ("name", "code", "message"),
    [
        ("absent_steps", 2, "finds no module 'absent_steps'"),
        ("broken_steps.py", 1, "ModuleNotFoundError: No module named 'not_installed'"),
        ("json.py", 2, "Rename the file"),
    ],
)
def test_a_module_that_cannot_be_imported_is_explained(name, code, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for file in ("broken_steps.py", "json.py"):
        (tmp_path / file).write_text("import not_installed")
    assert command("explain", "run", "--import", name) == code
    assert message in capsys.readouterr().err
