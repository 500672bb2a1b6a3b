"""The process that a command runs in: its standard streams, its warnings and its signals."""

import atexit
import gc
import io
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from tabwright.cli.terminal import say
from tabwright.core.findings import TabwrightWarning

_ENDING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def with_sources_apart(arguments: list[str]) -> list[str]:
    """`--related` takes all the words up to the next option, and the parser wants it before each.

    >>> with_sources_apart(["train", "--related", "a.csv", "b.csv", "--out", "run"])
    ['train', '--related', 'a.csv', '--related', 'b.csv', '--out', 'run']
    """
    words: list[str] = []
    for word in arguments:
        goes_on = words[-2:-1] == ["--related"] and not word.startswith("-")
        words += ["--related", word] if goes_on else [word]
    return words


def collect_garbage_seldom() -> None:
    """Imports make many objects that last. Searching them for cycles is a fifth of a short command."""
    gc.set_threshold(20_000, 5, 5)
    atexit.register(gc.freeze)


def use_utf8() -> None:
    """Files and pipes get UTF-8 whatever the locale. A terminal gets escapes for what it cannot show."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show warnings without Python's source lines, and none of the findings that commands print anyway."""

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        say(f"Warning: {message}", "yellow")

    with warnings.catch_warnings(action="ignore", category=TabwrightWarning):
        warnings.showwarning = show
        yield


@contextmanager
def ending_as_on_interrupt() -> Iterator[list[int]]:
    """SIGTERM and SIGHUP unwind as Ctrl-C does, so that temporary rows are removed. Gives those received."""
    received: list[int] = []

    def end(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:  # A shell and `timeout` each send two, and the second must not cut cleaning.
            if callable(on_interrupt := signal.getsignal(signal.SIGINT)):
                on_interrupt(signal.SIGINT, frame)  # Training and Spark stop their workers there.
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    taken = [each for each in _ENDING if is_main and signal.getsignal(each) == signal.SIG_DFL]  # Not nohup's.
    for number in taken:
        signal.signal(number, end)
    try:
        yield received
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_IGN if received else signal.SIG_DFL)
