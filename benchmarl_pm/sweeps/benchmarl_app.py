"""Our tasks and models in BenchMARL's own Hydra app."""

import importlib
import warnings

from benchmarl.run import hydra_experiment
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig

from benchmarl_pm.core.configuration import CONF, register
from benchmarl_pm.env.task import PortfolioTask

importlib.import_module("benchmarl_pm.training.model_settings")  # which registers our models


def offer_tasks(search_path: ConfigSearchPath) -> None:
    """As `task=portfolio/NAME`. Each brings our groups `data` and `diversity`, so that overrides are as in our app."""
    register()
    # Hydra puts --config-dir before the first provider of this name, so neither that nor BenchMARL's files are hidden.
    search_path.append("schema", f"file://{CONF}")
    for name in map(str.lower, PortfolioTask.__members__):
        groups = [
            {"/data": "yahoo"},
            {"/protocol@_global_.protocol": "split"},
            "/diversity/base",
            {"/diversity": "correlation"},
        ]
        node = {
            "defaults": [*groups, "/task/base", f"/task/{name}", "_self_"],
            "task": {"name": name, "data": "${data}", "diversity": "${diversity}"},
            "experiment": {"checkpoint_at_end": True},  # or there would be no policy to backtest
        }
        ConfigStore.instance().store(name, node, group="task/portfolio", package="_global_")


def job(config: DictConfig) -> None:
    """BenchMARL's own. A launcher's worker imports this module to find it, and so has our tasks too."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "TaskConfig python dataclass not found")  # our tasks check their own settings
        hydra_experiment(config)
