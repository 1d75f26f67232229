"""What BenchMARL's own experiment leaves in its folder: its settings in config.pkl, and perhaps checkpoints."""

import pickle
import typing
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePath
from typing import Any

import torch
from benchmarl.algorithms import AlgorithmConfig
from benchmarl.environments import TaskClass
from benchmarl.experiment import ExperimentConfig
from benchmarl.models import ModelConfig
from omegaconf.base import Metadata, Node

from benchmarl_pm.core import integrity
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.task import TrainedOn
from benchmarl_pm.training import checkpoint
from benchmarl_pm.training.experiment import Weights

CONFIG = "config.pkl"

_CONFIGS = TaskClass, AlgorithmConfig, ModelConfig, ExperimentConfig, torch.nn.Module, Node, Metadata, PurePath, date
_PLAIN: tuple[object, ...] = TrainedOn, bool, int, float, str, list, tuple, dict, set, defaultdict
_PLAIN += Any, typing.Dict, typing.List  # noqa: UP006  OmegaConf's lists, which Hydra leaves in a config, name them


@dataclass(frozen=True)
class Setup:
    """The arguments of an `Experiment`, less its callbacks."""

    task: TaskClass
    algorithm: AlgorithmConfig
    model: ModelConfig
    seed: int
    config: ExperimentConfig
    critic_model: ModelConfig


@dataclass(frozen=True)
class Progress:
    weights: Weights
    frames: int
    seconds: float
    loop: str


class _ConfigReader(pickle.Unpickler):
    """A pickle may name any function, to be called. This one may name only the classes that configs are made of."""

    def find_class(self, module: str, name: str) -> Any:
        try:
            found = super().find_class(module, name)
        except (AttributeError, ImportError) as error:
            raise InputError(f"the experiment uses {module}.{name}, which cannot be imported: {error}") from None
        is_plain = any(found is each for each in _PLAIN)
        if not (is_plain or (isinstance(found, type) and issubclass(found, _CONFIGS))):
            raise InputError(
                f"its {CONFIG} names {module}.{name}, which could run code. If you trust it, give load_policy "
                "the result of Experiment.reload_from_file(checkpoint)"
            )
        return found


def read_setup(folder: Path) -> Setup:
    with (folder / CONFIG).open("rb") as file:
        try:
            task, _, *others = (_ConfigReader(file).load() for _ in range(7))  # the second is the task's config again
        except (EOFError, pickle.UnpicklingError) as error:
            raise InputError(f"{folder / CONFIG} is damaged: {error}") from None
    return Setup(task, *others)


def read_own_task(folder: Path) -> TaskClass:
    """For an experiment of this very process, whose file is trusted."""
    with (folder / CONFIG).open("rb") as file:
        return pickle.load(file)


def find_checkpoint(path: Path) -> Path:
    """`path`, or the latest in an experiment's folder, or in the one experiment that `path` holds."""
    if path.suffix == ".pt" and not path.is_dir():
        if not (path.is_file() and (path.resolve().parent.parent / CONFIG).is_file()):
            raise InputError(f"{path} is not a checkpoint in a BenchMARL experiment's folder, which has a {CONFIG}")
        return path.resolve()
    folders = [path] if (path / CONFIG).exists() else sorted(each.parent for each in path.glob(f"*/{CONFIG}"))
    if len(folders) > 1:
        raise InputError(f"{path} holds {len(folders)} experiments: name one, such as {folders[0]}")
    if not (saved := checkpoint.saved(folders[0] / "checkpoints")):
        raise InputError(
            f"{folders[0]} has no checkpoint, since BenchMARL saves none unless asked: train with "
            "checkpoint_at_end set, or give load_policy the Experiment itself"
        )
    return saved[-1]


def read_progress(path: Path) -> Progress:
    with integrity.reading(path):
        state = torch.load(path, map_location="cpu", weights_only=True, mmap=True)  # it may hold replay buffers
        if progress := state.get("progress"):  # a PortfolioExperiment's, whose `best` is set under keep_best
            weights, loop = (progress["best"] or state)["weights"], "fast" if state["learner"] else "stock"
        else:
            progress, loop = state["state"], "stock"
            weights = {key.removeprefix("loss_"): loss for key, loss in state.items() if key.startswith("loss_")}
        return Progress(checkpoint.on_cpu(weights), progress["total_frames"], progress["total_time"], loop)
