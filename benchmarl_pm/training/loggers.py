"""BenchMARL's loggers in a process that trains many times or many seeds at once, or whose W&B run is already open."""

import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmarl.experiment.logger import Logger
from torchrl.record import CSVLogger, TensorboardLogger
from torchrl.record.loggers.csv import CSVExperiment
from torchrl.record.loggers.wandb import WandbLogger

_SECONDS_BETWEEN_WRITES = 10


class BufferedSeries(CSVExperiment):
    """Writes the same files as TorchRL, which keeps one open for each of a training's fifty or so series."""

    def __init__(self, log_dir: str) -> None:
        super().__init__(log_dir)
        self.unwritten: dict[str, list[str]] = defaultdict(list)
        self.written_at = time.monotonic()

    def add_scalar(self, name: str, value: float, global_step: int | None = None) -> None:
        step = len(self.scalars[name]) if global_step is None else global_step
        self.scalars[name].append((step, float(value)))
        self.unwritten[name].append(f"{step},{float(value)}\n")
        if time.monotonic() - self.written_at > _SECONDS_BETWEEN_WRITES:
            self.write()

    def write(self) -> None:
        while self.unwritten:
            name, lines = self.unwritten.popitem()
            path = Path(self.log_dir, "scalars", f"{name}.csv")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:
                file.writelines(lines)
        self.written_at = time.monotonic()


def buffer_logs(logs: Logger) -> None:
    """Hold no CSV file open from now on, since a few seeds' files would reach the system's limit."""
    for logger in logs.loggers:
        if isinstance(logger, CSVLogger):
            logger.experiment = BufferedSeries(logger.experiment.log_dir)  # the old one closes its files as it goes


def write_logs(logs: Logger) -> None:
    for logger in logs.loggers:
        if isinstance(logger, CSVLogger) and isinstance(logger.experiment, BufferedSeries):
            logger.experiment.write()


class OpenRunLogger(WandbLogger):
    def _create_experiment(self) -> Any:
        return sys.modules["wandb"].run


def join_open_run(loggers: list[str]) -> list[WandbLogger]:
    """A logger for the process's W&B run, if W&B is among `loggers` and a run is open."""
    is_open = "wandb" in loggers and getattr(sys.modules.get("wandb"), "run", None) is not None
    return [OpenRunLogger("shared")] if is_open else []


def wandb_run(logs: Logger) -> Any:
    """The W&B run that `logs` go to, or None."""
    return next((logger.experiment for logger in logs.loggers if isinstance(logger, WandbLogger)), None)


def close_logs(logs: Logger) -> None:
    """End a W&B run unless it was joined, and close the file that BenchMARL would leave open for each series."""
    write_logs(logs)
    if not any(isinstance(logger, OpenRunLogger) for logger in logs.loggers):
        logs.finish()
    for logger in logs.loggers:
        if isinstance(logger, TensorboardLogger):
            logger.experiment.close()
        while isinstance(logger, CSVLogger) and logger.experiment.files:
            logger.experiment.files.popitem()[1].close()
