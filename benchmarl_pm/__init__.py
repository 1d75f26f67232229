"""Multi-agent and hierarchical portfolio management as a BenchMARL plugin."""

from importlib import import_module
from typing import Any

# Resolved on first use: most of these import torch, which takes seconds and which classical runs never need.
_HOMES = {
    "PortfolioTask": "env.task",
    "parallel_env": "env.pettingzoo_env",
    "gym_env": "env.gymnasium_env",
    "backtest": "pipeline.backtesting",
    "factor": "pipeline.factor_command",
    "load_policy": "pipeline.policy",
    "launch": "pipeline.job",
    "evaluate": "pipeline.evaluation",
    "predict": "pipeline.prediction",
    "update": "pipeline.updating",
    "DataError": "core.errors",
    "InputError": "core.errors",
    "RunError": "core.errors",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name == "market":
        return import_module(f"{__name__}.market")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
