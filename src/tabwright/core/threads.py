"""Parallel work on threads. NumPy, Polars and LightGBM release the interpreter lock."""

import os
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(function: Callable[[A], B], items: Iterable[A], threads: int | None = None) -> list[B]:
    """Map in order. Inside another such map the work stays on its thread, since the cores are taken."""
    jobs = list(items)
    if threads == 1 or len(jobs) < 2 or threading.current_thread().name.startswith(_WORKER):
        return [function(job) for job in jobs]
    with worker_pool(threads or cores()) as pool:
        return list(pool.map(function, jobs))


def ahead(function: Callable[[A], B], items: Collection[A], most: int = 2) -> Iterator[B]:
    """Map lazily and in order, with a few results in the making while the caller uses the last."""
    if len(items) < 2:
        yield from map(function, items)
        return
    making: deque[Future[B]] = deque()
    # With no more cores than jobs, maps inside them gain nothing from threads of their own.
    with worker_pool(most) if cores() <= most else ThreadPoolExecutor(most) as pool:
        for item in items:
            making.append(pool.submit(function, item))
            if len(making) > most:
                yield making.popleft().result()
        while making:
            yield making.popleft().result()


def worker_pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix=_WORKER)


_WORKER = "tabwright-worker"
