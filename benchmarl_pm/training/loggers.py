"""BenchMARL's loggers in a process that trains many times, or whose W&B run somebody else opened."""

import sys
from typing import Any

from benchmarl.experiment.logger import Logger
from torchrl.record import CSVLogger, TensorboardLogger
from torchrl.record.loggers.wandb import WandbLogger


class OpenRunLogger(WandbLogger):
    def _create_experiment(self) -> Any:
        return sys.modules["wandb"].run


def join_open_run(loggers: list[str]) -> list[WandbLogger]:
    """A logger for the process's W&B run, if W&B is among `loggers` and a run is open."""
    is_open = "wandb" in loggers and getattr(sys.modules.get("wandb"), "run", None) is not None
    return [OpenRunLogger("shared")] if is_open else []


def close_logs(logs: Logger) -> None:
    """End a W&B run unless it was joined, and close the file that BenchMARL would leave open for each series."""
    if not any(isinstance(logger, OpenRunLogger) for logger in logs.loggers):
        logs.finish()
    for logger in logs.loggers:
        if isinstance(logger, TensorboardLogger):
            logger.experiment.close()
        while isinstance(logger, CSVLogger) and logger.experiment.files:
            logger.experiment.files.popitem()[1].close()
