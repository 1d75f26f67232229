import copy
import functools
from unittest import mock

import pytest
from matplotlib.backend_bases import FigureCanvasBase

from benchmarl_pm.core.configuration import compose, folder_name
from benchmarl_pm.pipeline import job
from benchmarl_pm.studies import cases, study

remembered = functools.cache(compose)


@pytest.fixture(scope="module")
def blank_figures():
    """Figures are built, but their files are empty. test_estimates.py turns each kind into pixels."""
    with mock.patch.object(FigureCanvasBase, "print_figure"):
        yield


@pytest.fixture
def no_launcher(monkeypatch):
    """Runs are carried out one after another and composed once, since composing is most of a small study's time."""

    def composed(overrides, config_dir=None):
        return copy.deepcopy(remembered(tuple(overrides)))

    def run_grid(runs, overrides, out, config_dir):
        folders = [out / folder_name(",".join(run)) for run in runs]
        for run, folder in zip(runs, folders, strict=True):
            job.run(composed(run), folder)
        return folders

    monkeypatch.setattr(cases, "compose", composed)
    monkeypatch.setattr(study, "run_grid", run_grid)
