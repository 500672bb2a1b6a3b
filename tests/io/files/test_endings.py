"""A command that is stopped, short of room or given a damaged model leaves nothing behind, and says why."""

import os
import re
import resource
import signal
import subprocess
import sys
import zipfile

import pytest

import tabwright as tw
from tests.simulated import churn

# Runs a command, which gets a signal once its rows are in the temporary folder and its output is open.
SIGNALLED = """
import os, sys
from tabwright.cli import main
from tabwright.engines.partitioned.streaming import FilePartitions

frames = FilePartitions.frames
def signalled(parts, *arguments):
    assert os.listdir(os.environ["TMPDIR"])
    os.kill(os.getpid(), int(sys.argv[1]))
    yield from frames(parts, *arguments)
FilePartitions.frames = signalled
main(sys.argv[2:])
"""
STREAMED = ("predict", "../run", "../new.csv", "--engine", "streaming", "--out")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    tw.train(churn(300), "churned", model="boosting", candidates=1).save(folder / "run")
    churn(5000).write_csv(folder / "new.csv")
    return folder


@pytest.fixture
def folder(home, tmp_path):
    """Empty, and both the working folder and the temporary one."""
    (home / tmp_path.name).mkdir()
    return home / tmp_path.name


def python(folder, *words, before=None, **variables):
    variables = os.environ | {"TMPDIR": str(folder)} | variables
    return subprocess.run(
        [sys.executable, *words], cwd=folder, env=variables, preexec_fn=before, capture_output=True
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "out"),
    [(signal.SIGTERM, "out.csv"), (signal.SIGHUP, "out.parquet"), (signal.SIGTERM, "sqlite:///out.db")],
)
def test_a_signal_cleans_up(folder, number, out):
    done = python(
        folder,
        *("-c", SIGNALLED, str(number), *STREAMED, out, "--out-table", "t"),
        before=lambda: signal.signal(number, signal.SIG_DFL),
    )
    assert (done.returncode, os.listdir(folder)) == (128 + number, [])
    assert b"Stopped" in done.stderr and b"Traceback" not in done.stderr


@pytest.mark.slow
def test_nohup_is_respected(folder):
    words = ("-c", SIGNALLED, str(signal.SIGHUP), *STREAMED, "out.csv")
    done = python(folder, *words, before=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    assert (done.returncode, os.listdir(folder)) == (0, ["out.csv"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ((*STREAMED, "out.csv"), b"TMPDIR"),
        (("prepare", "../new.csv", "--engine", "streaming", "--out", "ready"), b"TMPDIR"),
        (("clean", "../new.csv", "--out", "sqlite:///out.db", "--table", "t"), b"out.db: disk"),
    ],
)
def test_a_lack_of_room_is_named(folder, words, cause):
    def limit_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = python(folder, "-m", "tabwright", *words, before=limit_the_disk)
    assert (done.returncode, os.listdir(folder)) == (1, []) and cause in done.stderr


def edited(home, path, pattern, new, without=""):
    with zipfile.ZipFile(home / "run/model.tabwright") as old, zipfile.ZipFile(path, "w") as copy:
        for name in set(old.namelist()) - {without}:
            content = old.read(name)
            copy.writestr(name, re.sub(pattern, new, content) if name == "content.json" else content)
    return path


@pytest.mark.parametrize("new", [b"leaf_value=x", b"leaf_value=9.5", b"leaf_value="])
def test_an_edited_model_is_refused(home, tmp_path, new):
    with pytest.raises(tw.TabwrightError, match="changed after it was saved"):
        tw.load(edited(home, tmp_path / "model.tabwright", rb"leaf_value=[^ \\]+", new))


def test_broken_trees_are_named_in_a_file_with_no_checksums(home, tmp_path):
    path = edited(home, tmp_path / "model.tabwright", rb"leaf_value=", b"leaf_value=x", "checksums.json")
    with pytest.raises(tw.TabwrightError, match="damaged"):
        tw.load(path).predict(churn(5))


def test_a_model_that_was_only_packed_again_opens(home, tmp_path):
    run = tw.load(edited(home, tmp_path / "model.tabwright", rb"^", b""))
    assert run.predict(churn(5)).equals(tw.load(home / "run").predict(churn(5)))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ("profile", "towns.csv")),
        ("ascii", ("profile", "towns.csv", "--json")),
        ("cp437", ("clean", "towns.csv", "--out", "-")),
    ],
)
def test_redirected_output_is_utf8(folder, encoding, words):
    (folder / "towns.csv").write_text("Łódź,n\n東京,1\nKraków,2\n", encoding="utf-8")
    done = python(folder, "-m", "tabwright", *words, PYTHONIOENCODING=encoding)
    assert done.returncode == 0 and "Łódź" in done.stdout.decode()
