"""Simulated dated tables whose true values are known."""

from datetime import date

import numpy as np
import polars as pl

import tabwright as tw

WEEKDAYS = np.array([1.0, 0.9, 0.9, 1.0, 1.2, 1.5, 0.6])


def shops(count=3, days=120, seed=0, noise=0.03):
    """Daily sales from Monday 2 January 2023. A promotion adds 40%."""
    random = np.random.default_rng(seed)
    dates = pl.date_range(date(2023, 1, 2), date(2040, 1, 1), eager=True).head(days)
    parts = []
    for shop in range(count):
        promotion = random.random(days) < 0.2
        mean = 100.0 * (shop + 1) * np.resize(WEEKDAYS, days) * (1 + 0.4 * promotion)
        sales = (mean * np.exp(random.normal(0, noise, days))).round(2)
        parts.append(
            pl.DataFrame({"shop": f"shop {shop}", "date": dates, "promotion": promotion, "sales": sales})
        )
    return pl.concat(parts)


def split(table, periods, time="date"):
    last = table[time].unique().sort()[-periods - 1]
    return table.filter(pl.col(time) <= last), table.filter(pl.col(time) > last)


def quick(table, target="sales", time="date", horizon=7, **options):
    return tw.train(table, target, time=time, horizon=horizon, **{"candidates": 3, "threads": 1} | options)


def wape(forecast, truth):
    return float((forecast["prediction"] - truth).abs().sum() / truth.abs().sum())


def kinds(run):
    return {finding.kind for finding in run.summary.findings}
