"""A simulated shop of four tables, and what the tests of related tables share."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from tabwright.options import DataOptions
from tabwright.preparation.assembly import assemble

START = datetime(2023, 1, 1)


def at(hours):
    return pl.Series([START + timedelta(hours=int(hour)) for hour in hours], dtype=pl.Datetime("us"))


def shop(seed=0, people=60):
    """The rows, and the tables by name. A customer who orders often goes on doing so."""
    random = np.random.default_rng(seed)
    keenness = random.gamma(2, 6, people)
    customers = pl.DataFrame(
        {
            "customer_id": range(1, people + 1),
            "region": random.choice(["north", "south", "west"], people),
            "signed_up": at(random.integers(-3000, 4000, people)),
        }
    )
    buyers = random.permutation(np.repeat(customers["customer_id"], random.poisson(keenness)))
    count, hours = len(buyers), random.integers(0, 365 * 4, len(buyers)) * 6
    is_refunded = pl.Series(random.random(count) < 0.2)
    orders = pl.DataFrame(
        {
            "order_id": range(1, count + 1),
            "customer_id": buyers,
            "placed_at": at(hours),
            "total": random.lognormal(3, 1, count).round(2),
            "channel": random.choice(["web", "phone", "shop"], count),
            "refunded_at": at(hours + random.integers(1, 300, count) * 6).set(~is_refunded, None),
            "repaid": pl.Series(random.uniform(1, 9, count).round(2)).set(~is_refunded, 0.0),
            "outcome": np.where(is_refunded, "refunded", "kept"),
        }
    )
    parents = np.repeat(orders["order_id"], random.integers(1, 4, count))
    lines = pl.DataFrame(
        {
            "order_id": parents,
            "product_id": random.integers(1, 16, len(parents)),
            "quantity": random.integers(1, 6, len(parents)),
        }
    )
    products = pl.DataFrame(
        {
            "product_id": range(1, 16),
            "aisle": ["food", "toys", "tools"] * 5,
            "price": random.uniform(1, 50, 15),
        }
    )
    who, days = np.tile(np.arange(people), 4), np.repeat([150, 200, 250, 300], people)
    rows = pl.DataFrame({"customer_id": who + 1, "date": at(days * 24), "y": random.normal(keenness[who], 2)})
    return rows, {"customers": customers, "orders": orders, "lines": lines, "products": products}


def assembled(rows, tables, time="date", **options):
    return assemble(rows, DataOptions("y", time=time, related=tables, **options))


def features(rows, tables, **options):
    return assembled(rows, tables, **options).fitting.table.frame


def said(result):
    """The messages by their kind."""
    return {finding.kind: finding.message for finding in result.assembly.findings}
