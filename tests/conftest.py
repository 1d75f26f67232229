import gc
import os
from pathlib import Path

import pytest

# Before torch is imported: the suite runs a process per core, and spinning thread pools would fight over them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# These take longest. They go first, so that no worker is left with one of them when the others have finished.
SLOW = ("test_installation.py", "training", "sweeps", "studies", "test_docs.py", "pipeline", "compatibility")


@pytest.fixture(scope="session")
def shared():
    """The folder of real prices and vendors' exports, which cannot ship with the project."""
    folder = os.environ.get("BENCHMARL_PM_TEST_DATA")
    if not folder:
        pytest.skip("BENCHMARL_PM_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def no_reports():
    """Skip each run's own report, which takes most of the time to write a run."""
    from tests.making import without_reports  # here, since it imports torch

    with without_reports():
        yield


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports torch and most other libraries, which the garbage collector would go through all session."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_unconfigure():
    gc.unfreeze()  # or Triton lists its frozen objects as leaks


def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate(SLOW)}
    items.sort(key=lambda item: ranks.get(item.path.relative_to(Path(__file__).parent).parts[0], len(SLOW)))
