"""Rows and expressions on which every compiler has to agree."""

from datetime import date, datetime, time

import numpy as np
import polars as pl

from tabwright.core.expr import col, fold, key_of, literal, where
from tabwright.core.schema import Schema

EDGES = [None, 0.0, -0.0, 1.0, -1.0, 0.1, 2.5, -3.0, 1e-5, 1.5e-7, 1e-20, 1.7e9, 750.0, 1e16]
WORDS = [None, "", " a ", "A b", "it's", 'say "x"', "Éa", "12", " 1.5e2 ", "inf", "1_0", "a\\b", "50%", "ﬁ$1"]


def awkward_rows(rows=196):
    random = np.random.default_rng(0)
    pairs = [(a, b) for a in EDGES for b in EDGES]

    def cycle(values):
        return [values[i] for i in random.integers(len(values), size=rows)]

    return pl.DataFrame(
        {
            "^x$": [a for a, _ in pairs] + random.normal(0, 9, rows - len(pairs)).tolist(),
            "*": [b for _, b in pairs] + random.normal(0, 3, rows - len(pairs)).tolist(),
            "count": pl.Series(cycle([None, 0, 3, 1_500_000_000]), dtype=pl.Int32),
            'w "q"': cycle(WORDS),
            "yes": cycle([None, True, False]),
            "day": cycle([None, date(2024, 2, 29), date(1969, 12, 28), date(2023, 12, 31)]),
            "moment": cycle(
                [None, datetime(2024, 3, 10, 23, 59, 58), datetime(1960, 1, 1, 1, 2, 3, 500_000)]
            ),
            "clock": cycle([None, time(0, 0), time(18, 30, 5)]),
        }
    )


def every_operation():
    schema = Schema.of(awkward_rows())
    x, y, n, w, yes, day, moment, clock = map(col, schema)
    functions = ("abs", "floor", "sqrt", "log", "log1p", "exp", "expm1", "sin", "cos")
    parts = ("year", "month", "day", "weekday", "day_of_year", "hour", "minute", "second")
    return {
        "add": x + y,
        "wide sum": n + n,
        "subtract": 3 - n,
        "multiply": x * 0.1,
        "divide": x / y,
        "divide by constant": x / 3,
        "constant over": literal(1) / x,
        "power": x**y,
        "square": x**2,
        "cube": x**3,
        "root": x**0.5,
        **{name: x.math(name) for name in functions},
        "equal": x.equals(y),
        "less": x < y,
        "at most": x <= 0,
        "and": yes & (x > 0),
        "or": yes | (x > 0),
        "not": ~yes,
        "missing": w.is_missing(),
        "in": w.is_in(["it's", "a\\b", ""]),
        "in one": n.is_in([3]).flag(),
        "in none": w.is_in([]),
        "zero is in": x.is_in([0, 2.5]),
        "fill": x.fill(7),
        "fill text": w.fill("'; DROP TABLE t; --"),
        "fill date": day.fill(date(2020, 1, 1)),
        "where": where(yes, x, None),
        "clip": x.clip(-1, 2),
        "lookup": w.lookup({"12": 1.5, None: -1.0, 'say "x"': 2.0}, default=9),
        "level flag": w.is_in(["it's"]).flag(),
        "unseen level flag": w.is_in(["none such"]).flag(),
        "levels flag": w.is_in(["", "12"]).flag(),
        "where equal": where(x.equals(y), w.lookup({"12": None}, default=2), n),
        "less flag": (x < y).flag(),
        "signed power": (x.math("abs") + 1) ** where(x < 0, 0.5, -2.0) * x.clip(None, 1) + 1,
        "equal flag": x.equals(y).flag(),
        "lookup text": w.lookup({"A b": "it's", "12": None}, default=w, type="text"),
        "lookup number": x.lookup({0: 1.0, 0.1: 2.0}),
        "lookup boolean": yes.lookup({True: 5.0}, default=0),
        "lookup nothing": w.lookup({}, default=1),
        "bucket": x.bucket([-1, 0, 2.5]),
        "no bucket": x.bucket([]),
        "whole": x.bucket([0]).whole(),
        "flags add": yes.flag() + yes.flag(),
        "parse": w.as_number(),
        "whole as text": n.as_text(),
        "number as text": x.as_text(),
        "boolean as text": yes.as_text(),
        "day as text": day.as_text(),
        "moment as text": moment.as_text(),
        "clock as text": clock.as_text(),
        "day seconds": day.as_number(),
        "moment seconds": moment.as_number(),
        "clock seconds": clock.as_number(),
        "from seconds": x.as_date(),
        "earlier": day < moment,
        **{f"moment {part}": moment.part(part) for part in parts},
        "day hour": day.part("hour"),
        "clock minute": clock.part("minute"),
        "lower": w.lower(),
        "replace": w.replace("[ a]+", "$1\\"),
        "normalize": w.normalize("NFKC"),
        "left": w.left(2),
        "contains": w.contains("a"),
        "length": w.length(),
        "key": key_of([schema["count"], schema['w "q"']]),
        "long sum": fold("add", [x * k for k in range(40)]),
        "constant": literal(4),
    }
