"""BenchMARL's training loop around another learner: the same logs and callbacks, in the same order.

The experiments are `PortfolioExperiment`s, whose module imports this one. They differ only in their seed.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from benchmarl.experiment import Experiment
from tensordict import TensorDictBase
from torchrl.modules import AdditiveGaussianModule
from tqdm import tqdm

from benchmarl_pm.training import edits


class Learner(Protocol):
    """Takes the place of BenchMARL's collector and minibatch loop. Its lists have an entry for each experiment."""

    @property
    def experiments(self) -> Sequence[Experiment]: ...

    def collect(self) -> list[TensorDictBase]: ...

    def update(self, batches: Sequence[TensorDictBase]) -> list[dict[str, TensorDictBase]]:
        """Train on the batches. Returns each group's figures, with an entry for each update."""

    def evaluation(self) -> list[TensorDictBase]:
        """The validation period, played with deterministic actions."""

    def state_dict(self, experiment: Experiment) -> dict[str, Any]: ...

    def load_state_dicts(self, states: Sequence[dict[str, Any]]) -> None: ...


def train(learner: Learner) -> None:
    leader = learner.experiments[0]
    first, last = leader.n_iters_performed, leader.config.get_max_n_iters(leader.on_policy)
    with tqdm(range(first, last), "training", last, initial=first, unit="batch", mininterval=1) as progress:
        for step in progress:
            iterate(learner)
            progress.set_postfix(mean_return=f"{leader.mean_return:.3g}", refresh=False)
            config = leader.config
            if _due(leader, config.checkpoint_interval, step) or (config.checkpoint_at_end and step == last - 1):
                for experiment in learner.experiments:
                    experiment.save_checkpoint()


def iterate(learner: Learner) -> None:
    """Collect one batch, train on it, and evaluate if that is due."""
    experiments, leader = learner.experiments, learner.experiments[0]
    step, started = leader.n_iters_performed, time.perf_counter()
    batches = learner.collect()
    collected = time.perf_counter()
    for experiment, batch in zip(experiments, batches, strict=True):
        experiment.total_frames += batch.numel()
        experiment.mean_return = experiment.logger.log_collection(batch, experiment.task, experiment.total_frames, step)
        experiment.batch_collected(batch)
    edits.require_alike(experiments)
    for experiment, by_group in zip(experiments, learner.update(batches), strict=True):
        for optimizer in experiment.all_optimizers():
            optimizer._opt_called = True  # or a scheduler warns that it steps before its optimiser
        for group, figures in by_group.items():
            experiment.logger.log_training(group, figures, step)
            experiment.group_trained(figures, group)
            if isinstance(noise := experiment.group_policies[group][-1], AdditiveGaussianModule):
                _anneal(noise, batches[0].numel())
        experiment.refuse_ignored_edits()
    trained = time.perf_counter()
    config = leader.config
    validates = config.evaluation and (config.loggers or config.create_json)
    if validates and (step == 0 or _due(leader, config.evaluation_interval, step)):
        validate(learner)
    share = 1 / len(experiments)  # of the time, so that the seeds' times add up
    elapsed = share * (time.perf_counter() - started)
    for experiment in experiments:
        experiment.total_time += elapsed
        accounts = {
            "timers/collection_time": share * (collected - started),
            "timers/training_time": share * (trained - collected),
            "timers/iteration_time": elapsed,
            "timers/total_time": experiment.total_time,
            "counters/current_frames": batches[0].numel(),
            "counters/total_frames": experiment.total_frames,
            "counters/iter": step,
        }
        experiment.logger.log(accounts, step)
        experiment.n_iters_performed += 1
        experiment.logger.commit()


def validate(learner: Learner) -> None:
    experiments, started = learner.experiments, time.perf_counter()
    if not experiments[0].config.evaluation_deterministic_actions:
        for experiment in experiments:
            experiment.validate()
        return
    rollouts = played_validation(learner)
    seconds = (time.perf_counter() - started) / len(experiments)
    for experiment, rollout in zip(experiments, rollouts, strict=True):
        experiment.validated(rollout, seconds)


def played_validation(learner: Learner) -> list[TensorDictBase]:
    with evaluating(learner.experiments):
        return learner.evaluation()


@contextmanager
def evaluating(experiments: Sequence[Experiment]) -> Iterator[None]:
    """Actors act as in a backtest: with no dropout, and with no running statistics that would learn from validation."""
    policies = [experiment.policy for experiment in experiments]
    copies = [getattr(loss, "actor_network", None) for each in experiments for loss in each.losses.values()]
    modes = {module: module.training for actor in policies + copies if actor is not None for module in actor.modules()}
    for module in modes:
        module.training = False
    try:
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def _anneal(noise: AdditiveGaussianModule, frames: int) -> None:
    """As its own `step` does, but not one frame at a time."""
    fall = (noise.sigma_init - noise.sigma_end) * frames / noise.annealing_num_steps
    noise.sigma.copy_((noise.sigma - fall).maximum(noise.sigma_end))


def _due(experiment: Experiment, interval: int, step: int) -> bool:
    return (
        interval > 0 and (step + 1) * experiment.config.collected_frames_per_batch(experiment.on_policy) % interval == 0
    )
