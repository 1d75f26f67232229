import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of real prices and vendors' exports, which cannot ship with the project."""
    folder = os.environ.get("BENCHMARL_PM_TEST_DATA")
    if not folder:
        pytest.skip("BENCHMARL_PM_TEST_DATA is not set")
    return Path(folder).resolve()
