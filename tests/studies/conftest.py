from unittest import mock

import pytest
from matplotlib.figure import Figure


@pytest.fixture(scope="module")
def blank_figures():
    """Figures are built, but their files are empty. test_estimates.py turns each kind into pixels."""
    with mock.patch.object(Figure, "savefig"):
        yield
