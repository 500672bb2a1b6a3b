"""What the jobs of `model_commands.py` run. Tabwright is imported late, since it may be an older release."""

import json
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from statistics import median
from time import perf_counter
from typing import Any

_EMPTY_SERVER = """
import socket, sys, uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
async def empty(request):
    await request.body()
    return JSONResponse({})
listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print("http://127.0.0.1:%d" % listener.getsockname()[1], file=sys.stderr, flush=True)
app = Starlette(routes=[Route("/predict", empty, methods=["POST"])])
uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off")).run([listener])
"""


def _tabwright(source: str | None = None) -> Any:
    sys.path[:0] = [source] if source else []
    warnings.simplefilter("ignore")
    import tabwright

    return tabwright


def _each(work: Callable[[Any], Any], items: Iterable[Any]) -> tuple[float, list[Any]]:
    """The median seconds, and the results."""
    seconds, results = [], []
    for item in items:
        started = perf_counter()
        results.append(work(item))
        seconds.append(perf_counter() - started)
    return median(seconds), results


def _records(table: str, target: str, count: int) -> list[dict[str, Any]]:
    """Each is met once, with its cells as pandas reads them."""
    import pandas as pd

    rows = pd.read_csv(table, encoding_errors="replace", keep_default_na=False, na_values=[""])
    rows = rows.drop(columns=target).sample(count, random_state=0)
    return json.loads(rows.to_json(orient="records"))


def train(source: str | None, table: str, target: str, out: str, options: dict[str, Any]) -> None:
    _tabwright(source).train(table, target, **options).save(out)


def predict_records(model: str, table: str, target: str, count: int) -> float:
    """Prints the predictions, and then those of the same records as one batch."""
    run, records = _tabwright().load(model), _records(table, target, count)
    seconds, alone = _each(run.predict, records)
    print(json.dumps([alone, run.predict(records)]))
    return seconds


def lightgbm_rows(table: str, target: str, count: int) -> float:
    """Its rows are all numbers already, which is its quickest case: pandas' categories take it far longer."""
    import pandas as pd
    from lightgbm import LGBMRegressor

    rows = pd.read_csv(table, encoding_errors="replace")
    rows = rows.apply(lambda values: values if values.dtype.kind in "if" else pd.factorize(values)[0])
    y, x = rows.pop(target), rows.set_axis([f"x{i}" for i in range(rows.shape[1])], axis=1)
    model = LGBMRegressor(n_estimators=200, n_jobs=1, verbosity=-1).fit(x, y)
    return _each(model.predict, [x.iloc[[i]] for i in range(count)])[0]


def predict_frame(source: str | None, model: str, table: str) -> float:
    """The first call. Prints the mean probability."""
    import polars as pl

    run, rows = _tabwright(source).load(model), pl.read_parquet(table)
    seconds, (made,) = _each(run.predict, [rows])
    print(made["probability_Yes"].mean())
    return seconds


@contextmanager
def _client(*arguments: str) -> Iterator[Callable[[Any], Any]]:
    """Of a server on loopback, over one connection."""

    def ask(connection: HTTPConnection, record: Any) -> Any:
        connection.request("POST", "/predict", json.dumps(record).encode())
        return json.loads(connection.getresponse().read())

    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True) as server:
        try:
            found = re.search(r"http://127\.0\.0\.1:(\d+)", line := server.stderr.readline())
            assert found, line
            with closing(HTTPConnection("127.0.0.1", int(found[1]))) as connection:
                yield partial(ask, connection)
        finally:
            server.terminate()


def ask_server(model: str, table: str, target: str, count: int) -> float:
    with _client("-m", "tabwright", "serve", model, "--port", "0") as ask:
        seconds, answers = _each(ask, _records(table, target, count))
    print(json.dumps(answers))
    return seconds


def ask_empty_server_and_predict(model: str, table: str, target: str, count: int) -> float:
    with _client("-c", _EMPTY_SERVER) as ask:
        seconds, _ = _each(ask, _records(table, target, count))
    return seconds + predict_records(model, table, target, count)
