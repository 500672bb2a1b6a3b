"""What a job of `commands.py` is. To add one, decorate a function with `job` in a file named `*_commands.py`.

@job(small=1000, large=1_000_000, goal=2)
def clean(bench: Bench, rows: int) -> Pair:
    table = bench.cached(f"orders-{rows}.csv", lambda path: orders(rows).write_csv(path))
    ours, theirs = bench.out / "ours.parquet", bench.out / "theirs.parquet"
    return Pair(
        command("clean", table, "--out", ours),
        call(by_hand.convert, table, theirs),
        "Polars",
        lambda _, __: assert_frame_equal(pl.read_parquet(ours), pl.read_parquet(theirs)),
    )
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print([time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss], file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_CALL = """
import importlib, json, sys
folder, module, name, arguments = json.loads(sys.argv[1])
sys.path.insert(0, folder)
seconds = getattr(importlib.import_module(module), name)(*arguments)
if seconds is not None:
    print(f"\\nseconds={seconds}", end="")
"""


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    stdout: str


@dataclass(frozen=True)
class Process:
    arguments: tuple[str, ...]
    """Of Python."""

    def run(self) -> Measured:
        with tempfile.NamedTemporaryFile("r") as figures:
            line = [sys.executable, "-S", "-c", _MEASURE, figures.name, sys.executable, *self.arguments]
            done = subprocess.run(line, capture_output=True, text=True, check=False)
            if done.returncode:
                raise RuntimeError(f"{self.arguments} exited with {done.returncode}:\n{done.stderr}")
            seconds, cpu_seconds, peak = json.load(figures)
        stdout, _, own = done.stdout.partition("\nseconds=")
        return Measured(
            float(own or seconds), cpu_seconds, peak * (1 if sys.platform == "darwin" else 1024), stdout
        )


def command(*arguments: object) -> Process:
    """`tabwright` with these arguments."""
    return Process(("-m", "tabwright", *map(str, arguments)))


def call(function: Callable[..., float | None], *arguments: object) -> Process:
    """A function of a module in this folder, in a fresh process. Paths reach it as text.

    The whole process is timed, with the module's imports, unless the function returns seconds of its own.
    """
    where = [str(Path(__file__).parent), function.__module__, function.__name__, arguments]
    return Process(("-c", _CALL, json.dumps(where, default=str)))


@dataclass(frozen=True)
class Pair:
    ours: Process
    theirs: Process | float
    """The peer, or a baseline in seconds, such as a budget."""
    against: str
    """What the peer or the baseline is."""
    check: Callable[[str, str], object]
    """From what each printed. It raises AssertionError unless the answers agree."""


@dataclass(frozen=True)
class Bench:
    inputs: Path
    out: Path
    """A folder for results. It is empty before each turn, in which ours runs first."""

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """An input, which `make` writes to the path that it is given unless an earlier run did."""
        if not (path := self.inputs / name).exists():
            with tempfile.TemporaryDirectory(dir=self.inputs) as folder:
                make(Path(folder, name))
                shutil.move(Path(folder, name), path)
        return path


@dataclass(frozen=True)
class Job:
    pair: Callable[[Bench, int], Pair]
    sizes: Mapping[str, int]
    """A number for each size that the job has, usually its rows."""
    goal: float | None
    """The most that our time may be, over the peer's. It holds for all sizes but `small`."""
    memory_goal: float | None
    """The same for peak memory."""
    most_bytes: float | None


SIZES = ("small", "large", "huge")
JOBS: dict[str, Job] = {}


def job(
    *,
    goal: float | None = None,
    memory_goal: float | None = None,
    most_bytes: float | None = None,
    **sizes: int,
) -> Callable[[Callable[[Bench, int], Pair]], Callable[[Bench, int], Pair]]:
    """The job has its function's name. `sizes` are named as in `SIZES`."""

    def register(pair: Callable[[Bench, int], Pair]) -> Callable[[Bench, int], Pair]:
        JOBS[pair.__name__] = Job(pair, sizes, goal, memory_goal, most_bytes)
        return pair

    return register
