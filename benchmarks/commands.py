"""Every command and public call in a fresh process, beside a peer or a baseline, with the answers checked.

    python benchmarks/commands.py [--only JOB...] [--sizes small large huge] [--repeats 1] [--inputs DIR]

The two sides run by turns, and the best of the repeats is shown. Memory is the peak of the whole process. The
exit status is 1 if any answers differ. The jobs are in the files named `*_commands.py`.
"""

import argparse
import compileall
import os
import platform
import shutil
import sys
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from processes import JOBS, SIZES, Bench, Job, Measured, Process

import tabwright


def compare(job: Job, size: str, number: int, bench: Bench, repeats: int) -> tuple[list[str], bool]:
    """The cells of the job's row, and whether the answers agree."""
    pair, turns, remarks = job.pair(bench, number), [], []
    for _ in range(repeats):
        shutil.rmtree(bench.out)
        bench.out.mkdir()
        ours, peer = pair.ours.run(), pair.theirs
        turns.append((ours, peer.run() if isinstance(peer, Process) else Measured(peer, 0, 0, "")))
    try:
        pair.check(*(each.stdout for each in turns[-1]))
    except AssertionError as error:
        remarks.append(f"DIFFERS: {' '.join(str(error).split())[:200]}")
    agrees = not remarks
    ours, theirs = (min(side) for side in zip(*turns, strict=True))
    ratio = ours.seconds / theirs.seconds
    goals = [
        (job.goal, ratio, "{:g}x"),
        (job.memory_goal, ours.peak_bytes / max(theirs.peak_bytes, 1), "{:g}x the memory"),
        (job.most_bytes and job.most_bytes / 1e6, ours.peak_bytes / 1e6, "{:,.0f} MB"),
    ]
    for goal, found, form in goals:
        if goal and size != "small":
            remarks.append(f"{form.format(goal)} {'met' if found <= goal else 'MISSED'}")
    return [pair.against, _figures(ours), _figures(theirs), f"{ratio:.2f}", ", ".join(remarks)], agrees


def _figures(each: Measured) -> str:
    whole = f" ({each.cpu_seconds:.1f} s of CPU, {each.peak_bytes / 1e6:,.0f} MB)" if each.peak_bytes else ""
    return f"{each.seconds:.3g} s{whole}"


def main() -> int:
    for file in sorted(Path(__file__).parent.glob("*_commands.py")):
        import_module(file.stem)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS, metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES[:2])
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the generated inputs for later runs")
    options = parser.parse_args()
    compileall.compile_dir(Path(tabwright.__file__).parent, quiet=1)  # As installing it does.
    libraries = ", ".join(f"{name} {version(name)}" for name in ("polars", "numpy", "scikit-learn"))
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}, {libraries}\n")
    print("| Job | Size | Against | Tabwright | The other | Ratio of times | Goal |\n" + "|---" * 7 + "|")
    agreed = True
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench((options.inputs or Path(folder, "inputs")).resolve(), Path(folder, "out"))
        for each in (bench.inputs, bench.out):
            each.mkdir(parents=True, exist_ok=True)
        for name in options.only:
            for size, number in JOBS[name].sizes.items():
                if size in options.sizes:
                    cells, agrees = compare(JOBS[name], size, number, bench, max(options.repeats, 1))
                    print("|", " | ".join([name, f"{number:,}", *cells]), "|", flush=True)
                    agreed &= agrees
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
