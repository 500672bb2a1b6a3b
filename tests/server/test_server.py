"""Each test talks to the real server, on loopback."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest

import tabwright as tw
from tests.simulated import QUICK, churn
from tests.ways_in import command, orders

pytest.importorskip("starlette")
pytestmark = pytest.mark.filterwarnings("ignore::tabwright.TabwrightWarning")
RECORD = {"customer_id": "C9", "age": 51.5, "tenure": 3, "plan": "basic", "noise": 0.1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    tw.train(churn(), "churned", **QUICK).save(folder := tmp_path_factory.mktemp("served") / "run")
    return folder


@contextmanager
def serving(folder, *words, token=""):
    call = [sys.executable, "-m", "tabwright", "serve", folder, "--port", "0", *words]
    environment = os.environ | {"TABWRIGHT_TOKEN": token}
    with subprocess.Popen(
        call, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        try:
            line = process.stderr.readline()
            found = re.search(r"http://127\.0\.0\.1:(\d+)", line)
            assert found, line
            process.port = int(found[1])
            assert ask(process, path="/health") == (200, {"status": "ok"})
            yield process
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, "--max-rows", "50", "--max-megabytes", "0.1") as process:
        yield process
        process.terminate()
        assert process.communicate() == ("", "")  # No value was logged, nor anything else.
        assert process.returncode == 0


def ask(server, body=None, path="/predict", headers=()):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=120)
    data = json.dumps(body, default=str) if isinstance(body, dict | list) else body
    connection.request("GET" if body is None else "POST", path, data, dict(headers))
    with connection.getresponse() as response:
        return response.status, json.load(response)


def test_answers_equal_those_of_predict(server, folder):
    run, records = tw.load(folder), churn(50, seed=1).to_dicts()
    assert ask(server, records) == (200, run.predict(records))
    assert ask(server, RECORD, "/predict?reasons=2") == (200, run.predict(RECORD, reasons=2))
    assert ask(
        server, {"Age": "51.5", "tenure": "3", "PLAN": "Basic", "noise": "0.1", "customer_id": "C9"}
    ) == ask(server, RECORD)
    assert ask(server, RECORD | {"plan": "gold"})[1]["notes"] == "plan: unseen category 'gold'"
    assert ask(server, []) == (200, [])


def test_the_schema_has_the_models_columns(server):
    schemas = ask(server, path="/openapi.json")[1]["components"]["schemas"]
    assert schemas["Record"]["required"] == ["age", "tenure", "plan", "noise"]
    assert schemas["Record"]["properties"]["age"]["type"] == ["number", "null"]
    assert set(schemas["Record"]["properties"]["plan"]["examples"]) == {"basic", "plus", "pro"}
    assert list(schemas["Prediction"]["properties"]) == list(ask(server, RECORD)[1])


@pytest.mark.parametrize(
    ("body", "status", "fields", "record"),
    [
        ([RECORD, {"age": 3, "noise": 1, "plan": "pro"}], 422, ["tenure"], 1),
        ([RECORD, RECORD, RECORD | {"age": "old"}], 422, ["age"], 2),
        (RECORD | {"plan": ["basic"]}, 422, ["plan"], 0),
        ([RECORD, 7], 422, [], 1),
        (b'{"age": ', 400, [], None),
        (b"\xff\xfe", 400, [], None),
        (b"[" * 5000, 400, [], None),
        ([RECORD] * 51, 413, [], None),
        (RECORD | {"plan": "x" * 1_000_000}, 413, [], None),
    ],
    ids=range(9),
)
def test_bad_input_is_named(server, body, status, fields, record):
    found, answer = ask(server, body)
    assert (found, answer["fields"], answer["record"]) == (status, fields, record)
    assert all(repr(name) in answer["error"] for name in fields)


def test_other_wrong_requests(server):
    assert ask(server, iter([b" " * 60_000] * 3))[0] == 413  # In chunks, with no stated length.
    assert ask(server, RECORD, "/predict?reasons=-1")[1]["fields"] == ["reasons"]
    assert [ask(server, path=path)[0] for path in ("/predict", "/nothing")] == [405, 404]
    assert ask(server, RECORD, headers={"Host": "other.example"})[0] == 400


def test_an_open_address_needs_a_token(folder, capsys, monkeypatch):
    monkeypatch.delenv("TABWRIGHT_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It tried to listen."))
    for host in ("0.0.0.0", "::", "", "models.example"):
        assert command("serve", folder, "--host", host) == 2
        assert "TABWRIGHT_TOKEN" in capsys.readouterr().err


def test_a_port_that_is_taken_is_explained(server, folder, capsys):
    assert command("serve", folder, "--port", server.port) == 1
    assert "Address already in use. Change --port" in capsys.readouterr().err


def test_a_token_is_checked_and_a_begun_request_is_finished(folder):
    with serving(folder, token="s3cret") as server:
        right = {"Authorization": "Bearer s3cret"}
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é"}):
            assert ask(server, RECORD, headers=headers)[0] == 401
        assert ask(server, path="/openapi.json")[0] == 401

        def interrupted():
            yield b"["
            assert ask(server, RECORD, headers=right)[0] == 200  # So the first has been accepted.
            server.send_signal(signal.SIGTERM)
            yield json.dumps(RECORD).encode() + b"]"

        assert ask(server, interrupted(), headers=right)[0] == 200
        assert server.wait(60) == 0


def _megabytes(process):
    """Of the server and its workers."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in (process.pid, *children))
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6, children


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_sixteen_clients_on_two_workers(folder):
    records = churn(96, seed=2).to_dicts()
    expected = [(200, each) for each in tw.load(folder).predict(records)]
    with serving(folder, "--workers", "2") as server, ThreadPoolExecutor(16) as clients:
        sizes = []
        for _ in range(3):
            assert list(clients.map(lambda record: ask(server, record), records)) == expected
            size, children = _megabytes(server)
            sizes.append(size)
        assert sizes[2] - sizes[1] < 10
        server.terminate()
        assert server.communicate(timeout=60) == ("", "") and server.returncode == 0
        assert not [pid for pid in children if Path(f"/proc/{pid}/exe").exists()]


@pytest.mark.slow
def test_schemathesis_finds_no_fault(tmp_path):
    pytest.importorskip("schemathesis")
    tw.train(orders(300, 0), "y", **QUICK, independent=True).save(tmp_path / "run")
    with serving(tmp_path / "run", "--max-rows", "5") as server:
        checks = (
            "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
        )
        words = f"run http://127.0.0.1:{server.port}/openapi.json --checks {checks}"
        words += " --max-examples 15 --phases fuzzing --seed 1"
        call = [Path(sys.executable).with_name("schemathesis"), *words.split()]
        done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
