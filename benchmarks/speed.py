"""Tabwright beside its peers, by turns in one run, with their answers checked against each other.

    python benchmarks/speed.py [--only JOB]... [--scale 0.05] [--repeats 2] [--cpu] [--no-growth]

It needs the `dev` and `bench` dependency groups, and Linux for the memory figures. Each contender first runs
on a few rows, so that imports and starting workers are not timed, and the best of the repeats is shown.
Memory is the peak of a fresh process, with and without its input. The exit status is 1 if any answers differ.
"""

import argparse
import gc
import json
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import kernel_jobs  # noqa: F401
import recipe_jobs  # noqa: F401
import search_jobs  # noqa: F401
from races import JOBS, Contender, Job, Race, Run

OURS = "tabwright"
Clock = Callable[[], float]


def contenders(race: Race) -> dict[str, Contender]:
    return {OURS: race.ours, **race.peers, **race.beside}


def timed(run: Run, clock: Clock, calls: int = 1) -> tuple[float, object]:
    gc.collect()
    start = clock()
    for _ in range(calls):
        result = run()
    return (clock() - start) / calls, result


def compare(job: Job, rows: int, repeats: int, clock: Clock) -> bool:
    """Print each contender's time, and say whether all the answers agree."""
    for contender in contenders(job.race(job.scaled_rows(0), job.columns)).values():
        contender()()
    race = job.race(rows, job.columns)
    best, differences = dict.fromkeys(contenders(race), float("inf")), {}
    for turn in range(repeats * job.turns):
        for name, contender in contenders(race).items():
            seconds, result = timed(contender(), clock, job.calls)
            best[name] = min(best[name], seconds)
            if name == OURS:
                answer = result
            elif turn == 0:
                try:
                    race.check(answer, result)
                except AssertionError as error:
                    differences[name] = " ".join(str(error).split())[:200]
            del result
    fastest = min(race.peers, key=best.__getitem__)
    for name, seconds in best.items():
        line = f"  {name:36}{seconds:10.4f} s"
        if name != OURS:
            line += f"{seconds / best[OURS]:9.1f}x  " + ("DIFFERS" if name in differences else "agrees")
        print(line + (verdict(seconds / best[OURS], job.goal) if name == fastest else ""))
        if name in differences:
            print(f"    {differences[name]}")
    return not differences


def verdict(ratio: float, goal: float) -> str:
    return f"  goal {goal:g}x: {'met' if ratio >= goal else 'MISSED'}"


def in_fresh_process(name: str, contender: str, rows: int, columns: int, cpu: bool) -> dict[str, float]:
    command = [sys.executable, __file__, "--alone", json.dumps([name, contender, rows, columns])]
    return json.loads(subprocess.check_output(command + ["--cpu"] * cpu))


def run_alone(name: str, contender: str, rows: int, columns: int, clock: Clock) -> None:
    def megabytes(field: str) -> float:
        # Unlike `ru_maxrss`, these figures are not inherited from the parent.
        return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024

    job = JOBS[name]
    contenders(job.race(job.scaled_rows(0), job.columns))[contender]()()
    idle = megabytes("VmRSS")
    run = contenders(job.race(rows, columns))[contender]()
    if job.memory_goal:
        time.sleep(2)  # Allocators hand back what building the input needed.
    loaded = megabytes("VmRSS")
    seconds, _ = timed(run, clock)
    print(json.dumps({"seconds": seconds, "peak": megabytes("VmHWM"), "idle": idle, "loaded": loaded}))


def compare_memory(name: str, rows: int, goal: float, cpu: bool) -> None:
    job = JOBS[name]
    peer = next(iter(job.race(job.scaled_rows(0), job.columns).peers))
    both = [in_fresh_process(name, who, rows, job.columns, cpu) for who in (OURS, peer)]
    for what, floor in (("above the loaded input", "loaded"), ("of the whole process", None)):
        ours, theirs = (figures["peak"] - figures.get(floor, 0) for figures in both)
        print(
            f"  peak memory {what}: {ours:,.0f} MB against {theirs:,.0f} MB, {theirs / ours:.1f}x"
            + verdict(theirs / ours, goal)
        )


def show_growth(name: str, rows: int, needs: tuple[int, int], cpu: bool) -> None:
    """From a tenth of the job's rows. Memory is what the data and the work add to an idle process."""
    columns, tenth = JOBS[name].columns, max(rows // 10, 100)
    base = in_fresh_process(name, OURS, tenth, columns, cpu)
    sizes = {"rows": (10 * tenth, columns), "columns": (tenth, 10 * columns)}
    for (what, size), needed in zip(sizes.items(), needs, strict=True):
        grown = in_fresh_process(name, OURS, *size, cpu)
        before, after = (figures["peak"] - figures["idle"] for figures in (base, grown))
        print(
            f"  ten times the {what}: {grown['seconds'] / base['seconds']:.1f}x the time for {needed}x the "
            f"work; {before:,.0f} MB became {after:,.0f} MB"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", action="append", choices=JOBS, metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--scale", type=float, default=1.0, help="a share of each job's rows, for a trial")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--cpu", action="store_true", help="this process's CPU time, for a busy machine")
    parser.add_argument("--no-growth", action="store_true", help="skip ten times the rows and columns")
    parser.add_argument("--alone", help=argparse.SUPPRESS)
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    if options.cpu:  # Worker processes' time would go uncounted.
        os.environ["JOBLIB_MULTIPROCESSING"] = "0"
    if options.alone:
        run_alone(*json.loads(options.alone), clock)
        return 0
    libraries = ", ".join(f"{name} {version(name)}" for name in ("polars", "numpy", "scikit-learn"))
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}, {libraries}")
    agreed = True
    for name in options.only or JOBS:
        job = JOBS[name]
        rows = job.scaled_rows(options.scale)
        print(f"\n{name}: {rows:,} rows, {job.columns} columns", flush=True)
        agreed &= compare(job, rows, max(options.repeats, 1), clock)
        if job.memory_goal:
            compare_memory(name, rows, job.memory_goal, options.cpu)
        if job.needs and not options.no_growth:
            show_growth(name, rows, job.needs, options.cpu)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
