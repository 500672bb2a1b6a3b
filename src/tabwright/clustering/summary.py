"""The facts of a clustering. The terminal, `summary.json` and the page only render these."""

from tabwright.core.findings import Finding
from tabwright.core.result import Result

CHOSEN = "chosen"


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
