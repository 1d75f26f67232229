import os
from pathlib import Path

import pytest

# Before torch is imported: the suite runs a process per core, and spinning thread pools would fight over them.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    """The folder of real prices and vendors' exports, which cannot ship with the project."""
    folder = os.environ.get("BENCHMARL_PM_TEST_DATA")
    if not folder:
        pytest.skip("BENCHMARL_PM_TEST_DATA is not set")
    return Path(folder).resolve()
