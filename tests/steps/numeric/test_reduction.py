import numpy as np
import polars as pl
import pytest
from sklearn import datasets, decomposition
from sklearn.preprocessing import scale

from tabwright import Recipe, steps
from tabwright.demo import demo

RANDOM = np.random.default_rng(0)
IRIS = datasets.load_iris().data


def fit_transform(step, rows):
    return Recipe([step]).fit_transform(pl.DataFrame(rows))


def test_iris():
    centred, standardised = (
        fit_transform(steps.PCA(standardize=s), IRIS)[0].learned()[0][1] for s in (False, True)
    )
    np.testing.assert_allclose(100 * centred["share"][:12:4], [92.46, 5.31, 1.71], atol=5e-3)
    np.testing.assert_allclose(centred["loading"][:4], [0.361, -0.085, 0.857, 0.358], atol=5e-4)
    np.testing.assert_allclose(100 * standardised["share"][:12:4], [72.96, 22.85, 3.67], atol=5e-3)


@pytest.mark.parametrize("width", [6, 90])
@pytest.mark.parametrize(("components", "whiten"), [(1, False), (0.9, True), (None, False)])
def test_pca_agrees_with_scikit_learn_despite_an_offset(width, components, whiten):
    rows = RANDOM.normal(size=(200, width)) * np.linspace(1, 9, width) + RANDOM.normal(size=(200, 1))
    expected = decomposition.PCA(components, whiten=whiten, svd_solver="full").fit_transform(scale(rows))
    ours = fit_transform(steps.PCA(components=components, whiten=whiten), rows + 1.7e9)[1]
    np.testing.assert_allclose(ours, expected, atol=2e-4)
    assert ours.columns[-1] == f"pc{expected.shape[1]}"


@pytest.mark.parametrize("offset", [0, 1.7e9, 1e12])
def test_the_empty_component_is_dropped(offset):
    a, b = RANDOM.normal(size=(2, 100)) + offset
    fitted, rows = fit_transform(steps.PCA(components=3, whiten=True), {"a": a, "b": b, "sum": a + b})
    np.testing.assert_allclose(rows.std().row(0), [1, 1], rtol=1e-6)
    assert "only 2 directions" in fitted.findings[0].message


def test_names_lineage_and_gaps():
    rows = {"pc1": ["x", "y", "z"], "a": [1, None, 3], "b": [2, 4, 6]}
    assert demo(steps.PCA(), **rows) == {"pc1": ["x", "y", "z"], "pc1_2": [-1.5811, 0.0, 1.5811]}
    assert fit_transform(steps.PCA(), rows)[0].lineage()["pc1_2"] == ("a", "b")


@pytest.mark.parametrize(("ours", "theirs"), [("rbf", "rbf"), ("polynomial", "poly")])
def test_kernel_pca_agrees_with_scikit_learn_on_new_rows(ours, theirs):
    mean, std, new = IRIS.mean(axis=0), IRIS.std(axis=0), IRIS[::7] + 0.3
    peer = decomposition.KernelPCA(3, kernel=theirs, eigen_solver="dense").fit((IRIS - mean) / std)
    fitted = fit_transform(steps.KernelPCA(components=3, kernel=ours), IRIS)[0]
    np.testing.assert_allclose(
        fitted.transform(pl.DataFrame(new)), peer.transform((new - mean) / std), atol=1e-8
    )


def test_kernel_pca_says_when_it_learns_from_a_sample():
    assert "50 of the 150 rows" in fit_transform(steps.KernelPCA(max_rows=50), IRIS)[0].findings[0].message


@pytest.mark.parametrize("step", [steps.PCA(), steps.KernelPCA(), steps.Normalize()], ids=repr)
def test_a_wide_row_alone_has_the_same_bits_as_in_a_batch(step):
    frame = pl.DataFrame(RANDOM.normal(size=(300, 67)))
    fitted, batch = fit_transform(step, frame)
    for row in (0, 151, 299):
        assert fitted.transform_record(frame.row(row, named=True)) == batch.row(row, named=True)
    assert fitted.transform(frame.clear()).schema == batch.schema


@pytest.mark.parametrize("rows", [50, 100, 300])
def test_kernel_components_that_tie_are_all_found(rows):
    _, result = fit_transform(steps.KernelPCA(gamma=1e9, components=3), {"x": np.arange(rows)})
    # No row is like another, so the centred kernel's eigenvalues are 1 and its components are orthonormal.
    np.testing.assert_allclose(result.to_numpy().T @ result.to_numpy(), np.eye(3), atol=1e-9)
