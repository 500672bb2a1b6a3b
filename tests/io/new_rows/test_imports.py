"""Predicting from a plain CSV file loads only the readers that it needs."""

import subprocess
import sys
from pathlib import Path

SAVED = Path(__file__).parents[1] / "saved" / "version-1"
PREDICT = "import sys, tabwright as tw; tw.load(sys.argv[1]).predict(sys.argv[2]); print(*sys.modules)"


def test_no_type_inference_and_no_other_format_is_imported():
    command = [sys.executable, "-c", PREDICT, SAVED / "classes.tabwright", SAVED / "rows.csv"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    own = {name.removeprefix("tabwright.io") for name in modules if name.startswith("tabwright.io")}
    assert ".formats.delimited" in own and len(own) <= 45
    assert not own & {".values.inference", ".formats.parquet", ".formats.folders", ".database", ".write"}
