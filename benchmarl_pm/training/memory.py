"""Refusing, before anything is allocated, a training that cannot fit in memory."""

import numpy as np
import psutil
from benchmarl.experiment import Experiment

from benchmarl_pm.errors import InputError
from benchmarl_pm.training.fast.coverage import model_of


def require_memory(experiment: Experiment, loop: str) -> None:
    needed, present = estimate(experiment, loop), psutil.virtual_memory().total
    if needed > present:
        kind = "on" if experiment.on_policy else "off"
        buffer = "" if experiment.on_policy else "experiment.off_policy_memory_size, "
        raise InputError(
            f"this training needs about {needed / 1e9:.0f} GB, but the machine has {present / 1e9:.0f} GB. Lower "
            f"{buffer}experiment.{kind}_policy_collected_frames_per_batch, task.lookback, task.n_agents or the "
            "model's size, or use model=layers/asset_wise"
        )


def estimate(experiment: Experiment, loop: str) -> float:
    """Bytes for the frames held and for the networks, which between them dwarf the rest."""
    config, on_policy, game = experiment.config, experiment.on_policy, experiment.task.game("train")
    inputs = int(np.prod(game.observation_shape))
    batch = config.collected_frames_per_batch(on_policy)
    if loop == "fast":
        values = batch * game.n_agents * game.n_assets * (20 + config.on_policy_n_minibatch_iters)
    else:
        stored = 0 if on_policy or config.buffer_device != "cpu" else config.off_policy_memory_size
        frame = 2 * inputs * (game.n_agents + experiment.task.with_state)  # before and after the step
        values = frame * (4 * batch + stored)  # a batch is copied between the collector and the update
    for group, agents in experiment.task.group_map().items():
        for model in experiment.model_config, experiment.critic_model_config:
            widths = np.array([inputs, *getattr(model_of(model, group), "num_cells", ())], float)
            values += 5 * len(agents) * widths[1:] @ widths[:-1]  # weights, gradients, two moments, a checkpoint
    return 4 * float(values)
