"""Working in a forked process, as under `gunicorn --preload` or `multiprocessing`.

A fork copies no threads, so once Polars has started its own, it waits for them in the child for ever. Such
a child hands its calls to a fresh process of its own.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import warnings
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from itertools import count
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from tabwright.core.errors import TabwrightError

P = ParamSpec("P")
R = TypeVar("R")

_POOLS = ("polars-0", "async-executor")
_START = "import sys; sys.path[:] = sys.argv[1:]; from tabwright.core.forks import serve; serve()"
_REMEDY = (
    "Load the model after the fork (in gunicorn, leave out --preload), or start workers with "
    "multiprocessing's 'spawn' method."
)


class _Worker:
    """The fresh process. It keeps each model that it was sent, and ends when its pipe is closed."""

    def __init__(self) -> None:
        self.lock, self.numbers = threading.Lock(), count()
        self.process: subprocess.Popen[bytes] | None = None
        self.sent: dict[int, int] = {}
        self.gone: list[int] = []

    def call(self, function: Callable[..., Any], arguments: Any, options: Any, is_method: bool) -> Any:
        with self.lock:
            try:
                result, error, warned = self._exchange(function, arguments, options, is_method)
            except BaseException as failure:
                self._stop()  # An answer may still be on its way, and must not reach the next call.
                if not isinstance(failure, Exception):
                    raise
                raise TabwrightError(
                    "This process was forked after Polars had started its threads, and could not hand its "
                    f"work to a new one ({type(failure).__name__}: {failure}). {_REMEDY}"
                ) from failure
        for warning in warned:
            warnings.warn(warning, stacklevel=3)
        if error:
            raise error
        return result

    def _exchange(self, function: Callable[..., Any], arguments: Any, options: Any, is_method: bool) -> Any:
        if self.process is None or self.process.poll() is not None:
            self._stop()
            command = [sys.executable, "-c", _START, *sys.path]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        number, new = None, {}
        if is_method:
            own, *arguments = arguments
            if id(own) not in self.sent:
                self.sent[id(own)] = next(self.numbers)
                new[self.sent[id(own)]] = own
                weakref.finalize(own, self._forget, id(own))
            number = self.sent[id(own)]
        gone, self.gone = self.gone, []
        request = pickle.dumps((os.getcwd(), new, gone, number, function, arguments, options))
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        answer = pickle.load(self.process.stdout)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _forget(self, address: int) -> None:
        if address in self.sent:
            self.gone.append(self.sent.pop(address))

    def _stop(self) -> None:
        if self.process:
            self.process.kill()
            with suppress(OSError, ValueError):
                self.process.communicate()
        self.process, self.sent = None, {}


_worker: _Worker | None = None
"""Set in a process that cannot use Polars."""
_had_threads = _is_child = False


def fork_safe(function: Callable[P, R]) -> Callable[P, R]:
    """For a public function or method that uses Polars and leaves its arguments unchanged."""
    is_method = "." in function.__qualname__

    @wraps(function)
    def safe(*arguments: P.args, **options: P.kwargs) -> R:
        if not _is_child:
            return function(*arguments, **options)
        if _worker:
            return _worker.call(safe, arguments, options, is_method)
        with _openmp().limit(limits=1):  # Any threads that the parent's OpenMP had are gone too.
            return function(*arguments, **options)

    return safe


@cache
def _openmp() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def refuse_if_forked() -> None:
    """For work that is not handed on."""
    if _worker is not None:
        raise TabwrightError(
            "This process was forked after Polars had started its threads, so it can load a model, predict, "
            "evaluate and transform, but no more. Start it with multiprocessing's 'spawn' method."
        )


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The caller decides what an interrupt means.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that is printed or read may pass through the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    held: dict[int, Any] = {}
    with suppress(EOFError, BrokenPipeError):
        while request := pickle.load(requests):
            try:
                answer = pickle.dumps(_answer(request, held))
            except Exception as failure:
                answer = pickle.dumps(failure)
            answers.write(answer)
            answers.flush()


def _answer(request: bytes, held: dict[int, Any]) -> tuple[Any, Exception | None, list[Any]]:
    folder, new, gone, number, function, arguments, options = pickle.loads(request)
    os.chdir(folder)
    held.update(new)
    for each in gone:
        del held[each]
    result, error = None, None
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = function(*([] if number is None else [held[number]]), *arguments, **options)
        except Exception as raised:
            error = raised
    return result, error, [each.message for each in caught]


def _polars_has_threads() -> bool:
    """Only Linux names a process's threads. Elsewhere, Polars is taken to have started once imported."""
    if "polars" not in sys.modules:
        return False
    names = []
    for task in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has just ended.
            names.append(task.read_text(errors="replace"))
    return not names or any(name.startswith(_POOLS) for name in names)


def _before_fork() -> None:
    global _had_threads
    _had_threads = _had_threads or _polars_has_threads()


def _in_child() -> None:
    global _worker, _is_child
    _worker, _is_child = _Worker() if _had_threads else None, True
    _openmp.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
