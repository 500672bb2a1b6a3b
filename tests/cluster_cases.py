"""LightGBM's workers listen on every interface, so this runs only where loopback is the only one."""

import os
import signal
import socket
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tabwright as tw
from tabwright import steps
from tabwright.cli import main
from tabwright.models import Boosting
from tabwright.models.samples import FitOptions, Worker
from tabwright.preparation import sampling
from tests.learning_cases import InParts, orders, rmse, samples

MASTER, PORTS = "local-cluster[2,1,1024]", count(12_400)


class InThreads(InParts):
    def together(self, work):
        ports = next(PORTS), next(PORTS)
        addresses = [f"127.0.0.1:{port}" for port in ports]

        def share(rank):
            rows = self.changed(self.rows.take(np.arange(rank, len(self.rows.y), 2)))
            return work(rows, Worker(1, ports[rank], addresses))

        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(share, range(2))
        assert first[0].text == second[0].text and "127.0.0.1" not in first[0].text
        return first


def two_workers_boost_as_one_does():
    for kind, directions, options in (
        (2, (1, 1, 0, 0, 0), {"random_splits": True}),
        (3, (), {"whole_categories": True}),
        ("deviance", (), {}),
        ("quantile", (), {}),
        ("quantile", (1, 0, 0, 0, 0), {}),
    ):
        rows = replace(samples(kind), directions=directions, one_hot_of=(None,) * 4 + ("rare",))
        learner, sample = Boosting(learning_rate=0.3, leaves=6, **options), rows.take(np.arange(-1, 300))
        held = FitOptions(validation=samples(kind, seed=1))
        together, alone, sampled = (
            held.validation.loss(learner.fit(given, how)[0].predict(held.validation.x))
            for given, how in (
                (sample, replace(held, all_rows=InThreads(rows))),
                (rows, held),
                (sample, held),
            )
        )
        assert abs(together - alone) < 0.3 * (sampled - alone), (kind, together, alone, sampled)


def a_cluster_learns_from_all_rows_and_outlives_an_executor():
    from tabwright.engines.partitioned import spark

    (folder := Path("orders")).mkdir()
    rows, lost, run_together = orders(16_000).sort("a"), Path("lost").resolve(), spark.run_together
    for number, part in enumerate(rows.iter_slices(8000)):  # Neither file is like the whole.
        part.write_parquet(folder / f"{number}.parquet")

    def losing_an_executor(session, dealt, job):
        def once(frames, threads, port, addresses):
            assert len(addresses) == 2 or lost.exists()
            if addresses[1:] == [f"127.0.0.1:{port}"] and not lost.exists():
                lost.touch()
                executor = Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1]
                assert b"ExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
                os.kill(int(executor), signal.SIGKILL)
                os._exit(1)
            return job(frames, threads, port, addresses)

        return run_together(session, dealt, once)

    search = {"model": Boosting(learning_rate=0.3), "candidates": 1, "independent": True, "threads": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spark, "run_together", losing_an_executor)
        patch.setattr(sampling, "_most_rows", lambda *_: 700)
        run = tw.train(folder, "y", **search, engine="spark", master=MASTER)
    assert lost.exists() and run.summary.rows["used"] > 15_000
    new = orders(5000, seed=1)
    assert rmse(run, new) < 1.05 * rmse(tw.train(folder, "y", **search), new)

    engine = spark.Spark(spark.session_for(None))
    parts = engine.gather([lambda: (pl.DataFrame({"x": [1, 2]}), ())] * 2)
    with pytest.raises(tw.TabwrightError, match=r"failed 3 times.*Add executors.*ZeroDivisionError"):
        parts.together(lambda *_: 1 / 0)


def a_table_larger_than_the_drivers_memory_is_prepared():
    random, rows, width, files = np.random.default_rng(0), 250_000, 40, 8
    (folder := Path("rows")).mkdir()
    for number in range(files):  # 640 MB of numbers that do not compress.
        frame = pl.DataFrame(random.random((rows, width)), schema=[f"x{i}" for i in range(width)])
        shop = pl.Series(random.integers(50, size=rows))
        frame = frame.with_columns(shop="shop " + shop.cast(pl.String), y=shop + random.normal(0, 20, rows))
        frame.write_parquet(folder / f"{number}.parquet", compression="uncompressed", row_group_size=25_000)
    Path("recipe.toml").write_text(tw.Recipe([steps.Scale(["x0"]), steps.TargetEncode(["shop"])]).to_toml())
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "prepare",
                "rows",
                "--target",
                "y",
                "--recipe",
                "recipe.toml",
                "--out",
                "out",
                "--engine",
                "spark",
            ]
        )
    train, test = (pl.read_parquet(f"out/{name}.parquet", columns=["x0"])["x0"] for name in ("train", "test"))
    assert len(train) + len(test) == rows * files
    assert (train.mean(), train.std(ddof=0)) == pytest.approx((0, 1), abs=1e-9)


def on_one_cluster():
    a_cluster_learns_from_all_rows_and_outlives_an_executor()
    a_table_larger_than_the_drivers_memory_is_prepared()


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], __doc__
    warnings.simplefilter("ignore", tw.TabwrightWarning)
    globals()[sys.argv[1]]()
