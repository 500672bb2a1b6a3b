"""Workers that talk to each other. Each case runs in a network namespace of its own, with only loopback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.databases import BRIEF_JAVA

pytestmark = pytest.mark.slow
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.fixture
def run_isolated(require, tmp_path):
    works = shutil.which("unshare") and not subprocess.run([*ISOLATED, "true"], check=False).returncode
    require(works, "A way to make a network namespace (unshare and ip)")

    def run(case, **variables):
        paths = [str(Path(__file__).parents[3]), *map(os.path.abspath, sys.path)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | variables
        command = [*ISOLATED, sys.executable, "-m", "tests.cluster_cases", case]
        done = subprocess.run(
            command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout[-500:] + done.stderr[-3000:]

    return run


def test_two_workers_boost_as_one_does(run_isolated):
    run_isolated("two_workers_boost_as_one_does")


def test_separate_executors_train_outlive_a_loss_and_prepare_a_large_table(run_isolated, require, tmp_path):
    """The driver has the least heap that Spark allows, and may be sent a tenth of that by any job."""
    pytest.importorskip("pyspark")
    require(shutil.which("java"), "Java")
    settings = {"driver.memory": "480m", "driver.maxResultSize": "48m", "sql.shuffle.partitions": 2}
    (tmp_path / "spark-defaults.conf").write_text("".join(f"spark.{k} {v}\n" for k, v in settings.items()))
    run_isolated("on_one_cluster", SPARK_CONF_DIR=str(tmp_path), **BRIEF_JAVA)
