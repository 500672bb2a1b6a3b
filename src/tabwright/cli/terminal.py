"""Printing. Results go to stdout and everything else to stderr, and users' text is never read as markup."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from tabwright.core.findings import Finding
from tabwright.core.formatting import as_json

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: object, style: str = "") -> Text:
    """Text that can neither style nor steer the terminal."""
    return Text(_CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text)), style=style)


def show(text: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(plain(text, style))


def say(text: str, style: str = "") -> None:
    Console(stderr=True, soft_wrap=True).print(plain(text, style))


def show_json(value: object) -> None:
    print(as_json(value), end="")


def show_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        label, style = ("Warning", "yellow") if finding.serious else ("Note", "")
        say(f"{label}: {finding.unmasked or finding.message}", style)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        table.add_column(plain(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    Console().print(table)


def _cell(value: object) -> Text:
    return plain("" if value is None else f"{value:.6g}" if isinstance(value, float) else value)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Give a function that takes the current activity and the share done."""
    console = Console(stderr=True)
    parts = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(
        *parts, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=4
    ) as bar:
        task = bar.add_task("Starting", total=1.0)
        yield lambda activity, done: bar.update(
            task, description=str(plain(activity)), completed=min(done, 0.99)
        )
