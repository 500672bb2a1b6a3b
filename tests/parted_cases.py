"""What an engine that holds rows in parts must get right, be it streaming or Spark."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import polars as pl

from tabwright import Recipe, steps
from tabwright.core import stats
from tabwright.core.expr import col, literal
from tabwright.core.schema import Schema
from tabwright.engines.local.table import LocalTable
from tabwright.engines.partitioned.table import PartitionedTable
from tabwright.recipe.new_rows import take_in
from tabwright.testing import assert_same


def _as_part(frame):
    return frame, ()


def in_parts(engine, frame, count=3):
    size = -(-frame.height // count) or 1
    return engine.gather([partial(_as_part, frame.slice(i, size)) for i in range(0, frame.height or 1, size)])


def whole(parts):
    return parts.collect(lambda frame, _: frame)


def in_any_order(frame):
    rows = frame.rows()
    return frame[sorted(range(len(rows)), key=lambda row: [(v is None, v) for v in rows[row]])]


def sales(rows, seed=0):
    random = np.random.default_rng(seed)
    amount = random.lognormal(size=rows)
    return pl.DataFrame(
        {
            "^amount$": pl.Series(np.where(random.random(rows) < 0.1, np.nan, amount - 1), nan_to_null=True),
            "*": 1.7e9 + random.normal(size=rows),
            "items": random.integers(-2, 3, rows),
            "shop": [f"shop {i}" if i else None for i in random.integers(40, size=rows)],
            "Shop": random.choice(["a", "b", ""], rows),
            "paid": random.random(rows) < 0.3,
            "day": [datetime(2024, 1, 1) + timedelta(hours=int(h)) for h in random.integers(5000, size=rows)],
            "y": np.where(amount * random.lognormal(size=rows) > 1.5, "yes", "no"),
        }
    )


def _assert_close(found, expected, request):
    if isinstance(expected, pl.DataFrame):
        assert found.equals(expected), request
    elif isinstance(expected, dict):
        assert list(found) == list(expected), request
        _assert_close(list(found.values()), list(expected.values()), request)
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            _assert_close(*pair, request)
    elif isinstance(expected, float | np.ndarray):
        exact = request.name in ("minimum", "maximum", "counts", "mode") or (
            request.name == "quantiles" and request.key is None
        )
        np.testing.assert_allclose(
            found, expected, rtol=0 if exact else 1e-7, atol=0 if exact else 1e-7, err_msg=str(request)
        )
    else:
        assert found == expected, request


def check_statistics(engine, rows):
    frame = sales(rows)
    schema = Schema.of(frame)
    amount, narrow, items, shop, _, paid, day, _ = map(col, schema)
    nothing, constant = amount / 0, literal(0.1) + items * 0
    of_numbers = (stats.mean, stats.std, stats.median, partial(stats.quantiles, shares=np.linspace(0, 1, 23)))
    of_any = (stats.count, stats.minimum, stats.maximum, stats.mode)
    requests = [ask(x) for ask in of_numbers + of_any for x in (amount, narrow, items, nothing, constant)]
    requests += [ask(amount).by(key) for ask in of_numbers + of_any for key in (shop, paid, items)]
    requests += [ask(x) for ask in (*of_any, stats.counts, stats.appearance) for x in (shop, paid, day)]
    requests += [
        stats.rows(),
        stats.counts(amount, 50),
        stats.counts(items * 0.0, 50),
        stats.mode(shop).by(paid),
    ]
    requests += [
        stats.totals(shop, [amount, paid.flag()]),
        stats.totals(nothing, [items]),
        stats.totals(items, []),
    ]
    requests += [stats.covariance([amount, narrow, items]), stats.sample([shop, amount], 70)]
    within = [stats.rows(), stats.median(amount), stats.totals(shop, [items]), stats.sample([items], 30)]
    requests += [replace(request, folds=(0, 3)) for request in within]
    tables = (PartitionedTable(in_parts(engine, frame)), LocalTable(frame))
    found, expected = (table.with_folds(5, schema, 7).answer(requests) for table in tables)
    for each in zip(found, expected, requests, strict=True):
        _assert_close(*each)


def standard_recipe():
    numbers = ["^amount$", "items"]
    return Recipe(
        [steps.Impute(numbers), steps.Scale(numbers), steps.OneHot(["Shop"]), steps.TargetEncode(["shop"])]
    )


def check_fitting(engine, example):
    """Fitted in parts, a step learns the same, and gives the same training rows in some order."""
    fitted, parts = example.recipe.fit_transform(in_parts(engine, example.rows), example.target)
    assert_same(fitted.apply(example.rows)[0], example.transform(example.rows), f"{example!r} learns", 1e-6)
    prepared = whole(parts)
    if example.step.rebalances:  # Each part draws its own rows.
        assert prepared.columns == example.prepared.columns
        assert abs(prepared.height - example.prepared.height) <= 6
    elif keeps_order(example.fitted):
        assert_same(prepared, example.prepared, f"{example!r} prepares", 1e-6)
    else:
        assert_same(in_any_order(prepared), in_any_order(example.prepared), f"{example!r} prepares", 1e-6)


def keeps_order(fitted):
    return all(getattr(op, "keeps_rows", True) for _, op in fitted.plan())


def check_new_rows(engine, example, rows):
    found, expected = (
        whole(take_in(example.fitted, in_parts(engine, rows)).prepared()),
        example.transform(rows),
    )
    if not keeps_order(example.fitted):
        found, expected = in_any_order(found), in_any_order(expected)
    assert_same(found, expected, repr(example), 1e-12)
