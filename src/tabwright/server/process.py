"""Listening, starting the workers, and stopping."""

import os
import socket
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from uvicorn.supervisors import Multiprocess

from tabwright.api.load import load
from tabwright.api.run import Clusters, Run, SavedRun
from tabwright.core.errors import TabwrightError, UsageError
from tabwright.core.own_modules import import_own, own_modules
from tabwright.options import ServeOptions
from tabwright.server.app import create_app, is_loopback
from tabwright.server.service import Service

TOKEN = "TABWRIGHT_TOKEN"
_MOST_CONNECTIONS = 256
_SECONDS_TO_FINISH = 30


def serve(saved: Path, options: ServeOptions, announce: Callable[[str], None]) -> None:
    """Answer until SIGINT or SIGTERM, and then finish the requests that have begun."""
    if not (is_loopback(options.host) or _token()):
        raise UsageError(
            f"Other machines could reach --host {options.host!r}, so it needs a token. Put a long secret in "
            f"the variable {TOKEN}, which clients then send as `Authorization: Bearer TOKEN`."
        )
    maker = partial(_app, saved, options, own_modules())
    app = maker()  # Here, so that a fault gets a message before any worker starts.
    config = uvicorn.Config(
        maker if options.workers > 1 else app,
        factory=options.workers > 1,
        workers=options.workers,
        log_level="warning",
        access_log=False,  # A query could hold values.
        server_header=False,
        lifespan="off",
        ws="none",
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        timeout_worker_healthcheck=60,
    )
    with _listening(options.host, options.port) as listener, suppress(KeyboardInterrupt):
        host, port = listener.getsockname()[:2]
        announce(f"http://{f'[{host}]' if ':' in host else host}:{port}")
        if options.workers > 1:
            Multiprocess(config, sockets=[listener]).run()
        else:
            uvicorn.Server(config).run([listener])


def _token() -> str | None:
    return os.environ.get(TOKEN, "").strip() or None


def _app(saved: Path, options: ServeOptions, modules: Sequence[str]) -> Starlette:
    warnings.simplefilter("ignore")  # They quote values. What matters is in each answer's notes.
    for module in modules:
        import_own(module)
    run = load(saved, SavedRun)
    if not isinstance(run, Run | Clusters):
        raise UsageError(f"{saved} is a forecast, which answers no single records. Use `tabwright predict`.")
    return create_app(Service(run, options), _token())


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "it is no address"
        raise TabwrightError(
            f"Cannot listen on {host}, port {port}: {reason}. Change --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each answer waits 40 ms for an ACK.
    return listener
