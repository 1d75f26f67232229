"""BenchMARL's experiment, with faster loops, whole checkpoints and the `learner` settings.

This is the only module that calls or overrides private methods of BenchMARL's experiment.
"""

import dataclasses
import gc
import math
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from benchmarl.algorithms import AlgorithmConfig
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import ModelConfig
from benchmarl.utils import seed_everything
from tensordict import TensorDictBase
from torchrl.envs import InitTracker, TransformedEnv
from torchrl.objectives import PPOLoss

from benchmarl_pm.core import storage
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.training import checkpoint, curve, edits
from benchmarl_pm.training.config import LearnerConfig, TrainingConfig
from benchmarl_pm.training.coverage import is_plain_adam, listens
from benchmarl_pm.training.direct import DirectConfig
from benchmarl_pm.training.interrupts import restored_interrupts
from benchmarl_pm.training.loggers import buffer_logs, close_logs, join_open_run, wandb_run, write_logs
from benchmarl_pm.training.long_episodes import fitted_envs
from benchmarl_pm.training.loop import Learner, evaluating, played_validation, train, validate
from benchmarl_pm.training.planning import plan_training, stock_plan
from benchmarl_pm.training.resources import with_buffer_device
from benchmarl_pm.training.tracked_curve import TrackedCurve

Weights = dict[str, dict[str, Any]]  # the state of each group's networks


