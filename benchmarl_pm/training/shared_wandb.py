"""Logging to a W&B run that somebody else opened, and will close."""

import sys
from typing import Any

from torchrl.record.loggers.wandb import WandbLogger


class OpenRunLogger(WandbLogger):
    def _create_experiment(self) -> Any:
        return sys.modules["wandb"].run


def join_open_run(loggers: list[str]) -> list[WandbLogger]:
    """A logger for the process's W&B run, if W&B is among `loggers` and a run is open."""
    is_open = "wandb" in loggers and getattr(sys.modules.get("wandb"), "run", None) is not None
    return [OpenRunLogger("shared")] if is_open else []
