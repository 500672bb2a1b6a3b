import json
import warnings

import polars as pl
import pytest

import tabwright as tw
from tabwright.options import ServeOptions
from tabwright.recipe import table_origins
from tabwright.server.service import Service
from tests.shop import shop

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shop_run(tmp_path_factory):
    (rows, tables), folder = shop(), tmp_path_factory.mktemp("shop")
    tables["orders"].select("customer_id", "placed_at", "total").write_csv(folder / "orders.csv")
    with warnings.catch_warnings(action="ignore"):
        run = tw.train(
            rows[:180], "y", time="date", test=rows[180:], related=folder, model="linear", candidates=1
        )
    return run, folder, rows[180:].drop("y")


def test_features_of_related_tables_are_not_said_to_drift(shop_run):
    run, _, later = shop_run
    assert any(name.startswith("orders_") for name in run.model.inputs)
    with warnings.catch_warnings(action="error"):
        run.predict(later.with_columns(pl.col("date") + pl.duration(days=50)))


def test_tables_are_read_again_only_once_they_have_changed(shop_run, monkeypatch):
    (run, folder, _), record = shop_run, {"customer_id": 3, "date": "2023-10-01"}
    service, reads, read = (
        Service(run, ServeOptions(related=[str(folder)])),
        [],
        table_origins.read_related_table,
    )
    monkeypatch.setattr(table_origins, "read_related_table", lambda *given: reads.append(1) or read(*given))

    def asked():
        return json.loads(service.answer(json.dumps(record).encode(), "0"))["prediction"]

    before = asked()
    assert asked() == before and not reads
    assert before == pytest.approx(run.predict(record)["prediction"])
    reads.clear()
    pl.read_csv(folder / "orders.csv").filter(pl.col("customer_id") != 3).write_csv(folder / "orders.csv")
    assert asked() == asked() != before and len(reads) == 1
    assert asked() == pytest.approx(run.predict(record)["prediction"])
