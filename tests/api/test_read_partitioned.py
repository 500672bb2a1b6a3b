"""`clean`, `read` and `profile` on the streaming engine, against the same in memory."""

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright.cli import main
from tabwright.engines.partitioned import source
from tabwright.engines.partitioned.streaming import Streaming

pytestmark = pytest.mark.filterwarnings("ignore::tabwright.TabwrightWarning")


@pytest.fixture
def export(tmp_path, monkeypatch):
    """In several partitions, of which the sample has a third."""
    monkeypatch.setattr(source, "Streaming", lambda: Streaming(partition_cells=8000))
    monkeypatch.setattr(source.PartitionedSource, "typing_rows", 1000)
    random, lines = np.random.default_rng(0), ["id;plan;price;age;day"]
    for row in range(3000):
        plan = random.choice(["basic", "pro", "BASIC", ""], p=[0.6, 0.3, 0.02, 0.08])
        age = -999 if row % 40 == 0 else "ask" if row == 2500 else random.integers(18, 80)
        lines.append(f"A{row:05};{plan};{random.integers(5000)},50 €;{age};{row % 28 + 1}.03.2024")
    lines[1700] += ";one too many"
    (path := tmp_path / "export.csv").write_text("\n".join(lines), encoding="utf-8")
    return path


def test_clean_writes_the_same_rows_and_notes(export, tmp_path, capsys):
    for engine in ("local", "streaming"):
        with pytest.raises(SystemExit, match="0"):
            main(["clean", str(export), "--out", str(tmp_path / f"{engine}.parquet"), "--engine", engine])
        said = " ".join(capsys.readouterr().err.split())
        assert "1 bad row" in said and "Read 75 cells as missing" in said
        assert "To keep the column as written" in said and "in training" not in said
    assert "of the 3,000 rows, at random" in said
    expected, found = (pl.read_parquet(tmp_path / f"{name}.parquet") for name in ("local", "streaming"))
    assert found.equals(expected) and found.schema == expected.schema
    assert tw.read(export, engine="streaming").collect().equals(tw.read(export))


def test_a_clean_table_gets_no_column_of_notes(tmp_path):
    (path := tmp_path / "rows.csv").write_text("a,b\n1,x\n2,y\n")
    with pytest.raises(SystemExit, match="0"):
        main(["clean", str(path), "--out", str(tmp_path / "out.csv"), "--engine", "streaming"])
    assert (tmp_path / "out.csv").read_text() == path.read_text()


def test_a_profile_counts_rows_and_missing_values_in_full(export):
    expected, found = tw.profile(export, "plan"), tw.profile(export, "plan", engine="streaming")
    assert found.described_rows < found.rows == expected.rows == 2999
    assert [(c.name, c.kind, c.missing) for c in found.columns] == [
        (c.name, c.kind, c.missing) for c in expected.columns
    ]
