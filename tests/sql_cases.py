"""What every dialect must get right. `run` takes a frame and a query."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from tabwright import Recipe, steps
from tabwright.core import selectors
from tabwright.core.context import Context
from tabwright.core.expr import col
from tabwright.core.frames import only
from tabwright.core.operations import Compute
from tabwright.core.schema import Schema
from tabwright.engines.local.table import LocalTable
from tabwright.engines.sql.dialects import NoSqlForm
from tabwright.engines.sql.query import as_select
from tabwright.testing import assert_same
from tests.databases import TABLE, as_frame
from tests.expressions import awkward_rows, every_operation
from tests.trials import trials_of

LACKING = {
    "duckdb": {"normalize"},
    "postgres": set(),
    "sqlite": {"normalize", "lower"},
    "spark": {"normalize"},
}


def check_operations(run, dialect):
    rows, operations = awkward_rows(260), every_operation()
    schema, refused = Schema.of(rows), set()

    def query(names):
        return as_select([("Test", Compute(operations))], schema, names, TABLE, dialect)

    for name in operations:
        try:
            query([name])
        except NoSqlForm:
            refused.add(name)
    assert refused == LACKING[dialect]
    names = [name for name in operations if name not in refused]
    expected = only(LocalTable.of(rows).run(Compute(operations), Context("Test", schema)).frame, names)
    found = as_frame(run(rows, query(names)), expected)
    if dialect == "sqlite":  # It does not write every last digit.
        for frame in (found, expected):
            frame.replace_column(names.index("number as text"), frame["number as text"].str.head(12))
    assert_same(found, expected, dialect, 1e-12)


def check_edges(run, dialect):
    """Where a database's own reading of numbers, times or integers differs from Python's."""
    numbers = {"+-1": None, "\t1": None, "1\n": None, " 1.e3 ": 1e3, "1e300": 1e300, "1e-400": 0.0}
    numbers |= {"9" * 20 + "e299": None}
    skipped = datetime(2024, 3, 10, 2, 30)  # New York's clocks jumped over it.
    rows = pl.DataFrame({"text": list(numbers), "moment": skipped, "x": -50.0})
    text, moment, x = map(col, Schema.of(rows))
    lowest = x.math("expm1")
    operations = {"a": text.as_number(), "b": moment.as_number(), "c": lowest / (lowest + lowest)}
    query = as_select([("Test", Compute(operations))], Schema.of(rows), list(operations), TABLE, dialect)
    seconds = skipped.replace(tzinfo=UTC).timestamp()
    assert list(map(tuple, run(rows, query)[1])) == [(number, seconds, 0.5) for number in numbers.values()]


def features_by_sql(run, dialect, fitted, rows, given=None):
    """The query's result, and the local one. The database holds only the columns in `given`."""
    expected = fitted.apply(rows)[0]
    expected = only(expected, [column.name for column in fitted.outputs.features])
    table = rows if given is None else only(rows, given)
    return as_frame(run(table, fitted.to_sql(TABLE, dialect)), expected), expected


def check_step(run, dialect, step):
    """Gives how many of the step's examples have a form."""
    ran = 0
    for example, rows in trials_of(step):
        with suppress(NoSqlForm):
            if example.fitted.outputs.features:
                assert_same(*features_by_sql(run, dialect, example.fitted, rows), repr(example), 1e-9)
                ran += 1
    return ran


def customers(rows, seed):
    random = np.random.default_rng(seed)
    towns = [
        "Zürich",
        "ZÜRICH",
        " zürich\u00a0",
        "St  Ives",
        "st\tives",
        "İzmir",
        "İZMIR",
        "ΟΔΟΣ",
        "οδος",
        None,
    ]
    plans = ["it's", "a\\b", "${java.version}", "'); DROP TABLE t; --", "x\ny", "Pro", "pro", "", "{0}"]
    shops = [f"shop {i}" for i in range(1200)] + plans
    weight, height = random.normal(70, 12, rows), random.integers(150, 200, rows)
    return pl.DataFrame(
        {
            "town": [towns[i] for i in random.integers(len(towns), size=rows)],
            'the "plan"': [plans[i] for i in random.integers(len(plans), size=rows)],
            "shop": [shops[int(i) % len(shops)] for i in random.integers(-40, len(shops), size=rows)],
            "size": random.choice(["small", "medium", "large"], rows),
            "weight": weight,
            "height": pl.Series(height * 10**7, dtype=pl.Int32),
            "*": np.where(random.random(rows) < 0.2, np.nan, random.lognormal(size=rows)),
            "visits": random.poisson(3, rows),
            "member": random.random(rows) < 0.5,
            "seen": [
                datetime(2023, 1, 1) + timedelta(minutes=int(m)) for m in random.integers(9e5, size=rows)
            ],
            "y": weight / height + random.normal(0, 0.01, rows),
        }
    )


def check_automatic_steps(run, dialect):
    recipe = Recipe(
        [
            steps.MergeSpellings(["town"]),
            steps.FlagMissing(["*"]),
            steps.Ordinal(["size"], order=("small", "medium", "large"), unlisted="missing"),
            steps.DateParts(["seen"]),
            steps.OneHot(["town", 'the "plan"']),
            steps.TargetEncode(["shop"]),
            steps.SearchFeatures(["weight", "height", "visits"], count=3),
            steps.Transform(["*"]),
            steps.Transform(["visits", "weight"], method="quantile", quantiles=40),
            steps.Ordinal(["member"], order=(False, True)),
            steps.Impute(selectors.numeric()),
            steps.Scale(selectors.measured()),
        ]
    )
    fitted, new = recipe.fit(customers(2000, 0), "y"), customers(300, 1)
    assert len(fitted.stages[6].state) > 0
    found, expected = features_by_sql(run, dialect, fitted, new, fitted.needed)
    assert "y" not in fitted.needed
    found.columns = [
        name if name in expected else expected.columns[i] for i, name in enumerate(found.columns)
    ]
    assert_same(found, expected, dialect, 1e-9)
