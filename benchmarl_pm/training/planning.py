"""What a recipe implies for its task and its loop, and whether this machine can train it."""

import copy
import importlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from benchmarl.algorithms import IppoConfig, MappoConfig
from benchmarl.experiment import Callback
from benchmarl.models import EnsembleModelConfig

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.direct import DirectConfig
from benchmarl_pm.training.fast.coverage import model_of, unsupported_feature
from benchmarl_pm.training.memory_limit import memory_limit


@dataclass(frozen=True)
class Route:
    task: PortfolioClass
    loop: str  # fast, direct or stock
    fallback_reason: str | None  # why the loop is BenchMARL's, though the fast one was wanted


def route(recipe: TrainingConfig, task: PortfolioClass, callbacks: Sequence[Callback]) -> Route:
    """Refuses, before anything is allocated or written, a training that cannot work."""
    _require_devices(recipe)
    _require_sampler(recipe)
    task = fitted_task(recipe, task)
    loop, fallback_reason = _loop(recipe, task, callbacks)
    needed, present = _memory(recipe, task, loop), memory_limit()
    if needed > present:
        buffer = "on" if recipe.algorithm.on_policy() else "off_policy_memory_size, experiment.off"
        raise InputError(
            f"this training needs about {needed / 1e9:.1f} GB, but the machine or job has {present / 1e9:.1f} GB. "
            "Ask for more (under Slurm, with hydra.launcher.mem_gb), or lower "
            f"experiment.{buffer}_policy_collected_frames_per_batch, task.lookback, task.n_agents or the model's "
            "size, or use model=layers/asset_wise"
        )
    return Route(task, loop, fallback_reason)


def _require_devices(recipe: TrainingConfig) -> None:
    for key in "sampling_device", "train_device", "buffer_device":
        if (device := getattr(recipe.experiment, key)) != "disk":
            try:
                torch.empty(0, device=device)
            except (AssertionError, RuntimeError) as error:
                raise InputError(f"experiment.{key}={device} cannot be used: {str(error).splitlines()[0]}") from None


def _require_sampler(recipe: TrainingConfig) -> None:
    if recipe.experiment.off_policy_use_prioritized_replay_buffer and not recipe.algorithm.on_policy():
        try:
            importlib.import_module("torchrl._torchrl")
        except ImportError:
            raise InputError(
                "experiment.off_policy_use_prioritized_replay_buffer needs TorchRL's C++ extension, which does not "
                f"load under torch {torch.__version__}: set it to false, or install the torch that it was built for"
            ) from None


def fitted_task(recipe: TrainingConfig, given: PortfolioClass) -> PortfolioClass:
    """The task with its agents in one group if they share anything, and with a state if a critic reads it."""
    algorithm = recipe.algorithm
    sharing = recipe.experiment.share_policy_params or getattr(algorithm, "share_param_critic", False)
    central_q = algorithm.has_centralized_critic() and not algorithm.on_policy()  # sees only its group's actions
    together = given.config["n_agents"] > 1 and (given.config["one_group"] or sharing or central_q)
    if together and isinstance(recipe.model, EnsembleModelConfig):
        raise InputError("learner.models needs agents that share no group, parameters or central Q-function")
    task = copy.copy(given)  # it may be of the user's own subclass
    PortfolioClass.__init__(task, given.name, given.config | {"one_group": together}, given.loaded)
    task.with_state = algorithm.has_centralized_critic()
    return task


def _loop(recipe: TrainingConfig, task: PortfolioClass, callbacks: Sequence[Callback]) -> tuple[str, str | None]:
    learner, config = recipe.learner, recipe.experiment
    is_ppo = isinstance(recipe.algorithm, IppoConfig | MappoConfig)
    if learner.normalize_advantage and not is_ppo:
        raise InputError("learner.normalize_advantage applies to PPO alone: this algorithm has no advantages")
    if learner.keep_best and not (config.evaluation and (config.loggers or config.create_json)):
        raise InputError("learner.keep_best needs experiment.evaluation, and a logger or experiment.create_json")
    if isinstance(recipe.algorithm, DirectConfig):
        if learner.loop == "stock" or task.config["env"] is not None:
            raise InputError("algorithm=direct differentiates through our own game: leave learner.loop and task.env")
        if task.game("train").length < 2:
            raise InputError("algorithm=direct needs episodes of two decisions or more: raise task.episode_length")
        return "direct", None
    if learner.loop == "stock" or not is_ppo:
        return "stock", None
    missing = unsupported_feature(recipe, task, callbacks)
    return ("stock", f"The fast learner does not cover {missing}.") if missing else ("fast", None)


def _memory(recipe: TrainingConfig, task: PortfolioClass, loop: str) -> float:
    """Bytes for the frames held and for the networks, which between them dwarf the rest."""
    config, on_policy, game = recipe.experiment, recipe.algorithm.on_policy(), task.game("train")
    inputs, batch = float(np.prod(game.observation_shape)), config.collected_frames_per_batch(on_policy)
    if loop == "fast":
        values = float(batch * game.n_agents * game.n_assets * (20 + config.on_policy_n_minibatch_iters))
    else:
        stored = 0 if on_policy or config.buffer_device != "cpu" else config.off_policy_memory_size
        frame = 2 * inputs * (game.n_agents + task.with_state)  # before and after the step
        values = frame * (4 * batch + stored)  # a batch is copied between the collector and the update
    for group, agents in task.group_map().items():
        for model in recipe.model, recipe.critic_model:
            widths = np.array([inputs, *getattr(model_of(model, group), "num_cells", ())])
            values += 8 * len(agents) * widths[1:] @ widths[:-1]  # with gradients and Adam's moments, and a checkpoint
    return 4 * values
