"""Whatever goes wrong while writing, earlier results stay whole and nothing half written looks complete."""

import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import tabwright as tw
from tabwright.io.files.atomic import new_folder
from tests.simulated import QUICK, churn

# Fills a folder, and is killed just before the nth call that changes the disk.
KILLED_WRITER = """
import os, signal, sys
from pathlib import Path
from tabwright.io.files.atomic import new_folder

left = int(sys.argv[2])
def count(event, _):
    global left
    left -= event in ("open", "os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.link")
    if left == 0:
        left = -1
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
with new_folder(Path(sys.argv[1]), overwrite=True) as folder:
    for name in ("model.tabwright", "summary.json"):
        (folder / name).write_text("new")
"""


def fill(path, text, overwrite=False, meanwhile=lambda: None):
    with new_folder(path, overwrite) as folder:
        for name in ("model.tabwright", "summary.json"):
            (folder / name).write_text(text)
        meanwhile()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def command(*words, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "tabwright", *map(str, words)], stderr=subprocess.PIPE, text=True, **options
    )


@pytest.fixture(scope="module")
def customers(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "customers.csv"
    churn(20_000).write_csv(path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("has_earlier", [False, True])
def test_a_kill_at_any_moment(tmp_path, has_earlier):
    for moment in range(1, 100):
        run = tmp_path / str(moment) / "run"
        if has_earlier:
            fill(run, "old")
            (run / "notes.txt").write_text("mine")
        code = subprocess.run([sys.executable, "-c", KILLED_WRITER, run, str(moment)]).returncode
        if has_earlier or run.exists():
            found = contents(run)
            assert found["model.tabwright"] == found["summary.json"]
            assert not has_earlier or found["notes.txt"] == b"mine"
        if code != -signal.SIGKILL:
            break
    assert (code, moment > 5, contents(run)["model.tabwright"]) == (0, True, b"new")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["clean.csv", "clean.parquet", "clean.xlsx"])
def test_a_full_disk(customers, tmp_path, name):
    (tmp_path / name).write_text("earlier")

    def limit_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    process = command("clean", customers, "--out", tmp_path / name, "--overwrite", preexec_fn=limit_the_disk)
    error = process.communicate()[1]
    assert (process.returncode, "Cannot write" in error, "Traceback" in error) == (1, True, False)
    assert contents(tmp_path) == {name: b"earlier"}


def test_a_full_disk_under_a_run(tmp_path):
    run = tw.train(churn(), "churned", **QUICK)
    run.save(tmp_path / "run")
    before, limits = contents(tmp_path / "run"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before["report.html"]) // 2, limits[1]))
    try:
        with pytest.raises(tw.TabwrightError, match="Cannot write"):
            run.save(tmp_path / "run", overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path / "run") == before
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_a_read_only_folder(tmp_path):
    fill(tmp_path / "run", "old")
    tmp_path.chmod(0o555)
    # Root may write anywhere, so the writer gives that up.
    script = (
        "import os, pathlib; from tabwright.io.files.atomic import check_free_folder\n"
        "os.geteuid() or os.seteuid(65534); check_free_folder(pathlib.Path('other'), False)"
    )
    try:
        error = subprocess.run(
            [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
        ).stderr
    finally:
        tmp_path.chmod(0o700)
    assert "TabwrightError: Cannot write other: Permission denied" in error
    assert os.listdir(tmp_path) == ["run"]


def test_a_closed_pipe(customers):
    with command("clean", customers, "--out", "-", stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith("customer_id,")
        process.stdout.close()
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize("overwrite", [False, True])
def test_two_runs_on_one_folder(tmp_path, overwrite):
    for attempt in range(20):
        run, both_ready = tmp_path / str(attempt), Barrier(2)
        with ThreadPoolExecutor(2) as pool:
            writers = {text: pool.submit(fill, run, text, overwrite, both_ready.wait) for text in ("a", "b")}
        landed = [text.encode() for text, writer in writers.items() if not writer.exception()]
        assert len(set(contents(run).values())) == 1
        assert contents(run)["model.tabwright"] in landed
        assert overwrite or len(landed) == 1


def test_overwriting_spares_a_folder_that_is_no_run(tmp_path):
    (tmp_path / "summary.json").write_text("mine")
    with pytest.raises(tw.TabwrightError, match="no earlier run"):
        fill(tmp_path, "new", overwrite=True)
    assert contents(tmp_path) == {"summary.json": b"mine"}
