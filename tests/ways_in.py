"""The same rows in other zones and spellings, for the tests that send them through every way in."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from tabwright.cli import main

ZONE = "America/New_York"
OTHER_ZONES = ["UTC", "Asia/Tokyo", "Europe/London", "Asia/Kolkata", "America/Los_Angeles"]
_PLANS = {"basic": 0, "Pro Plus": 9, "Zürich": 20}


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([str(each) for each in arguments])
    return ended.value.code


def orders(count, seed):
    """Every column tells on `y`, so that one which is misread changes the prediction."""
    random = np.random.default_rng(seed)
    start = datetime(2024, 1, 1, tzinfo=UTC)
    minutes = random.integers(366 * 24 * 60, size=(2, count)).tolist()
    at, opened = (pl.Series([start + timedelta(minutes=m) for m in each]) for each in minutes)
    rows = pl.DataFrame(
        {
            "order_id": np.arange(count) + 10_000 * seed,
            "at": at.dt.convert_time_zone(ZONE),
            "opened": opened.dt.replace_time_zone(None),
            "plan": random.choice(list(_PLANS), count),
            "paid": random.random(count) < 0.5,
            "amount": random.uniform(500, 3000, count).round(2),
        }
    )
    signal = (
        pl.col("at").dt.hour() * 2.0
        + pl.col("opened").dt.hour()
        + pl.col("plan").replace_strict(_PLANS)
        + pl.col("paid") * 7
        + pl.col("amount") / 100
    )
    return rows.with_columns(y=signal + random.normal(0, 3, count))


def respelt(rows, random):
    """Still typed, as a database or a frame holds them."""
    changes = [str.upper, str.lower, str.title, " {} ".format, lambda word: word.replace(" ", "  ")]
    plans = [changes[random.integers(len(changes))](plan) for plan in rows["plan"]]
    zone = OTHER_ZONES[random.integers(len(OTHER_ZONES))]
    return rows.with_columns(pl.col("at").dt.convert_time_zone(zone), plan=pl.Series(plans))


def as_text(rows, random):
    """As another program would write them, with other names in another order."""

    def one_of(*choices):
        return choices[random.integers(len(choices))]

    marks = one_of({}, str.maketrans(",.", ".,"), str.maketrans(",.", " ,"), str.maketrans("", "", ","))
    yes, no = one_of(("true", "false"), ("Yes", "No"), ("1", "0"))
    text = rows.with_columns(
        pl.col("at").dt.to_string(one_of("%Y-%m-%dT%H:%M:%S%:z", "%d %b %Y %H:%M %z")),
        pl.col("opened").dt.to_string(one_of("%Y-%m-%d %H:%M", "%B %d, %Y %I:%M %p", "%d.%m.%Y %H:%M")),
        paid=pl.when("paid").then(pl.lit(yes)).otherwise(pl.lit(no)),
        amount=pl.Series([f"{amount:,.2f}".translate(marks) for amount in rows["amount"]]),
    )
    return text.select(random.permutation(text.columns).tolist()).rename(one_of(str.upper, str.title, str))
