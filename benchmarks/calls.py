"""Public calls, and their peers in scikit-learn, for `commands.py`. Each imports only what it needs."""

from typing import Any

import polars as pl

STRENGTHS = [0.01, 1.0, 100.0]


def load(run: str) -> None:
    import tabwright as tw

    print(len(tw.load(run).recipe.outputs.features))


def read(table: str) -> None:
    import tabwright as tw

    print(tw.read(table).shape)


def read_in_polars(table: str) -> None:
    print(pl.read_csv(table, try_parse_dates=True).shape)


def fit_transform(table: str, recipe: str) -> None:
    import tabwright as tw

    prepared = tw.Recipe.read(recipe).fit_transform(pl.read_parquet(table), target="y")[1]
    print(prepared.width - 1, round(prepared["n0"].max(), 6))


def fit_transform_in_scikit_learn(table: str) -> None:
    import pandas as pd
    from recipe_jobs import Standard

    rows = pd.read_parquet(table)
    peer = Standard(0, 30).column_transformer().set_output(transform="pandas")
    prepared = peer.fit_transform(rows, rows["y"])
    print(prepared.shape[1], round(prepared["n0"].max(), 6))


def assess(table: str) -> None:
    import tabwright as tw

    print(tw.assess(table, "left", model="linear").scores["roc_auc"].value)


def search(table: str) -> None:
    import tabwright as tw

    found = tw.search(table, "left", {"model.strength": STRENGTHS}, model="linear", method="grid")
    print(found.test.scores["roc_auc"].value)


def diagnose(table: str) -> None:
    import tabwright as tw

    print(tw.diagnose(table, "left", model="linear").importance[0].column)


def wrong_labels(table: str) -> None:
    import tabwright as tw

    print(*tw.wrong_labels(table, "left", model="linear")["row"].head(50))


def _linear(table: str) -> tuple[Any, pl.DataFrame, pl.Series]:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

    rows = pl.read_csv(table, try_parse_dates=True).cast({pl.Date: pl.Int32, pl.Boolean: pl.Int8})
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (OneHotEncoder(), ["plan"]), (TargetEncoder(), ["city"]), remainder=numbers
    )
    return make_pipeline(columns, LogisticRegression()), rows.drop("id", "left"), rows["left"]


def cross_val_score(table: str) -> None:
    from sklearn.model_selection import cross_val_score

    print(cross_val_score(*_linear(table), scoring="roc_auc").mean())


def grid_search(table: str) -> None:
    from sklearn.model_selection import GridSearchCV

    model, x, y = _linear(table)
    print(GridSearchCV(model, {"logisticregression__C": STRENGTHS}, scoring="roc_auc").fit(x, y).best_score_)


def curve_and_importance(table: str) -> None:
    from sklearn.inspection import permutation_importance
    from sklearn.model_selection import learning_curve

    model, x, y = _linear(table)
    x, y, cut = x.to_pandas(), y.to_numpy(), len(y) * 4 // 5
    learning_curve(model, x, y)
    found = permutation_importance(model.fit(x[:cut], y[:cut]), x[cut:], y[cut:], scoring="neg_log_loss")
    print(x.columns[found.importances_mean.argmax()])


def least_likely_labels(table: str) -> None:
    from sklearn.model_selection import cross_val_predict

    model, x, y = _linear(table)
    likelihood = cross_val_predict(model, x, y, method="predict_proba")[range(len(y)), y]
    print(*likelihood.argsort()[:50] + 1)


def k_means(table: str, out: str) -> None:
    """The number of clusters is chosen by the silhouette."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score
    from sklearn.preprocessing import scale

    x = scale(pl.read_csv(table).to_numpy())
    found = (KMeans(count, random_state=0).fit_predict(x) for count in range(2, 11))
    best = max(found, key=lambda labels: silhouette_score(x, labels, sample_size=2000, random_state=0))
    pl.DataFrame({"cluster": best}).write_csv(out)
