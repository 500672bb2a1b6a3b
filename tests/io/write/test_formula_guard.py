import csv

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabwright.cli import main
from tabwright.io.formula_guard import guarded, unguarded
from tabwright.io.write.table import write_partitions, write_table

PLAIN = ["-Ab3x", "+ve", "+44 20 7946 0000", "+1 (555) 010-9999", "@ann_92", "- late, again", "+/-", "-5%"]
PLAIN += ["+++", "-dQw4w9_gXcQ", "-18 bis", "+Łódź"]
RUNNABLE = ["=1", " =A1", "+SUM(1)", "-sum (1)", "@NOW()", "+B12", "-cmd|x!y", "+Sheet.A1", "-2*3", "+a,=b"]


def test_only_what_could_run_is_guarded(tmp_path):
    [finding] = write_table(pl.DataFrame({"key": PLAIN + RUNNABLE, "n": 1}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        assert [row["key"] for row in csv.DictReader(file)] == PLAIN + [f"'{cell}" for cell in RUNNABLE]
    assert "10 cells of 'key'" in finding.message and ".parquet" in finding.message


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "jsonl"])
def test_other_formats_need_no_guard(tmp_path, suffix):
    assert write_table(pl.DataFrame({"key": RUNNABLE}), tmp_path / f"out.{suffix}") == []


def test_the_count_covers_all_parts_and_the_header_once(tmp_path):
    frame = pl.DataFrame({"=a": ["x"] * 10, "b": RUNNABLE})
    [finding] = write_partitions(lambda _: frame.iter_slices(3), frame.schema, tmp_path / "out.tsv.gz")
    assert "11 cells of '=a', 'b'" in finding.message


@pytest.mark.parametrize(("cell", "said"), [("=A1", True), ("+ve", False)])
def test_a_command_says_so(tmp_path, capsys, cell, said):
    (tmp_path / "in.csv").write_text(f"key,n\n{cell},1\nother,2\n")
    with pytest.raises(SystemExit):
        main(["clean", str(tmp_path / "in.csv"), "--out", "-"])
    assert ("apostrophe before 1 cell" in capsys.readouterr().err) == said


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("'=+-@ aA1(\t", max_size=5), min_size=1))
def test_reading_undoes_the_guard(cells):
    assert unguarded(guarded(pl.Series(cells))[0]).to_list() == cells