class PortfolioExperiment(Experiment):
    """Takes `Experiment`'s arguments, and chooses the fastest loop that honours them all.

    With `folder`, logs and checkpoints go there, and a training found there is resumed.
    """

    task: PortfolioClass
    config: ExperimentConfig
    env_func: Callable[[], TransformedEnv]
    replay_buffers: Mapping[str, Any]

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
        self.curve: list[curve.Row] = []  # a row per batch
        self.label = ""  # what W&B calls this curve, where one run has several
        self._tracked_curve: TrackedCurve | None = None
        self._updates: list[curve.Row] = []  # of each group that has trained on the latest batch
        self.best: dict[str, Any] | None = None  # under keep_best: the best validation reward, and its weights
        self.evaluation_time = 0.0
        self.objective: Callable[[Weights], float] | None = None  # if set, it is logged at each validation
        self._learner: Learner | None = None
        self._learner_state: dict[str, Any] | None = None  # from a checkpoint, until a learner takes it over
        super().__init__(task, algorithm_config, model_config, seed, config, critic_model_config, callbacks)
        if folder and (state := checkpoint.latest(folder / "checkpoints")):
            self.load_state_dict(state)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the results should know about this training."""
        damage = checkpoint.damage_notes(self.folder_name / "checkpoints")
        return (*filter(None, [self.plan.fallback_reason, self._envs_note]), *damage)

    @property
    def loop(self) -> str:
        """Which loop trains it: fast, direct or stock."""
        if self.plan.loop == "stock":
            return "stock"
        return "direct" if isinstance(self.algorithm_config, DirectConfig) else "fast"

    # --- Set-up

    def _setup(self) -> None:
        self._training = training = TrainingConfig(
            self.algorithm_config, self.model_config, self.critic_model_config, self.config, self.learner_config
        )
        self.plan = plan_training(training, self.task, self.callbacks)
        self.task = self.plan.task
        config, self._envs_note = fitted_envs(training, self.task.game("train"))
        self.config = with_buffer_device(config, self.plan.loop)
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

    def _on_setup(self) -> None:
        """What callbacks do here may yet call for a more general loop."""
        if self.loop == "stock" or not self.callbacks:
            return super()._on_setup()
        self._assumed = edits.assumptions(self)
        self.replay_buffers = buffers = edits.WatchedBuffers(self.replay_buffers)
        super()._on_setup()
        if changed := edits.changed(self._assumed, self):
            self.plan = stock_plan(self._training, self.task, f"a callback that changes {changed}")
        elif buffers.used or self.replay_buffers is not buffers:
            self.plan = stock_plan(self._training, self.task, "a callback that uses the replay buffers")
        elif not all(is_plain_adam(each, each.param_groups[0]["params"]) for each in self.all_optimizers()):
            self.plan = dataclasses.replace(self.plan, loop="general")
        return None

    @property
    def learner(self) -> Learner | None:
        """None under BenchMARL's own loop."""
        if self._learner is None and self.loop != "stock":
            self.share_learner([self])
        return self._learner

    @staticmethod
    def share_learner(experiments: Sequence[PortfolioExperiment]) -> Learner:
        """Give them one learner. Each kind is imported only when it is needed, since that takes a while."""
        learner: Learner
        if experiments[0].plan.loop == "compiled":
            from benchmarl_pm.training.compiled.learner import CompiledLearner

            learner = CompiledLearner(*experiments)
        else:
            from benchmarl_pm.training.general.learner import GeneralLearner

            learner = GeneralLearner(experiments)
        if states := [each._learner_state for each in experiments if each._learner_state]:
            learner.load_state_dicts(states)
        for experiment in experiments:
            experiment._learner, experiment._learner_state = learner, None
            experiment.replay_buffers = edits.NoReplayBuffers(has_stock_loop=experiment.loop != "direct")
        return learner

    def iteration_seed(self, ahead: int = 0) -> list[int]:
        return [self.seed, self.n_iters_performed + 1 + ahead]

    # --- BenchMARL's private steps, for our own loops and learners

    def batch_collected(self, batch: TensorDictBase) -> None:
        is_shown = self.loop != "stock" and listens(self.callbacks, "on_batch_collected")
        shown = batch.clone() if is_shown else None
        self._on_batch_collected(batch)
        if shown is not None and (changed := edits.edited(shown, batch, rewards_count=self.loop == "fast")):
            edits.refuse(f"changed {changed}", has_stock_loop=self.loop == "fast")
        self.refuse_ignored_edits()

    def refuse_ignored_edits(self) -> None:
        if self.loop != "stock" and self.callbacks and (changed := edits.changed(self._assumed, self)):
            edits.refuse(f"changed {changed}", has_stock_loop=self.loop == "fast")

    def clip_gradients(self, optimizer: torch.optim.Optimizer) -> float:
        """Returns their norm before clipping."""
        return self._grad_clip(optimizer)

    def group_trained(self, figures: TensorDictBase, group: str) -> None:
        self._on_train_end(figures, group)

    def validate(self) -> None:
        self._evaluation_loop()

    def validated(self, rollout: TensorDictBase, seconds: float) -> None:
        """Report a validation that a learner played in `seconds`."""
        started, rollouts = time.perf_counter(), [rollout] * self.config.evaluation_episodes
        self.logger.log({"timers/evaluation_time": seconds}, self.n_iters_performed)
        self.logger.log_evaluation(rollouts, self.total_frames, self.n_iters_performed)
        self._on_evaluation_end(rollouts)
        self._count_evaluation(seconds + time.perf_counter() - started)

    def save_checkpoint(self) -> None:
        self._save_experiment()

    # --- Training

    def run(self) -> None:
        """Train until the configured length, and under `keep_best` end with the weights that validated best."""
        self.run_together([self])

    @staticmethod
    @restored_interrupts()
    def run_together(experiments: Sequence[PortfolioExperiment]) -> None:
        """`run` each of these, which differ only in their seed: as one batch, where the general learner trains them."""
        teams: dict[object, list[PortfolioExperiment]] = {}
        for each in experiments:
            teams.setdefault(each.n_iters_performed if each.plan.loop == "general" else each, []).append(each)
        with ExitStack() as closing:
            for experiment in experiments:
                closing.callback(experiment.close)
                experiment._track_curve()
                if len(experiments) > 1:
                    buffer_logs(experiment.logger)
            for team in teams.values():
                team[0]._train(team)
        for experiment in experiments:
            if experiment.best:
                experiment.load_weights(experiment.best["weights"])

    def _track_curve(self) -> None:
        if run := wandb_run(self.logger):
            self._tracked_curve = TrackedCurve(run, self.label)
            self._tracked_curve.catch_up(self.curve)

    def _add_to_curve(self, columns: curve.Row) -> None:
        self.curve[-1] |= columns
        if self._tracked_curve:
            self._tracked_curve.send(self.curve[-1])

    def _train(self, team: Sequence[PortfolioExperiment]) -> None:
        if self._finished:
            return
        learner = self.share_learner(team) if len(team) > 1 else self.learner
        if not self.n_iters_performed:
            seed_everything(self.seed)
            if self.learner_config.keep_best:  # learning nothing is a candidate too
                validate(learner) if learner else self._evaluation_loop()
        self._collection_loop()

    @property
    def _finished(self) -> bool:
        return self.n_iters_performed >= self.config.get_max_n_iters(self.on_policy)

    def _collection_loop(self) -> None:
        if self.learner:
            return train(self.learner)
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
        self.curve.append({"frames": self.total_frames})
        self._add_to_curve(curve.of_batch(batch, self.group_map))
        self._updates = []
        super()._on_batch_collected(batch)

    def _optimizer_loop(self, group: str) -> TensorDictBase:
        if self.algorithm.has_rnn and isinstance(loss := self.losses[group], PPOLoss):
            with curve.explained_over_frames(loss) as explained:
                figures = super()._optimizer_loop(group).update(explained)
        else:
            figures = super()._optimizer_loop(group)
        curve.require_finite(figures, group, self.total_frames)  # at once: the next minibatch would fail less clearly
        return figures

    def _on_train_end(self, training_td: TensorDictBase, group: str) -> None:
        curve.require_finite(training_td, group, self.total_frames)
        self._updates.append(curve.of_updates(training_td))
        if len(self._updates) >= len(self.train_group_map):
            self._add_to_curve(curve.mean_row(self._updates))
        super()._on_train_end(training_td, group)

    # --- Validation

    def _evaluation_loop(self) -> None:
        started = time.perf_counter()
        if self.learner and self.config.evaluation_deterministic_actions:
            rollout = played_validation(self.learner)[self.learner.experiments.index(self)]
            return self.validated(rollout, time.perf_counter() - started)
        with evaluating([self]):
            super()._evaluation_loop()
        return self._count_evaluation(time.perf_counter() - started)

    def _count_evaluation(self, seconds: float) -> None:
        if self.curve:  # before the first batch it is no part of the total time either
            self.evaluation_time += seconds

    def _on_evaluation_end(self, rollouts: list[TensorDictBase]) -> None:
        columns = curve.of_validation(rollouts, self.group_map)
        if self.curve:
            self._add_to_curve(columns)
        reward = columns["validation_reward"]
        if any(curve.has_ruin(rollout, self.group_map) for rollout in rollouts):
            reward = -math.inf  # the differential Sharpe ratio can reward a ruin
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
        return {group: checkpoint.on_cpu(loss.state_dict()) for group, loss in self.losses.items()}

    def load_weights(self, weights: Weights) -> None:
        for group, loss in self.losses.items():
            loss.load_state_dict(checkpoint.on_cpu(weights[group]))  # TensorDict's loading empties what it is given

    def all_optimizers(self) -> list[torch.optim.Optimizer]:
        return [optimizer for group in self.optimizers.values() for optimizer in group.values()]

    _PROGRESS = ("total_time", "evaluation_time", "total_frames", "n_iters_performed", "mean_return", "curve", "best")

    def state_dict(self) -> dict[str, Any]:
        keeps_buffers = not (self.learner or self.on_policy or self.config.exclude_buffer_from_checkpoint)
        buffers = self.replay_buffers if keeps_buffers else {}
        state = {
            "progress": {name: getattr(self, name) for name in self._PROGRESS},
            "weights": self.weights(),
            "optimizers": [checkpoint.on_cpu(optimizer.state_dict()) for optimizer in self.all_optimizers()],
            "exploration": checkpoint.on_cpu(dict(self.policy.named_buffers())),
            "target_counters": [getattr(updater, "counter", None) for updater in self.target_updaters.values()],
            "buffers": {group: buffer.state_dict() for group, buffer in buffers.items()},
            "random": torch.get_rng_state(),
            "learner": checkpoint.on_cpu(self.learner.state_dict(self)) if self.learner else None,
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
        for updater, counter in zip(self.target_updaters.values(), state_dict.get("target_counters", ()), strict=False):
            if counter is not None:  # of the steps since a hard update
                updater.counter = counter
        self._learner, self._learner_state = None, state_dict["learner"]  # a new one takes over the optimisers' state
        if state_dict["learner"] is None and self.loop != "stock":
            self.plan = stock_plan(self._training, self.task, "a training that began in BenchMARL's loop")
        for group, state in state_dict["buffers"].items():
            self.replay_buffers[group].load_state_dict(state)
        if self.logger.json_writer:
            self.logger.json_writer.run_data.update(state_dict["evaluations"])
        torch.set_rng_state(state_dict["random"])
        self._on_load_state_dict(state_dict)

    def _save_experiment(self) -> None:
        if self.learner_config.keep_best and self._finished and "validation_reward" not in self.curve[-1]:
            counted = self.evaluation_time
            self._evaluation_loop()
            self.evaluation_time = counted  # after the last batch it is no part of the total time either
        write_logs(self.logger)  # a resumed training logs only what comes after its checkpoint
        folder = self.folder_name / "checkpoints"
        checkpoint.add(self.state_dict(), folder, self.total_frames, self.config.keep_checkpoints_num)
