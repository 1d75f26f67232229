"""Whether this machine has the devices, the libraries and the memory that a training needs."""

import importlib
import math
from dataclasses import replace
from itertools import pairwise

import torch
from benchmarl.experiment import ExperimentConfig

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.market.features import VOLATILITY_BARS
from benchmarl_pm.training.agent_models import layers_of
from benchmarl_pm.training.asset_models import AssetGnnConfig
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.direct import DirectConfig
from benchmarl_pm.training.memory_limit import memory_limit

_BYTES_PER_VALUE = 4  # float32
_ARRAYS_A_BAR = 20  # like the holdings, that the gradient needs of one step of the simulator. One of float64 is two
_FAST_ARRAYS = 20  # of one value by frame, agent and asset: holdings, actions, draws, targets and their copies
_REPLAY_ARRAYS = 9  # holdings, actions and next holdings, and twice that again while they are checkpointed
_BATCH_COPIES = 4  # as a batch passes from the collector through the buffer to the update
_WEIGHT_COPIES = 8  # the weight, its gradient and Adam's two moments, and all that again for a checkpoint
_GRAPH_COPIES = 3  # correlations, as computed and as clamped, and edges
_SHARE_FOR_SEEDS = 0.25  # of the memory: the estimate leaves out activations, and other programs need some


def require_devices(config: TrainingConfig) -> None:
    for key in "sampling_device", "train_device", "buffer_device":
        device = getattr(config.experiment, key)
        if key != "buffer_device" or device not in ("auto", "disk"):
            require_device(device, f"experiment.{key}")


def require_device(device: str, key: str) -> None:
    try:
        torch.zeros(1, device=device)
    except (AssertionError, ImportError, RuntimeError) as error:
        reason = str(error).splitlines()[0].partition(". ")[0]  # torch may go on for a page
        raise InputError(
            f"{key}={device} cannot be used here: {reason}. Give {key}=cpu, or --device cpu to `benchmarl-pm resume`"
        ) from None


def with_buffer_device(experiment: ExperimentConfig, loop: str) -> ExperimentConfig:
    """`buffer_device=auto` settled. BenchMARL's buffer holds observations, gigabytes that a GPU may not have."""
    if experiment.buffer_device != "auto":
        return experiment
    return replace(experiment, buffer_device="cpu" if loop == "stock" else experiment.train_device)


def require_sampler(config: TrainingConfig) -> None:
    if config.experiment.off_policy_use_prioritized_replay_buffer and not config.algorithm.on_policy():
        try:
            importlib.import_module("torchrl._torchrl")
        except ImportError:
            raise InputError(
                "experiment.off_policy_use_prioritized_replay_buffer needs TorchRL's C++ extension, which does not "
                f"load under torch {torch.__version__}: set it to false, or install the torch that it was built for"
            ) from None


def memory_needed(config: TrainingConfig, task: PortfolioClass, loop: str) -> int:
    """Bytes, for one seed. It counts the frames held and the networks, which between them dwarf the rest."""
    count = {"compiled": _values_in_compiled, "general": _values_in_general, "stock": _values_in_frames}[loop]
    in_networks = _WEIGHT_COPIES * _network_weights(config, task) + _values_in_graphs(config, task)
    return _BYTES_PER_VALUE * (count(config, task) + in_networks)


def seeds_that_fit(config: TrainingConfig, task: PortfolioClass) -> int:
    """How many the general learner can train as one batch with room to spare, on the machine and on its GPU."""
    present, device = memory_limit(), torch.device(config.experiment.train_device)
    if device.type == "cuda":  # mps shares the machine's memory
        free, _ = torch.cuda.mem_get_info(device)
        present = min(present, free)
    return max(1, int(_SHARE_FOR_SEEDS * present / memory_needed(config, task, "general")))


def require_memory(config: TrainingConfig, task: PortfolioClass, loop: str) -> None:
    needed, present = memory_needed(config, task, loop), memory_limit()
    if needed <= present:
        return
    if config.algorithm.on_policy():
        sizes = "experiment.on_policy_collected_frames_per_batch"
    else:
        sizes = "experiment.off_policy_memory_size, experiment.off_policy_collected_frames_per_batch"
    raise InputError(
        f"this training needs about {needed / 1e9:.1f} GB, but the machine or job has {present / 1e9:.1f} GB. "
        f"Ask for more (under Slurm, with hydra.launcher.mem_gb), or lower {sizes}, task.lookback, task.n_agents or "
        "the model's size, or use model=layers/asset_wise"
    )


def _values_in_general(config: TrainingConfig, task: PortfolioClass) -> int:
    """It stores the market once for each turn. The direct learner also keeps a whole batch's graph."""
    experiment, on_policy, game = config.experiment, config.algorithm.on_policy(), task.game("train")
    frames, observation = experiment.collected_frames_per_batch(on_policy), math.prod(game.observation_shape)
    arrays = _FAST_ARRAYS * frames + (0 if on_policy else _REPLAY_ARRAYS * experiment.off_policy_memory_size)
    graph = _BATCH_COPIES * frames * game.n_agents if isinstance(config.algorithm, DirectConfig) else 0
    if graph:  # through the simulator too, and twice through the window of a volatility target
        windows = 0 if game.simulator.risk is None else 4 * VOLATILITY_BARS // game.n_agents
        arrays += frames * (_ARRAYS_A_BAR * game.longest + windows)
    return arrays * game.n_agents * game.n_assets + (2 * game.turns + graph) * observation


def _values_in_compiled(config: TrainingConfig, task: PortfolioClass) -> int:
    """It stores no observations."""
    game, frames = task.game("train"), config.experiment.on_policy_collected_frames_per_batch
    noise_arrays = config.experiment.on_policy_n_minibatch_iters  # one for each epoch's entropy estimate
    array_size = frames * game.n_agents * game.n_assets
    return (_FAST_ARRAYS + noise_arrays) * array_size


def _values_in_frames(config: TrainingConfig, task: PortfolioClass) -> int:
    """The observations in a batch and in the replay buffer."""
    experiment, on_policy, game = config.experiment, config.algorithm.on_policy(), task.game("train")
    frames = _BATCH_COPIES * experiment.collected_frames_per_batch(on_policy)
    if not on_policy and experiment.buffer_device in ("auto", "cpu"):
        frames += experiment.off_policy_memory_size
    viewers = game.n_agents + (1 if task.with_state else 0)  # a central critic's state is about one more observation
    observations_per_frame = 2 * viewers  # before and after the step
    return frames * observations_per_frame * math.prod(game.observation_shape)


def _network_weights(config: TrainingConfig, task: PortfolioClass) -> int:
    """In the hidden layers of every agent's actor and critic, where they are MLPs."""
    inputs, weights = math.prod(task.game("train").observation_shape), 0
    for group, agents in task.group_map().items():
        for model in config.model, config.critic_model:
            widths = [inputs, *getattr(layers_of(model, group)[0], "num_cells", ())]
            weights += len(agents) * sum(fan_in * fan_out for fan_in, fan_out in pairwise(widths))
    return weights


def _values_in_graphs(config: TrainingConfig, task: PortfolioClass) -> int:
    """A graph network has an entry for every two assets, in every frame of a batch."""
    models = (config.model, config.critic_model) if config.algorithm.has_critic() else (config.model,)
    layers = [layer for model in models for group in task.group_map() for layer in layers_of(model, group)]
    if not any(isinstance(layer, AssetGnnConfig) for layer in layers):
        return 0
    frames = config.experiment.collected_frames_per_batch(config.algorithm.on_policy())
    return _GRAPH_COPIES * frames * task.game("train").n_assets ** 2
