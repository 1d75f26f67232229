"""BenchMARL's experiment, with faster loops, whole checkpoints and the `learner` settings.

This is the only module that calls or overrides private methods of BenchMARL's experiment.
"""

import copy
import dataclasses
import gc
import math
import shutil
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from benchmarl.algorithms import AlgorithmConfig
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import ModelConfig
from benchmarl.utils import seed_everything
from tensordict import TensorDictBase
from torchrl.envs import InitTracker, TransformedEnv

from benchmarl_pm.core import storage
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.training import checkpoint
from benchmarl_pm.training.config import LearnerConfig, TrainingConfig
from benchmarl_pm.training.curve import add_losses, mean_reward, require_finite
from benchmarl_pm.training.direct import DirectLearner
from benchmarl_pm.training.fast.coverage import loss_settings
from benchmarl_pm.training.fast.learner import FastLearner
from benchmarl_pm.training.interrupts import restored_interrupts
from benchmarl_pm.training.loggers import close_logs, join_open_run
from benchmarl_pm.training.long_episodes import fitted_envs
from benchmarl_pm.training.loop import Learner, train
from benchmarl_pm.training.planning import plan_training

Weights = dict[str, dict[str, Any]]  # the state of each group's networks


class PortfolioExperiment(Experiment):
    """Takes `Experiment`'s arguments, and chooses the fastest loop that honours them all.

    With `folder`, logs and checkpoints go there, and a training found there is resumed.
    """

    task: PortfolioClass
    config: ExperimentConfig
    env_func: Callable[[], TransformedEnv]

    def __init__(
        self,
        task: PortfolioClass,
        algorithm_config: AlgorithmConfig,
        model_config: ModelConfig,
        seed: int,
        config: ExperimentConfig,
        critic_model_config: ModelConfig | None = None,
        callbacks: list[Callback] | None = None,
        learner: LearnerConfig | None = None,
        folder: Path | None = None,
    ) -> None:
        self.learner_config, self._folder = learner or LearnerConfig(), folder
        self.curve: list[dict[str, float]] = []  # a row per batch
        self.best: dict[str, Any] | None = None  # under keep_best: the best validation reward, and its weights
        self.evaluation_time = 0.0
        self.objective: Callable[[Weights], float] | None = None  # if set, it is logged at each validation
        super().__init__(task, algorithm_config, model_config, seed, config, critic_model_config, callbacks)
        if folder and (state := checkpoint.latest(folder / "checkpoints")):
            self.load_state_dict(state)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the results should know about this training."""
        damage = checkpoint.damage_notes(self.folder_name / "checkpoints")
        return (*filter(None, [self.plan.fallback_reason, self._envs_note]), *damage)

    # --- Set-up

    def _setup(self) -> None:
        training = TrainingConfig(
            self.algorithm_config, self.model_config, self.critic_model_config, self.config, self.learner_config
        )
        self.plan = plan_training(training, self.task, self.callbacks)
        self.task, self.loop = self.plan.task, self.plan.loop
        self.config, self._envs_note = fitted_envs(training, self.task.game("train"))
        super()._setup()

    def _setup_name(self) -> None:
        if self._folder is None:
            return super()._setup_name()
        # As BenchMARL does, but under a fixed name and with no pickle.
        configs = self.algorithm_config, self.model_config, self.critic_model_config
        names = [config.associated_class().__name__.lower() for config in configs]
        self.algorithm_name, self.model_name, self.critic_model_name = names
        self.environment_name, self.task_name = self.task.env_name(), self.task.name.lower()
        self.name, self.folder_name = "logs", self._folder
        with storage.writing(self._folder):
            return self._folder.mkdir(parents=True, exist_ok=True)

    def _setup_task(self) -> None:
        super()._setup_task()
        if self.critic_model_config.is_rnn and not self.model_config.is_rnn:  # BenchMARL looks at the actor alone
            make = self.env_func
            self.env_func = lambda: make().append_transform(InitTracker())

    def _setup_algorithm(self) -> None:
        super()._setup_algorithm()
        if self.learner_config.normalize_advantage:
            for loss in self.losses.values():
                loss.normalize_advantage, loss.normalize_advantage_exclude_dims = True, (-2,)  # agent by agent
        if self.loop == "fast":
            self.first_loss_settings = loss_settings(self.losses)  # before any callback can change them

    def _setup_collector(self) -> None:
        self.policy = self.algorithm.get_policy_for_collection()  # the stock loop builds its collector when it starts
        self.group_policies = {
            group: self.policy.select_subsequence(out_keys=[(group, "action")])[0] for group in self.group_map
        }

    def _setup_logger(self) -> None:
        config, shared = self.config, join_open_run(self.config.loggers)
        self.config = dataclasses.replace(config, loggers=[x for x in config.loggers if not shared or x != "wandb"])
        super()._setup_logger()
        self.config = config
        self.logger.loggers += shared

    @cached_property
    def learner(self) -> Learner | None:
        if self.loop == "stock":
            return None
        return FastLearner(self) if self.loop == "fast" else DirectLearner(self)

    def iteration_seed(self, ahead: int = 0) -> list[int]:
        return [self.seed, self.n_iters_performed + 1 + ahead]

    # --- BenchMARL's private steps, for our own loops and learners

    def batch_collected(self, batch: TensorDictBase) -> None:
        self._on_batch_collected(batch)

    def clip_gradients(self, optimizer: torch.optim.Optimizer) -> float:
        """Returns their norm before clipping."""
        return self._grad_clip(optimizer)

    def group_trained(self, figures: TensorDictBase, group: str) -> None:
        self._on_train_end(figures, group)

    def validate(self) -> None:
        self._evaluation_loop()

    def save_checkpoint(self) -> None:
        self._save_experiment()

    # --- Training

    @restored_interrupts()
    def run(self) -> None:
        """Train until the configured length, and under `keep_best` end with the weights that validated best."""
        try:
            if not self.n_iters_performed:
                seed_everything(self.seed)
                if self.learner_config.keep_best:
                    self._evaluation_loop()  # learning nothing is a candidate too
            if not self._finished:
                self._collection_loop()
        finally:
            self.close()
        if self.best:
            self.load_weights(self.best["weights"])

    @property
    def _finished(self) -> bool:
        return self.n_iters_performed >= self.config.get_max_n_iters(self.on_policy)

    def _collection_loop(self) -> None:
        if self.learner:
            return train(self, self.learner)
        gc.collect()  # reference cycles can keep an earlier experiment's replay buffers, gigabytes of them, alive
        super()._setup_collector()
        if not self.config.collect_with_grad:
            self.collector.env.set_spec_lock_()  # or TorchRL reads the specs anew at every step
            if self.n_iters_performed:
                self.collector.set_seed(self.seed + self.total_frames)  # not the first batches' episodes again
        return super()._collection_loop()

    def _on_batch_collected(self, batch: TensorDictBase) -> None:
        if (final := self.learner_config.lr_final) is not None:
            done = (self.n_iters_performed + 1) / self.config.get_max_n_iters(self.on_policy)
            for optimizer in self.all_optimizers():
                optimizer.param_groups[0]["lr"] = self.config.lr + (final - self.config.lr) * done
        self.curve.append({"frames": self.total_frames, "train_reward": mean_reward(batch, self.group_map)})
        super()._on_batch_collected(batch)

    def _optimizer_loop(self, group: str) -> TensorDictBase:
        figures = super()._optimizer_loop(group)
        require_finite(figures, group, self.total_frames)  # at once: the next minibatch would fail less clearly
        return figures

    def _on_train_end(self, training_td: TensorDictBase, group: str) -> None:
        require_finite(training_td, group, self.total_frames)
        add_losses(self.curve[-1], training_td, len(self.group_map))
        super()._on_train_end(training_td, group)

    # --- Validation

    def _evaluation_loop(self) -> None:
        started = time.perf_counter()
        if self.learner and self.config.evaluation_deterministic_actions:
            rollouts = [self.learner.evaluation(self.task.game("validation"))] * self.config.evaluation_episodes
            self.logger.log({"timers/evaluation_time": time.perf_counter() - started}, self.n_iters_performed)
            self.logger.log_evaluation(rollouts, self.total_frames, self.n_iters_performed)
            self._on_evaluation_end(rollouts)
        else:
            super()._evaluation_loop()
        if self.curve:
            self.evaluation_time += time.perf_counter() - started

    def _on_evaluation_end(self, rollouts: list[TensorDictBase]) -> None:
        reward = sum(mean_reward(rollout, self.group_map) for rollout in rollouts) / len(rollouts)
        if self.curve:
            self.curve[-1]["validation_reward"] = reward
        if self.learner_config.keep_best and (self.best is None or reward > self.best["reward"]):
            self.best = {"reward": reward, "frames": self.total_frames, "weights": self.weights()}
        if self.objective and math.isfinite(objective := self.objective(self.weights())):
            self.logger.log({"objective": objective}, self.n_iters_performed)
        super()._on_evaluation_end(rollouts)

    def close(self) -> None:
        if collector := self.__dict__.pop("collector", None):
            collector.shutdown()
        close_logs(self.logger)
        for group in self.group_map:
            shutil.rmtree(self.folder_name / f"buffer_{group}", ignore_errors=True)  # of buffer_device=disk

    # --- Checkpoints

    def weights(self) -> Weights:
        return {group: copy.deepcopy(loss.state_dict()) for group, loss in self.losses.items()}

    def load_weights(self, weights: Weights) -> None:
        for group, loss in self.losses.items():
            loss.load_state_dict(copy.deepcopy(weights[group]))  # TensorDict's loading empties what it is given

    def all_optimizers(self) -> list[torch.optim.Optimizer]:
        return [optimizer for group in self.optimizers.values() for optimizer in group.values()]

    _PROGRESS = ("total_time", "evaluation_time", "total_frames", "n_iters_performed", "mean_return", "curve", "best")

    def state_dict(self) -> dict[str, Any]:
        keeps_buffers = not (self.on_policy or self.config.exclude_buffer_from_checkpoint)
        state = {
            "progress": {name: getattr(self, name) for name in self._PROGRESS},
            "weights": self.weights(),
            "optimizers": [optimizer.state_dict() for optimizer in self.all_optimizers()],
            "exploration": dict(self.policy.named_buffers()),
            "buffers": {group: buffer.state_dict() for group, buffer in self.replay_buffers.items() if keeps_buffers},
            "random": torch.get_rng_state(),
            "learner": self.learner.state_dict() if self.learner else None,
            "evaluations": self.logger.json_writer.run_data if self.logger.json_writer else {},
        }
        self._on_state_dict(state)
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.__dict__.update({name: state_dict["progress"][name] for name in self._PROGRESS})
        self.load_weights(state_dict["weights"])
        for optimizer, state in zip(self.all_optimizers(), state_dict["optimizers"], strict=True):
            optimizer.load_state_dict(state)
        for name, buffer in self.policy.named_buffers():
            buffer.copy_(state_dict["exploration"][name])
        for group, state in state_dict["buffers"].items():
            self.replay_buffers[group].load_state_dict(state)
        self.__dict__.pop("learner", None)  # a new one takes over the optimisers' new state
        if self.learner:
            self.learner.load_state_dict(state_dict["learner"])
        if self.logger.json_writer:
            self.logger.json_writer.run_data.update(state_dict["evaluations"])
        torch.set_rng_state(state_dict["random"])
        self._on_load_state_dict(state_dict)

    def _save_experiment(self) -> None:
        if self.learner_config.keep_best and self._finished and "validation_reward" not in self.curve[-1]:
            self._evaluation_loop()
        folder = self.folder_name / "checkpoints"
        checkpoint.add(self.state_dict(), folder, self.total_frames, self.config.keep_checkpoints_num)
