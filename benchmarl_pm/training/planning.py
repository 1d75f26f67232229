"""What a training's settings imply: how its agents are grouped, and which loop trains them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from benchmarl.algorithms import IppoConfig, MappoConfig
from benchmarl.experiment import Callback
from benchmarl.models import EnsembleModelConfig

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.coverage import beyond_fast_loops, compiled_covers
from benchmarl_pm.training.direct import DirectConfig
from benchmarl_pm.training.model_checks import require_usable_models
from benchmarl_pm.training.resources import require_devices, require_memory, require_sampler, seeds_that_fit

Loop = Literal["compiled", "general", "stock"]

MOST_SEEDS = 64  # at once. Each may hold three files open, and macOS allows a process 256.


@dataclass(frozen=True)
class TrainingPlan:
    task: PortfolioClass
    loop: Loop
    fallback_reason: str | None  # why the loop is BenchMARL's, though the fast one was wanted


def plan_training(config: TrainingConfig, task: PortfolioClass, callbacks: Sequence[Callback]) -> TrainingPlan:
    """Refuses, before anything is allocated or written, a training that cannot work."""
    require_devices(config)
    require_sampler(config)
    task = fitted_task(config, task)
    _require_consistent(config, task)
    plan = _with_fastest_loop(config, task, callbacks)
    require_memory(config, task, plan.loop)
    return plan


def seeds_at_once(config: TrainingConfig, plan: TrainingPlan) -> int:
    """How many seeds to train as one batch."""
    logs_to_service = {"wandb", "mlflow"} & set(config.experiment.loggers)  # which follows one training at a time
    shares_draws = not config.experiment.evaluation_deterministic_actions  # from torch's one generator
    may_differ = config.learner.callbacks  # they may treat the seeds differently
    if plan.loop != "general" or logs_to_service or shares_draws or may_differ:
        return 1
    return min(MOST_SEEDS, seeds_that_fit(config, plan.task))


def fitted_task(config: TrainingConfig, given: PortfolioClass) -> PortfolioClass:
    """The task with its agents in one group if they share anything, and with a state if a critic reads it."""
    algorithm = config.algorithm
    sharing = config.experiment.share_policy_params or getattr(algorithm, "share_param_critic", False)
    together = given.config["n_agents"] > 1 and (given.config["one_group"] or sharing or _has_central_q(config))
    if together and isinstance(config.model, EnsembleModelConfig):
        raise InputError("learner.models needs agents that share no group, parameters or central Q-function")
    task = given.regrouped(together)
    task.with_state = algorithm.has_centralized_critic()
    return task


def _has_central_q(config: TrainingConfig) -> bool:
    """It sees only its own group's actions."""
    return config.algorithm.has_centralized_critic() and not config.algorithm.on_policy()


def _is_ppo(config: TrainingConfig) -> bool:
    return isinstance(config.algorithm, IppoConfig | MappoConfig)


def _require_consistent(config: TrainingConfig, task: PortfolioClass) -> None:
    learner, experiment = config.learner, config.experiment
    if learner.normalize_advantage and not _is_ppo(config):
        raise InputError("learner.normalize_advantage applies to PPO alone: this algorithm has no advantages")
    for key in "delay_value", "delay_qvalue":
        if not getattr(config.algorithm, key, True):
            raise InputError(f"BenchMARL cannot train without a target network: leave algorithm.{key} true")
    for key in "num_qvalue_nets", "alpha_init":
        if (value := getattr(config.algorithm, key, 1)) <= 0:
            raise InputError(f"algorithm.{key}={value}: it must be above 0")
    require_usable_models(config, task)
    shares_critic = config.algorithm.has_centralized_critic() and config.algorithm.share_param_critic
    if shares_critic and task.game("train").is_competitive:
        raise InputError(
            "one central critic for all would teach each agent the team's reward, though their returns depend on each "
            "other: set algorithm.share_param_critic=false, or task.shared_reward=true"
        )
    validates = experiment.evaluation and (experiment.loggers or experiment.create_json)
    if learner.keep_best and not validates:
        raise InputError("learner.keep_best needs experiment.evaluation, and a logger or experiment.create_json")
    if isinstance(config.algorithm, DirectConfig):
        if learner.loop == "stock" or task.config["env"] is not None:
            raise InputError("algorithm=direct differentiates through our own game: leave learner.loop and task.env")
        if task.game("train").length < config.algorithm.burn_in + 2:
            raise InputError(
                "algorithm=direct needs episodes of two decisions or more, after algorithm.burn_in: raise "
                "task.episode_length, or lengthen task.train"
            )


def _with_fastest_loop(config: TrainingConfig, task: PortfolioClass, callbacks: Sequence[Callback]) -> TrainingPlan:
    if config.learner.loop == "stock":
        _require_own_rewards(config, task, "learner.loop=stock")
        return TrainingPlan(task, "stock", None)
    if missing := beyond_fast_loops(config, task, callbacks):
        return stock_plan(config, task, missing)
    is_compiled = config.learner.loop == "auto" and compiled_covers(config, task)
    return TrainingPlan(task, "compiled" if is_compiled else "general", None)


def stock_plan(config: TrainingConfig, task: PortfolioClass, missing: str) -> TrainingPlan:
    """For a training that has something `missing` from the fast loops."""
    if isinstance(config.algorithm, DirectConfig):
        raise InputError(f"algorithm=direct cannot honour {missing}")
    _require_own_rewards(config, task, missing)
    require_memory(config, task, "stock")
    return TrainingPlan(task, "stock", f"The fast learner does not cover {missing}.")


def _require_own_rewards(config: TrainingConfig, task: PortfolioClass, cause: str) -> None:
    if _has_central_q(config) and task.game("train").is_competitive:
        raise InputError(
            f"{cause} takes BenchMARL's loop, where this algorithm's agents pursue the sum of their rewards, though "
            "their returns depend on each other. Use an independent learner or MAPPO, or set task.shared_reward=true"
        )
