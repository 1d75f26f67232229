"""One of BenchMARL's own experiments on our tasks, as a finished run."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from benchmarl.algorithms import algorithm_config_registry
from benchmarl.experiment import Experiment

from benchmarl_pm.core.configuration import Settings, compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.task import PortfolioClass, TrainedOn, settings_of
from benchmarl_pm.pipeline.finished import FinishedRun, universe_of
from benchmarl_pm.training import checkpoint
from benchmarl_pm.training.experiment_files import (
    CONFIG,
    Progress,
    Setup,
    find_checkpoint,
    read_own_task,
    read_progress,
    read_setup,
)
from benchmarl_pm.training.model_settings import model_settings, named_settings, plain_values
from benchmarl_pm.training.stages import Stages

# Where an experiment wrote is no part of what it learned.
_HOUSEKEEPING = ("save_folder", "restore_", "loggers", "wandb_", "exclude_buffer")


@dataclass(frozen=True)
class FinishedExperiment(FinishedRun):
    """It holds what a run would read from its folder."""

    data: TrainedOn
    progress: Progress

    @cached_property
    def stages(self) -> Stages:
        universe = universe_of(self.settings)
        assert universe.train and universe.validation, "an experiment cannot be set up without them"
        # BenchMARL evaluates on the validation period, so a checkpoint or a seed may have been chosen by it.
        weights = {universe.validation.last: [self.progress.weights]}
        return Stages(self.data.tickers, self.data.width, weights, universe.train.last)

    @property
    def bars_per_year(self) -> float:
        return self.data.bars_per_year

    @property
    def training(self) -> Settings:
        return {"frames": self.progress.frames, "seconds": self.progress.seconds, "loop": self.progress.loop}

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        if not isinstance(experiment, Experiment):
            raise InputError(
                f"load_policy takes a folder, a Run or an Experiment, not a {type(experiment).__name__}. "
                "Of a Benchmark, run and load each of its get_experiments()"
            )
        if not experiment.total_frames:
            raise InputError("this experiment has trained nothing yet: call its run() first")
        folder = experiment.folder_name
        # The task as it was when the experiment began. Its dates may since have been edited, for the next one.
        task = read_own_task(folder) if (folder / CONFIG).exists() else experiment.task
        configs = experiment.algorithm_config, experiment.model_config, experiment.seed, experiment.config
        weights = {group: checkpoint.on_cpu(loss.state_dict()) for group, loss in experiment.losses.items()}
        progress = Progress(
            weights, experiment.total_frames, experiment.total_time, getattr(experiment, "loop", "stock")
        )
        return cls._of(folder, Setup(task, *configs, experiment.critic_model_config), progress)

    @classmethod
    def saved(cls, path: Path) -> Self:
        file = find_checkpoint(path)
        folder = file.parent.parent
        return cls._of(folder, read_setup(folder), read_progress(file))

    @classmethod
    def _of(cls, folder: Path, setup: Setup, progress: Progress) -> Self:
        if type(setup.task) is not PortfolioClass:
            raise InputError(
                f"this experiment's task is a {type(setup.task).__name__}, whose env a backtest would not play: "
                "use a PortfolioTask, and give your changes to it as task.env"
            )
        data = setup.task.trained_on
        settings = _settings(setup)
        settings["task"]["tickers"] = list(data.tickers)
        return cls(folder, settings, data, progress)


def _settings(setup: Setup) -> Settings:
    """Those of a run of ours with the same task and networks."""
    defaults = compose(["task=sample_pm", "algorithm=ippo"])
    used, unused = ("on_policy", "off_policy") if setup.algorithm.on_policy() else ("off_policy", "on_policy")
    own = {key: value for key, value in vars(setup.config).items() if not key.startswith((unused, *_HOUSEKEEPING))}
    envs = f"{used}_n_envs_per_worker"
    own[envs] = math.gcd(own[envs], own[f"{used}_collected_frames_per_batch"])  # ours must share a batch evenly
    return (
        defaults
        | plain_values(settings_of(setup.task.config))
        | {
            "seed": setup.seed,
            "algorithm": named_settings(setup.algorithm, algorithm_config_registry),
            "model": model_settings(setup.model),
            "critic_model": model_settings(setup.critic_model),
            "experiment": defaults["experiment"] | plain_values(own),
        }
    )
