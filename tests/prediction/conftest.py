import pytest

import tabwright as tw
from tabwright.engines.partitioned import source as parted_source
from tabwright.engines.partitioned.streaming import Streaming
from tests.ways_in import orders


@pytest.fixture(scope="session")
def orders_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("orders") / "run"
    tw.train(orders(600, 0), "y", model="linear", candidates=1, independent=True).save(folder)
    return folder


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(parted_source, "Streaming", lambda: Streaming(partition_cells=60))
