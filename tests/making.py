"""Small runs and experiments for the tests."""

import copy
import functools
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

from benchmarl_pm import launch
from benchmarl_pm.core.configuration import compose
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.spreadsheet import read_csv

MARKET = (
    "data=synthetic",
    "task.tickers=[A,B,C,D,E]",
    "task.train=[2012-01-01,2014-09-30]",
    "task.validation=[2014-11-01,2014-12-31]",
    "task.test=[2015-01-01,2015-04-30]",
)
SHORT = (
    "task.lookback=5",
    "task.episode_length=10",
    "experiment.max_n_frames=200",
    "experiment.on_policy_collected_frames_per_batch=100",
    "experiment.off_policy_collected_frames_per_batch=100",
    "experiment.off_policy_n_optimizer_steps=3",
)
TINY = MARKET + SHORT


@functools.cache
def _composed(overrides):
    """Composing takes longer than a tiny training does."""
    return compose([*TINY, *overrides])


def experiment(folder, *overrides, callbacks=None):
    from benchmarl_pm.training.config import TrainingConfig
    from benchmarl_pm.training.experiment import PortfolioExperiment

    settings = copy.deepcopy(_composed(overrides))
    config, task = TrainingConfig.from_settings(settings), PortfolioClass.from_settings(settings)
    parts = config.algorithm, config.model, settings["seed"], config.experiment, config.critic_model
    return PortfolioExperiment(task, *parts, callbacks, config.learner, folder)


def without_reports():
    """A context in which runs write their tables and an empty page. Drawing is most of a small run's time."""
    return mock.patch("benchmarl_pm.results.report.report", lambda run: SimpleNamespace(pictures=(), html=str))


def launch_bare(*overrides, **options):
    with without_reports():
        return launch(*overrides, **options)


def command(*words, module="benchmarl_pm.run", **options):
    return subprocess.run([sys.executable, "-m", module, *map(str, words)], capture_output=True, text=True, **options)


def weights(folder, portfolio=None):
    table = read_csv(folder / "weights.csv").set_index(["portfolio", "date"])
    return table if portfolio is None else table.loc[portfolio]
