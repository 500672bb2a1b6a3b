"""Accuracy on a table several times the Spark driver's memory: all rows, a sample, and a single machine.

LightGBM's workers listen on every interface, so run it in a network namespace that has only loopback:

    unshare --map-root-user --net sh -c 'ip link set lo up && python benchmarks/spark.py'
"""

import argparse
import os
import resource
import socket
import sys
import tempfile
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

import tabwright as tw
from tabwright.models import Boosting, Linear

NUMBERS, FILES, DRIVER_MEGABYTES = 38, 20, 480
TREES = Boosting(learning_rate=0.3, leaves=63, min_leaf=50, row_share=1.0, bins=63)
SEARCH = {"model": [TREES, Linear()], "candidates": 2, "budget": 10, "threads": 2, "independent": True}


def orders(rows, seed):
    """Curves, interactions, 2,000 shops of unlike levels, and noise of deviation 1."""
    random = np.random.default_rng(seed)
    x, shop = random.normal(size=(NUMBERS, rows)), random.integers(2000, size=rows)
    y = x[0] + np.sin(2 * x[1]) + x[2] * x[3] + (x[4] > 0) * x[5] + 0.1 * x[6:16].sum(axis=0)
    y += np.random.default_rng(0).normal(0, 0.7, 2000)[shop] + random.normal(size=rows)
    frame = pl.DataFrame({f"x{i}": values for i, values in enumerate(x)})
    return frame.with_columns(shop="shop " + pl.Series(shop).cast(pl.String), y=y)


def on_one_machine(folder, new):
    """LightGBM itself with the same settings, on all the rows in memory, less 20,000 for early stopping."""
    rows = pl.read_parquet(folder)
    held, rows = rows.head(20_000), rows.slice(20_000)
    fitted, rows = tw.Recipe([tw.steps.TargetEncode(["shop"])]).fit_transform(rows, "y")
    training, held = (
        lightgbm.Dataset(each.drop("y").to_numpy(), each["y"].to_numpy())
        for each in (rows, fitted.transform(held))
    )
    settings = {
        "learning_rate": TREES.learning_rate,
        "num_leaves": TREES.leaves,
        "min_data_in_leaf": TREES.min_leaf,
        "feature_fraction": TREES.column_share,
        "lambda_l2": TREES.l2,
        "max_bin": TREES.bins,
        "num_threads": 1,
        "verbosity": -1,
    }
    stopping = lightgbm.early_stopping(30, verbose=False)
    booster = lightgbm.train(settings, training, 3000, [held], callbacks=[stopping])
    return booster.predict(fitted.transform(new).drop("y").to_numpy()), rows.height


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=5_000_000)
    rows = parser.parse_args().rows
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit(__doc__)
    warnings.simplefilter("ignore", tw.TabwrightWarning)
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "orders")).mkdir()
        for number in range(FILES):
            orders(rows // FILES, number + 1).write_parquet(
                folder / f"{number:02}.parquet", row_group_size=25_000
            )
        megabytes = sum(file.stat().st_size for file in folder.iterdir()) / 2**20
        print(f"{rows:,} rows in {megabytes:,.0f} MB of Parquet. The driver has {DRIVER_MEGABYTES} MB.")
        Path(scratch, "spark-defaults.conf").write_text(
            f"spark.driver.memory {DRIVER_MEGABYTES}m\nspark.driver.maxResultSize 64m\n"
        )
        os.environ |= {"SPARK_CONF_DIR": scratch, "SPARK_LOCAL_DIRS": scratch}

        def progress(activity, share):
            print(f"{share * SEARCH['budget']:5.0f} s  {activity}", file=sys.stderr)

        cluster = {"engine": "spark", "master": "local-cluster[2,1,1024]", "progress": progress}
        runs = {"Spark, all rows": tw.train(folder, "y", **SEARCH, **cluster)}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"The driver's Python process took {peak:,.0f} MB at most.")
        print(*(each.message for each in runs["Spark, all rows"].summary.findings), sep="\n")
        runs["The sample"] = tw.train(folder, "y", **SEARCH, engine="streaming")

        new = orders(200_000, 0x7E57)
        results = {
            name: (run.predict(new)["prediction"].to_numpy(), run.summary.rows["used"])
            for name, run in runs.items()
        }
        results["One machine"] = on_one_machine(folder, new)
    print(f"\n| Model | Rows learned from | RMSE on {new.height:,} new rows | Reported |\n|---|---|---|---|")
    for name, (predicted, used) in results.items():
        error = np.sqrt(np.mean((predicted - new["y"].to_numpy()) ** 2))
        print(
            f"| {name} | {used:,} | {error:.4f} | {runs[name].summary.test['rmse'] if name in runs else ''} |"
        )


if __name__ == "__main__":
    main()
