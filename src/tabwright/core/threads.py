"""Parallel work on threads. NumPy, Polars and LightGBM release the interpreter lock."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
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


def worker_pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix=_WORKER)


_WORKER = "tabwright-worker"
