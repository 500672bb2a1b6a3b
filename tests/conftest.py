import os
from pathlib import Path

import numpy as np
import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    """The folder of public tables that is kept beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public tables in ../shared/data are absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def require():
    """Skip for want of a program, except in CI, which installs them all."""

    def check(found, program):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
        return found

    return check


@pytest.fixture(autouse=True)
def same_draws(request):
    """A module's generator starts each test afresh, so that no test depends on which ran before it."""
    if random := getattr(getattr(request, "module", None), "RANDOM", None):
        random.bit_generator.state = np.random.default_rng(1).bit_generator.state
