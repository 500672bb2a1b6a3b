"""The pages, in Chromium with no network."""

import shutil

import numpy as np
import polars as pl
import pytest

import tabwright as tw

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
MARKUP = '</script><img src=x onerror="document.title=1">{{7*7}}'


@pytest.fixture(scope="module")
def browser(require):
    program = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Open a page. The test fails if it logs an error or asks for anything."""
    context, trouble = browser.new_context(offline=True, viewport={"width": 390, "height": 800}), []

    def open_page(text):
        (file := tmp_path / "page.html").write_text(text, encoding="utf-8")
        page = context.new_page()
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))
        page.goto(file.as_uri())
        return page

    yield open_page
    context.close()
    assert not trouble


def drawn_titles(page):
    """The titles of the figures that have a visible mark. The page must also fit a phone."""
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    return page.evaluate(
        """[...document.querySelectorAll("figure")].filter(figure =>
            [...figure.querySelectorAll(".series :is(path, circle), .track i, .right")].some(mark => {
                const box = mark.getBoundingClientRect(), outer = figure.getBoundingClientRect();
                return box.width > 0 && box.top >= outer.top && box.bottom <= outer.bottom;
            })).map(figure => figure.querySelector("figcaption b") ?? figure.firstChild.firstChild)
            .map(title => title.textContent)"""
    )


def test_every_chart_of_two_classes_is_drawn(run, show):
    charts, page = run.charts(), show(run.report())
    assert {
        "roc",
        "precision_recall",
        "calibration",
        "confusion",
        "learning_curve",
        "validation_curve",
    } < set(charts)
    assert {"importance", "effect:age", "segments", "pca", "missing", "column:spend", "target"} < set(charts)
    assert {chart.title for chart in charts.values()} <= set(drawn_titles(page))
    stages = ["Purpose", "Data", "Preparation", "Modelling", "Evaluation", "Deployment"]
    assert page.locator("h2").all_inner_texts() == [*stages, "The shape of the numeric columns"]


def test_every_chart_of_a_regression_is_drawn(customers, train, show):
    run = train(customers(600), "height")
    charts = run.charts()
    assert {"residuals", "residual_bands", "effect:sex"} < set(charts)
    assert {chart.title for chart in charts.values()} <= set(drawn_titles(show(run.report())))


def test_the_slider_agrees_with_the_metrics(run, show):
    page, scores = show(run.report()), run.summary.test

    def shown(name):
        return float(page.inner_text(f"#at-{name}").strip("%").replace(",", ""))

    def counts():
        return [int(text.replace(",", "")) for text in page.locator("#decision td b").all_inner_texts()]

    assert shown("threshold") == run.summary.threshold
    for name in ("precision", "recall", "accuracy"):
        assert shown(name) == pytest.approx(100 * scores[name].value, abs=0.051)
    assert shown("cost-per-row") == pytest.approx(scores["cost"].value, rel=0.005)
    (tp, fn), (fp, tn) = run.summary.curves.confusion  # The positive class sorts first.
    assert counts() == [tn, fp, fn, tp]

    mark = page.locator("#ranking circle").first
    before = float(mark.get_attribute("cx"))
    page.fill("#threshold", "0")
    assert counts() == [0, tn + fp, 0, tp + fn]
    assert float(mark.get_attribute("cx")) > before
    page.fill("#cost-fp", "2.5")
    assert shown("cost") == 2.5 * (tn + fp)
    page.fill("#threshold", page.get_attribute("#threshold", "max"))
    assert (counts(), shown("cost")) == ([tn + fp, 0, tp + fn, 0], 3 * (tp + fn))
    page.click("#reset")
    assert counts() == [tn, fp, fn, tp]


def test_markup_stays_text(train, show):
    random = np.random.default_rng(0)
    x, level = random.normal(size=600), random.integers(3, size=600)
    table = pl.DataFrame(
        {
            f"x{MARKUP}": x,
            "^gain$": random.normal(size=600),
            "*": [f"level {k}{MARKUP}" for k in level],
            f"y{MARKUP}": [
                f"class {k}{MARKUP}" for k in np.digitize(x + level + random.normal(size=600), [0, 2])
            ],
        }
    )
    run, recipe = (
        train(table, f"y{MARKUP}", sensitive="*"),
        tw.Recipe([tw.steps.OneHot(["*"]), tw.steps.Scale([f"x{MARKUP}"])]),
    )
    pages = [run.report(), tw.profile(table, f"y{MARKUP}").report()]
    fragments = [
        recipe._repr_html_(),
        recipe.fit(table)._repr_html_(),
        run.charts()["importance"]._repr_html_(),
    ]
    for text in [*fragments, *reversed(pages)]:
        page = show(text)
        assert not page.locator("img").count()
        assert f"x{MARKUP}" in page.inner_text("body")
    assert all(f"{start}{MARKUP}" in page.inner_text("body") for start in ("level 1", "class 2"))
    assert page.title() == f"Predicting y{MARKUP}"
    assert {chart.title for chart in run.charts().values()} <= set(drawn_titles(page))


def test_a_notebook_gets_the_working_page_in_a_frame(run, show):
    frame = show(run._repr_html_()).frame_locator("iframe")
    assert frame.locator("#at-recall").inner_text() == f"{run.summary.test['recall'].value:.1%}"
