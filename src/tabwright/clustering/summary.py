"""The facts of a clustering, with what each cluster is like. The terminal and the page only render these."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from tabwright.clustering.partition import Members
from tabwright.core.disclosure import LEAST_ROWS
from tabwright.core.findings import Finding
from tabwright.core.result import Result
from tabwright.core.schema import Column, as_spelt
from tabwright.core.stats import Floats
from tabwright.core.target import label_of

CHOSEN = "chosen"
_MOST_ROWS = 50_000
_MOST_TRAITS = 5
_NOTABLE = 0.2
_GRID = 70


class ClusterTrial(Result):
    method: str
    clusters: int
    silhouette: float
    chance: float | None
    """The silhouette of k-means on simulated rows that have no clusters."""
    stability: float
    verdict: str


class ClusterTrait(Result):
    """One way in which a cluster differs from the other rows."""

    column: str
    description: str
    strength: float
    """From 0, like the others, to 1, wholly apart from them."""


class ClusterPortrait(Result):
    cluster: int
    rows: int
    share: float
    traits: tuple[ClusterTrait, ...]


class ClusterPicture(Result):
    """The rows along their two main axes, counted in the cells of a grid, so that no row is kept."""

    axes: tuple[str, str]
    cells: tuple[tuple[int, float, float, int], ...]
    """The cluster, the cell's middle on each axis, and its rows."""


class ClusterSummary(Result):
    source: str
    structure: bool
    """Whether the clusters are real groups, and not an arbitrary split of one."""
    method: str | None
    silhouette: float | None
    stability: float | None
    clusters: tuple[ClusterPortrait, ...]
    trials: tuple[ClusterTrial, ...]
    rows: dict[str, int]
    features: tuple[str, ...]
    excluded: dict[str, str]
    findings: tuple[Finding, ...]
    picture: ClusterPicture
    task: str = "clustering"


def portraits(
    frame: pl.DataFrame, columns: Sequence[Column], members: Members
) -> tuple[ClusterPortrait, ...]:
    sizes, some = np.bincount(members), np.random.default_rng(0).permutation(len(members))[:_MOST_ROWS]
    traits: list[list[ClusterTrait]] = [[] for _ in sizes]
    for column in columns:
        values = frame.get_column(column.name).alias("value").gather(some)
        for cluster, found in enumerate(traits):
            is_in = pl.Series(members[some] == cluster)
            if is_in.any() and not is_in.all():
                found += sorted(_traits(column, values, is_in), key=lambda trait: -trait.strength)[:1]
    strongest = [sorted(each, key=lambda trait: -trait.strength)[:_MOST_TRAITS] for each in traits]
    return tuple(
        ClusterPortrait(n + 1, size, size / len(members), tuple(t for t in each if t.strength >= _NOTABLE))
        for n, (size, each) in enumerate(zip(sizes.tolist(), strongest, strict=True))
    )


def _traits(column: Column, values: pl.Series, is_in: pl.Series) -> Iterator[ClusterTrait]:
    def trait(description: str, strength: float) -> ClusterTrait:
        return ClusterTrait(column.name, description, round(strength, 3))

    def by_share(what: str, holds: pl.Series) -> ClusterTrait:
        inside, outside = (float(holds.filter(rows).to_numpy().mean()) for rows in (is_in, ~is_in))
        return trait(f"{what} in {inside:.0%} of rows, against {outside:.0%} elsewhere", inside - outside)

    if values.has_nulls():
        yield by_share("missing", values.is_null())
    own, others = values.filter(is_in).drop_nulls(), values.filter(~is_in).drop_nulls()
    if own.is_empty() or others.is_empty():
        return
    if column.kind in ("number", "date", "time") and column.measure != "nominal" and values.n_unique() > 3:
        numbers, rest = (np.sort(each.to_physical().cast(pl.Float64).to_numpy()) for each in (own, others))
        points = np.concatenate([numbers, rest])
        lead = np.searchsorted(rest, points, "right") / len(rest)
        lead -= np.searchsorted(numbers, points, "right") / len(numbers)
        above, below = float(lead.max()), float(-lead.min())
        way = "higher" if above > below else "lower"
        if min(above, below) > _NOTABLE:
            way = "in between" if points[lead.argmax()] < points[lead.argmin()] else "at both ends"
        (low, middle, high), usual = _quartiles(own), _quartiles(others)[1]
        description = f"{way}: typically {middle} (middle half {low} to {high}), against {usual} elsewhere"
        yield trait(description, min(above + below, 1.0) * len(own) / int(is_in.sum()))
    elif column.kind == "text":
        words = values.str.to_lowercase().str.extract_all(r"\p{L}{3,}").list.unique()
        for word in _commonest(words.filter(is_in).explode().drop_nulls(), 30):
            yield by_share(f"has {word!r}", words.list.contains(word).fill_null(False))
    elif column.kind != "other":
        for level in _commonest(own, 8):
            yield by_share(f"is {as_spelt(label_of(level), column.words)!r}", values.eq_missing(level))


def _commonest(values: pl.Series, most: int) -> list[Any]:
    counts = values.value_counts().filter(pl.col("count") >= LEAST_ROWS)
    return counts.sort("count", "value", descending=[True, False])["value"].head(most).to_list()


def _quartiles(values: pl.Series) -> list[str]:
    found = values.sort().gather([len(values) * quarter // 4 for quarter in (1, 2, 3)])
    if not values.dtype.is_numeric():
        return [str(each) for each in found]
    return [f"{each:.0f}" if abs(each) >= 1000 else f"{each:.3g}" for each in found]


def picture(x: Floats, names: Sequence[str], members: Members) -> ClusterPicture:
    """Along the first two principal components. A single column is drawn against the cluster."""
    from sklearn.decomposition import PCA

    some = np.random.default_rng(0).permutation(len(x))[:5000]
    x, members = x[some], members[some]
    if x.shape[1] <= 2:
        places = np.column_stack([x, members + 1])[:, :2]
        axes = [*(f"{name}, as prepared" for name in names), "cluster"]
    else:
        components = PCA(2, random_state=0).fit(x)
        places, axes = components.transform(x), []
        for loadings, share in zip(components.components_, components.explained_variance_ratio_, strict=True):
            leading = list(dict.fromkeys(names[column] for column in np.argsort(-np.abs(loadings))))[:2]
            axes.append(f"mostly {' and '.join(leading)} ({share:.0%} of the spread)")
    low, step = places.min(axis=0), np.maximum(np.ptp(places, axis=0), 1e-9) / _GRID
    cells = np.column_stack([members + 1, np.rint((places - low) / step)])
    cells, counts = np.unique(cells, axis=0, return_counts=True)
    middles = (cells[:, 1:] * step + low).round(3)
    columns = (cells[:, 0].astype(int), middles[:, 0], middles[:, 1], counts)
    return ClusterPicture((axes[0], axes[1]), tuple(zip(*(each.tolist() for each in columns), strict=True)))
