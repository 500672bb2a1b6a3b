"""What is replaced keeps its mode and owner, and holds the format that its name promises."""

import os
import stat

import polars as pl
import pytest

import tabwright as tw
from tabwright.io.files.atomic import new_folder
from tabwright.io.write.table import write_table
from tests.simulated import QUICK, churn

FRAME = pl.DataFrame({"a": [1, 2]})


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def fill(path, overwrite=False):
    with new_folder(path, overwrite) as folder:
        (folder / "model.tabwright").write_text("new")


@pytest.mark.parametrize(("name", "bits"), [("a.csv", 0o600), ("a.xlsx", 0o660), ("a.parquet", 0o444)])
def test_a_file_keeps_its_mode_but_not_its_time(tmp_path, name, bits):
    (path := tmp_path / name).touch()
    path.chmod(bits)
    os.utime(path, (0, 0))
    (link := tmp_path / f"link-{name}").symlink_to(path)
    write_table(FRAME, link, overwrite=True)
    assert mode(path) == bits and path.stat().st_mtime > 0
    assert link.is_symlink() and tw.read(path).equals(FRAME)


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("bits", [0o700, 0o2770])
def test_an_empty_folder_keeps_its_mode(tmp_path, bits, overwrite):
    (run := tmp_path / "run").mkdir()
    run.chmod(bits)
    fill(run, overwrite)
    assert mode(run) == bits and os.listdir(run) == ["model.tabwright"]


@pytest.mark.parametrize("stands_inside", [False, True])
def test_a_run_keeps_every_mode_and_owner(tmp_path, monkeypatch, stands_inside):
    fill(run := tmp_path / "run")
    (run / "mine").mkdir()
    paths = {run: 0o750, run / "model.tabwright": 0o600, run / "mine": 0o700}
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for path, bits in paths.items():
        os.chown(path, *owner)
        path.chmod(bits)
    monkeypatch.chdir(run if stands_inside else tmp_path)
    fill(run, overwrite=True)
    assert {path: mode(path) for path in paths} == paths
    assert {(path.stat().st_uid, path.stat().st_gid) for path in paths} == {owner}


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    with pytest.raises(tw.TabwrightError, match="pipe or a device"):
        write_table(FRAME, pipe, overwrite=True)
    assert pipe.is_fifo()


def test_a_page_is_saved_only_under_a_name_that_fits(tmp_path):
    chart = tw.train(churn(200), "churned", **QUICK).charts()["roc"]
    for page in (chart, tw.profile(churn(50))):
        for name in ("roc.png", "roc.svg", "roc.pdf", "roc"):
            with pytest.raises(tw.TabwrightError, match=r"End it in \.html"):
                page.save(tmp_path / name)
    chart.save(tmp_path / "roc.HTML")
    assert os.listdir(tmp_path) == ["roc.HTML"]
