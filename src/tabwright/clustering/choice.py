"""Trying k-means with each number of clusters, and a density method; and choosing one, or none."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from sklearn.metrics import pairwise_distances

from tabwright.clustering import evidence
from tabwright.clustering.partition import Members, Partition, dense_regions, k_means, tracing
from tabwright.clustering.summary import CHOSEN, ClusterTrial
from tabwright.core.stats import Floats

_MOST_CLUSTERS = 12
_SOUND = "sound"
_SCORED_ROWS = 2000
_DENSITY_ROWS = 1500
_FITTED_ROWS = 100_000
_FEW_VALUES = 10
_STABLE = 0.75
_ABOVE_CHANCE = 0.02
_SAMPLES = 4


def find_clusters(
    x: Floats, sources: Sequence[str], dates: Collection[str], count: int | None, seed: int
) -> tuple[Partition, list[ClusterTrial]]:
    """With `count`, k-means makes that many clusters, real or not.

    `sources` names where each column of `x` came from. Some are `dates`, whose parts form rings and layers
    however random the dates are.
    """
    random = np.random.default_rng(seed)
    x = x[random.permutation(len(x))[:_FITTED_ROWS]]
    validator = _Validator(x[:_SCORED_ROWS], sources, dates, seed)
    counts = [count] if count else range(2, min(_MOST_CLUSTERS, len(validator.x) // 5) + 1)
    tried = [validator.k_means(each) for each in counts]
    sound = [each for each in tried if each[1].verdict == _SOUND]
    best = max(sound, key=lambda each: each[1].silhouette * each[1].stability ** 0.5, default=None)
    if not count and (dense := validator.density()):
        tried.append(dense)
        # The silhouette favours round clusters, so it cannot rank other shapes.
        if dense[1].verdict == _SOUND and not (best and _keeps_apart(best[0], dense[0], validator.x)):
            best = dense
    trials = [replace(each[1], verdict=CHOSEN) if each is best else each[1] for each in tried]
    partition = best[0] if best else tried[0][0] if count else k_means(x, 1, seed, tries=1)
    if len(partition.centres) == partition.count and len(partition.columns) == x.shape[1]:
        partition = k_means(x, partition.count, seed, start=partition.centres)
    return partition.largest_first(x), trials


def _keeps_apart(partition: Partition, regions: Partition, x: Floats) -> bool:
    together = np.zeros((partition.count, regions.count))
    np.add.at(together, (partition.assign(x)[0], regions.assign(x)[0]), 1)
    return bool(together.max(axis=1).sum() >= 0.98 * len(x))


class _Validator:
    def __init__(self, x: Floats, sources: Sequence[str], dates: Collection[str], seed: int) -> None:
        self.x, self.seed, self.random = x, seed, np.random.default_rng(seed)
        values = [np.unique(column) for column in x.T]
        blocks: dict[str, list[int]] = {}
        for column, source in enumerate(sources):
            if len(values[column]) <= _FEW_VALUES or source in dates:
                blocks.setdefault(source, []).append(column)
        self.blocks = [np.array(block) for block in blocks.values()]
        self.measured = evidence.measured_columns(x, self.blocks)
        # Rounding leaves gaps between values, which would pass for gaps between groups.
        grain = np.array([np.median(np.diff(values[column])) for column in self.measured])
        self.smooth = x[:, self.measured] + self.random.uniform(-0.5, 0.5, (len(x), len(grain))) * grain
        self.distances = pairwise_distances(x)
        self.references = [evidence.without_groups(x, self.blocks, self.random) for _ in range(2)]
        self.reference_distances = [pairwise_distances(each) for each in self.references]

    def _sample(self, rows: int) -> Members:
        return self.random.permutation(rows)[: rows * 2 // 3]

    def k_means(self, count: int) -> tuple[Partition, ClusterTrial]:
        x, seed = self.x, self.seed
        partition = k_means(x, count, seed, tries=5)
        members = partition.assign(x)[0]
        again = [k_means(x[self._sample(len(x))], count, seed + n).assign(x)[0] for n in range(_SAMPLES)]
        stability = evidence.agreement(members, again)
        silhouette = evidence.silhouette(self.distances, members)
        chance = max(
            evidence.silhouette(distances, k_means(rows, count, seed).assign(rows)[0])
            for rows, distances in zip(self.references, self.reference_distances, strict=True)
        )
        faults = {
            "a cluster of stray rows": np.bincount(members, minlength=count).min() < max(3, len(x) // 200),
            "no clearer than chance": silhouette < chance + max(_ABOVE_CHANCE, 0.6 / len(x) ** 0.5),
            "unstable": stability < _STABLE,
            "no thinning between clusters": not evidence.has_valleys(x, partition.centres, seed),
        }
        return partition, ClusterTrial("k-means", count, silhouette, chance, stability, _verdict(faults))

    def density(self) -> tuple[Partition, ClusterTrial] | None:
        """On the measured columns alone, since every level of a category is a dense spot."""
        x = self.smooth[:_DENSITY_ROWS]
        if not x.shape[1] or len(x) < 30 or (regions := dense_regions(x)).max() < 1:
            return None
        partition = tracing(x, regions, self.measured, self.seed)
        samples = [self._sample(len(x)) for _ in range(2)]
        stability = float(np.mean([evidence.agreement(regions[s], [dense_regions(x[s])]) for s in samples]))
        faults = {
            "leaves many rows out": (regions < 0).mean() > 0.2,
            "unstable": stability < _STABLE,
            "no gaps between clusters": not evidence.has_gaps(x, regions),
        }
        silhouette = evidence.silhouette(self.distances, partition.assign(self.x)[0])
        return partition, ClusterTrial(
            "density", partition.count, silhouette, None, stability, _verdict(faults)
        )


def _verdict(faults: dict[str, bool]) -> str:
    return next((fault for fault, is_found in faults.items() if is_found), _SOUND)
