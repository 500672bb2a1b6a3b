"""The manual's examples run as written.

The ```python blocks of a page run in order in one namespace, in an empty folder. A block that starts with
`>>>` must also print what it shows. Mark one that cannot run as ```python no-run. Any block marked with
file=NAME, as in ```toml file=recipe.toml, is written to that file when it is reached.
"""

import doctest
import re
import sys
import textwrap
import types
from dataclasses import fields
from pathlib import Path

import pytest

from scripts import engine_support, step_reference
from tabwright.core.signatures import option_docs
from tabwright.testing import all_steps

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^ *```(?P<marks>[^\n]*)\n(?P<code>.*?)^ *```", re.DOTALL | re.MULTILINE)


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A real module, so that classes defined on a page can be found by name.
    monkeypatch.setitem(sys.modules, "page", module := types.ModuleType("page"))

    def run(text, name):
        for block in BLOCK.finditer(text):
            marks, code = block["marks"].split(), textwrap.dedent(block["code"])
            line = text.count("\n", 0, block.start("code"))
            if files := [mark.removeprefix("file=") for mark in marks if mark.startswith("file=")]:
                Path(files[0]).parent.mkdir(parents=True, exist_ok=True)
                Path(files[0]).write_text(code, encoding="utf-8")
            elif marks[:1] == ["python"] and "no-run" not in marks:
                run_block(code, vars(module), name, line)

    return run


def run_block(code, names, page, line):
    if not code.startswith(">>>"):
        exec(compile("\n" * line + code, page, "exec"), names)
        return
    test, report = doctest.DocTestParser().get_doctest(code, names, page, page, line), []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)
    names.update(test.globs)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, run_page):
    run_page(page.read_text(encoding="utf-8"), str(page))


def test_a_wrong_example_is_caught(run_page):
    run_page("```python\nx = 1\n```\n```python no-run\nx = 2\n```\n```python\n>>> x\n1\n```", "page")
    with pytest.raises(AssertionError, match="Expected"):
        run_page("```python\n>>> 1 + 1\n3\n```", "page")
    with pytest.raises(ZeroDivisionError):
        run_page("- A list\n  ```python\n  1 / 0\n  ```", "page")


def test_the_step_reference_is_current():
    is_current = step_reference.PAGE.read_text(encoding="utf-8") == step_reference.page()
    assert is_current, "docs/steps.md is stale. Run: make steps"


def test_every_option_is_explained():
    bare = [
        f"{step.__name__}.{option.name}"
        for step in all_steps()
        for notes in [option_docs(step)]
        for option in fields(step)
        if option.name not in notes
    ]
    assert not bare


@pytest.mark.slow
def test_the_table_of_engines_is_current():
    is_current = engine_support.PAGE.read_text(encoding="utf-8") == engine_support.page()
    assert is_current, "docs/engines.md is stale. Run: make steps"


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_the_files_that_are_named_exist(page):
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / page).read_text(encoding="utf-8"))
    assert named and not [name for name in named if not any((ROOT / "src/tabwright").rglob(name))]
