"""BenchMARL's training loop around another learner: the same logs and callbacks, in the same order."""

import time
from typing import Any, Protocol

from benchmarl.experiment import Experiment
from tensordict import TensorDictBase
from tqdm import tqdm

from benchmarl_pm.env.game import Game


class Learner(Protocol):
    """Takes the place of BenchMARL's collector and minibatch loop."""

    def collect(self) -> TensorDictBase: ...

    def update(self, batch: TensorDictBase) -> dict[str, TensorDictBase]:
        """Train on the batch. Returns each group's figures, with an entry for each update."""

    def evaluation(self, game: Game) -> TensorDictBase:
        """One episode with deterministic actions."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


def train(experiment: Experiment, learner: Learner) -> None:
    """`experiment` is a `PortfolioExperiment`, whose module imports this one."""
    config = experiment.config
    first, last = experiment.n_iters_performed, config.get_max_n_iters(on_policy=True)
    with tqdm(range(first, last), "training", last, initial=first, unit="batch", mininterval=1) as progress:
        for step in progress:
            iterate(experiment, learner)
            progress.set_postfix(mean_return=f"{experiment.mean_return:.3g}", refresh=False)
            if _due(experiment, config.checkpoint_interval, step) or (config.checkpoint_at_end and step == last - 1):
                experiment.save_checkpoint()


def iterate(experiment: Experiment, learner: Learner) -> None:
    """Collect one batch, train on it, and evaluate if that is due."""
    logger, step, started = experiment.logger, experiment.n_iters_performed, time.perf_counter()
    batch = learner.collect()
    collected = time.perf_counter()
    experiment.total_frames += batch.numel()
    experiment.mean_return = logger.log_collection(batch, experiment.task, experiment.total_frames, step)
    experiment.batch_collected(batch)
    for group, figures in learner.update(batch).items():
        logger.log_training(group, figures, step)
        experiment.group_trained(figures, group)
    trained = time.perf_counter()
    if experiment.config.evaluation and (step == 0 or _due(experiment, experiment.config.evaluation_interval, step)):
        experiment.validate()
    elapsed = time.perf_counter() - started
    experiment.total_time += elapsed
    accounts = {
        "timers/collection_time": collected - started,
        "timers/training_time": trained - collected,
        "timers/iteration_time": elapsed,
        "timers/total_time": experiment.total_time,
        "counters/current_frames": batch.numel(),
        "counters/total_frames": experiment.total_frames,
        "counters/iter": step,
    }
    logger.log(accounts, step)
    experiment.n_iters_performed += 1
    logger.commit()


def _due(experiment: Experiment, interval: int, step: int) -> bool:
    return interval > 0 and (step + 1) * experiment.config.on_policy_collected_frames_per_batch % interval == 0
