"""The report of a clustering, as one self-contained page."""

from tabwright.clustering.summary import ClusterSummary
from tabwright.core.disclosure import LEAST_ROWS
from tabwright.report.drawing import COLOURS, GREY, Chart, Plot
from tabwright.report.templating import templates

_COLOURS = (*COLOURS[:5], "#c9a400", "#3fb8c4", "#7a5230", "#e586b4", "#2c3a8c", "#1c5c34", COLOURS[5])


def render(summary: ClusterSummary) -> str:
    charts = [_picture(summary), *_silhouettes(summary)]
    page = templates().get_template("clusters.html")
    return page.render(run=summary, charts=charts, colour=_colour, named_from=LEAST_ROWS)


def _colour(cluster: int) -> str:
    return _COLOURS[(cluster - 1) % len(_COLOURS)]


def _picture(summary: ClusterSummary) -> Chart:
    cells, (across, up) = summary.picture.cells, summary.picture.axes
    plot, fullest = Plot("first axis", "second axis"), max(9, *(cell[3] for cell in cells))
    for each in summary.clusters:
        dots = [(x, y, 1.2 + 3.3 * (n / fullest) ** 0.5) for owner, x, y, n in cells if owner == each.cluster]
        plot.dots(dots, _colour(each.cluster), f"cluster {each.cluster}" if summary.method else "")
    note = f"First axis: {across}. Second axis: {up}. Larger dots stand for more rows."
    return Chart("The rows in two dimensions", plot.drawn("The rows, coloured by cluster"), note)


def _silhouettes(summary: ClusterSummary) -> list[Chart]:
    trials = [(t.clusters, t.silhouette, t.chance) for t in summary.trials if t.chance is not None]
    if len(trials) < 2:
        return []
    plot = Plot("clusters", "silhouette").including((trials[0][0], 0))
    plot.line([(count, chance) for count, _, chance in trials], GREY, "simulated rows with no clusters")
    plot.line([(count, found) for count, found, _ in trials], name="these rows", dots=True)
    drawn = plot.drawn("Silhouette by number of clusters", [count for count, _, _ in trials])
    return [Chart("Silhouette score by number of k-means clusters", drawn, "Higher is better.")]
