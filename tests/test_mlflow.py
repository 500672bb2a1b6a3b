import os
from pathlib import Path

import pandas as pd
import pytest

import tabwright as tw
from tests.simulated import QUICK, churn

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    """With its store in a temporary folder, and its telemetry off."""
    for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
        monkeypatch.delenv(name)
    for name in ("MLFLOW_DISABLE_TELEMETRY", "DO_NOT_TRACK", "MLFLOW_ALLOW_FILE_STORE"):
        monkeypatch.setenv(name, "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "store").as_uri())
    monkeypatch.chdir(tmp_path)
    return pytest.importorskip("mlflow")


@pytest.mark.slow
def test_a_logged_run_loads_as_a_pyfunc_with_no_pickle(mlflow, tmp_path):
    from tabwright.mlflow import log_run, save_model

    run, rows = tw.train(churn(), "churned", **QUICK), churn(30, seed=1).to_pandas()
    logged = log_run(run)
    kept = mlflow.get_run(logged.run_id)
    assert kept.data.metrics["test_roc_auc"] == run.summary.test["roc_auc"].value
    assert kept.data.params["target"] == "churned" and kept.info.status == "FINISHED"
    files = [file for file in Path("store").rglob("*") if file.is_file()]
    assert {"report.html", "model.tabwright"} <= {file.name for file in files}
    assert not [file for file in files if file.read_bytes().startswith(b"\x80") or file.suffix == ".csv"]

    save_model(run, tmp_path / "saved")
    for place in (logged.model_uri, str(tmp_path / "saved")):
        model = mlflow.pyfunc.load_model(place)
        pd.testing.assert_frame_equal(model.predict(rows), run.predict(rows))
    bare = rows.drop(columns="customer_id").assign(tenure=3)
    pd.testing.assert_frame_equal(model.predict(bare, params={"reasons": 2}), run.predict(bare, reasons=2))
    with pytest.raises(tw.TabwrightError, match="predicts a target"):
        log_run(run.recipe)
