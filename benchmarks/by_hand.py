"""Peers in Polars alone. Nothing else is imported, since their whole process is timed."""

import json
from pathlib import Path

import polars as pl
import polars.selectors as cs

SMOOTHING, FOLDS = 10.0, 5
_NUMBERS, _FEW, _MANY = (cs.matches(rf"^{start}\d+$") for start in ("n", "few", "many"))


def convert(source: str, out: str) -> None:
    pl.read_csv(source).write_parquet(out)


def _scan(table: str) -> pl.LazyFrame:
    return pl.scan_csv(table) if table.endswith(".csv") else pl.scan_parquet(table)


def _outputs(state: dict) -> list[pl.Expr]:
    numbers = [
        (pl.col(name).fill_null(median) - state["means"][name]) / state["spreads"][name]
        for name, median in state["medians"].items()
    ]
    flags = [
        (pl.col(name) == level).cast(pl.Int8).alias(f"{name}_{level}")
        for name, levels in state["levels"].items()
        for level in levels
    ]
    encoded = [
        pl.col(name).replace_strict(means, default=state["prior"], return_dtype=pl.Float64)
        for name, means in state["encodings"].items()
    ]
    return [*numbers, *flags, *encoded, pl.col("y")]


def apply(state: str, table: str, out: str) -> None:
    """The standard recipe of `recipe_jobs.py`, as `prepare` below fitted it."""
    _scan(table).select(_outputs(json.loads(Path(state).read_text()))).sink_parquet(out)


def prepare(table: str, folder: str, held_out: bool = True) -> None:
    """A fifth of the rows are held out, medians are exact, and the target encoding is cross-fitted."""
    drawn = pl.col("row").hash()
    source = pl.read_csv(table).lazy() if table.endswith(".csv") else _scan(table)  # Text is parsed once.
    rows = source.with_row_index("row").with_columns(fold=drawn // 5 % FOLDS)
    train, test = rows.filter(drawn % 5 > 0) if held_out else rows, rows.filter(drawn % 5 == 0)
    state: dict = {"medians": {}, "means": {}, "spreads": {}, "levels": {}, "encodings": {}}
    for name in cs.expand_selector(rows, _NUMBERS):  # One at a time, since a median needs its whole column.
        filled = pl.col(name).fill_null(pl.col(name).median())
        figures = (
            train.select(name).collect().select(a=pl.col(name).median(), b=filled.mean(), c=filled.std(0))
        )
        state["medians"][name], state["means"][name], state["spreads"][name] = figures.row(0)
    few, many = cs.expand_selector(rows, _FEW), cs.expand_selector(rows, _MANY)
    asked = [train.select(pl.col(name).unique()) for name in few]
    asked += [train.group_by(name, "fold").agg(rows=pl.len(), total=pl.col("y").sum()) for name in many]
    answers = dict(zip([*few, *many], pl.collect_all(asked, engine="streaming"), strict=True))
    state["levels"] = {name: sorted(answers[name][name]) for name in few}
    state["prior"] = prior = answers[many[0]]["total"].sum() / answers[many[0]]["rows"].sum()
    sums = pl.col("rows", "total")
    mean = (pl.col("total") + SMOOTHING * prior) / (pl.col("rows") + SMOOTHING)
    for name in many:
        state["encodings"][name] = dict(
            answers[name].group_by(name).agg(sums.sum()).select(name, mean).rows()
        )
        others = answers[name].with_columns(sums.sum().over(name) - sums)
        others = others.select(name, "fold", mean.alias(f"{name} mean")).lazy()
        train = train.join(others, on=[name, "fold"], how="left", maintain_order="left")
    (out := Path(folder)).mkdir()
    (out / "state.json").write_text(json.dumps(state))
    crossed = [pl.col(f"{name} mean").alias(name) for name in many]
    train.select(*_outputs(state | {"encodings": {}}), *crossed).sink_parquet(out / "train.parquet")
    test.select(_outputs(state)).sink_parquet(out / "test.parquet")


def describe(table: str) -> None:
    rows = pl.read_csv(table, try_parse_dates=True)
    rows.describe()
    print(json.dumps({column.name: column.null_count() for column in rows}))


def majority(answers: str, out: str) -> None:
    pl.read_csv(answers).group_by("item").agg(pl.col("label").mode().min()).write_csv(out)


def counts_by_month(events: str, out: str) -> None:
    """For each customer, from the month after their first event."""
    log = pl.read_csv(events, try_parse_dates=True).select("customer", date=pl.col("day").dt.truncate("1mo"))
    firsts = log.group_by("customer").agg(first=pl.col("date").min())
    rows = firsts.join(log.select("date").unique(), how="cross").filter(pl.col("date") > pl.col("first"))
    counts = rows.drop("first").join(log.group_by(pl.all()).len("outcome"), ["customer", "date"], "left")
    counts.fill_null(0).write_csv(out)


def seasonal_naive(history: str, out: str) -> None:
    last_year = pl.read_csv(history, try_parse_dates=True).group_by("shop", maintain_order=True).tail(12)
    last_year.select("shop", pl.col("month").dt.offset_by("1y"), prediction="sales").write_csv(out)
