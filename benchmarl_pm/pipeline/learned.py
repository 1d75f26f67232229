"""A learner as a strategy: trained under the protocol."""

import gc
import logging
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import islice, product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from benchmarl_pm.core import storage
from benchmarl_pm.core.schema import lookup
from benchmarl_pm.env.features import raw_feature
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.market import Period
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.pipeline.tracking import is_tracked, training_name
from benchmarl_pm.pipeline.trading import objective_of, record_of
from benchmarl_pm.pipeline.windows import next_window
from benchmarl_pm.portfolio import Findings, Record, backtest
from benchmarl_pm.portfolio.combiners import LEARNED
from benchmarl_pm.portfolio.protocol import Window
from benchmarl_pm.portfolio.team import COMBINED
from benchmarl_pm.training import checkpoint
from benchmarl_pm.training.actors import ActorFactory
from benchmarl_pm.training.capital_allocator import CapitalAllocator
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.experiment import PortfolioExperiment, Weights
from benchmarl_pm.training.planning import TrainingPlan, plan_training, seeds_at_once
from benchmarl_pm.training.resources import require_device
from benchmarl_pm.training.stages import Stages
from benchmarl_pm.training.team import Team
from benchmarl_pm.training.wrapped_env import WrappedEnv

log = logging.getLogger(__name__)

TRAINING = "training"
WINDOW_METRICS = ("total_return", "sharpe", "volatility", "max_drawdown", "weight_change")


Objective = Callable[[Weights], float]


@dataclass(frozen=True, eq=False)
class Training:
    """A seed in a window."""

    seed: int
    start: Weights | None  # None: new networks
    folder: Path


@dataclass(frozen=True, eq=False)
class Trial:
    """What came of a training."""

    seed: int
    weights: Weights
    objective: float
    curve: pd.DataFrame
    facts: dict[str, Any]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, experiment: PortfolioExperiment, objective: Objective) -> Self:
        weights, seconds = experiment.weights(), experiment.total_time - experiment.evaluation_time
        facts = {"frames": experiment.total_frames, "seconds": seconds, "loop": experiment.loop}
        if experiment.best:
            facts["kept_frames"] = experiment.best["frames"]
        return cls(
            experiment.seed, weights, objective(weights), pd.DataFrame(experiment.curve), facts, experiment.notes
        )


def training_of(plan: Plan) -> tuple[TrainingConfig, TrainingPlan]:
    """How the run learns, and in which loop. Refuses what can be known to fail."""
    require_device(plan.options.device, "device")
    config = TrainingConfig.from_settings(plan.settings)
    loggers = list(dict.fromkeys(config.experiment.loggers + ["wandb"] * is_tracked(plan)))
    config = replace(config, experiment=replace(config.experiment, loggers=loggers))
    task = PortfolioClass.from_settings(plan.settings, plan.loaded)
    return config, plan_training(config, task, _new_callbacks(config))


def _new_callbacks(config: TrainingConfig) -> list[Any]:
    return [lookup(name, {}, "learner.callbacks")() for name in config.learner.callbacks]


class Learner(Team):
    """A team that has no actors until it is trained."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.loaded, {})
        if plan.options.threads:
            torch.set_num_threads(plan.options.threads)
        self.config, training = training_of(plan)
        self.plan, self.windows = plan, plan.protocol.plan(plan.task.universe)
        self.factory = ActorFactory(self.config, training.task, plan.loaded.bars("validation"))
        if self.rules.env:
            WrappedEnv.try_out(plan.loaded, plan.loaded.bars("validation"))
        self.notes = _unfilled_notes(plan, self.windows[0])
        for note in self.notes:
            log.warning(f"Note: {note}")

    def train(self, folder: Path) -> Findings:
        """Every seed in every window, resuming any found in `folder`."""
        plan, protocol, universe = self.plan, self.plan.protocol, self.plan.task.universe
        windows = self.windows
        # Where `take_over` made room for it, the window that starts just after the test is trained too.
        has_next = self._place(folder, len(windows), plan.options.seed).exists()
        trained = [*windows, next_window(plan)] if has_next else windows
        every_ranked = self.trials({folder: plan.options.seed}, trained)[folder]
        ranked = every_ranked[: len(windows)]

        # Stages whose validation falls before the run's own are only steps on the way.
        kept = {
            _last(window.validation): [trial.weights for trial in trials[: protocol.keep]]
            for window, trials in zip(trained, every_ranked, strict=True)
            if _last(window.validation) >= _last(universe.validation)
        }
        self.stages = {last: [self.factory.actors(each) for each in weights] for last, weights in kept.items()}
        learns_shares = [
            window for window in trained if self.rules.combine == LEARNED and _last(window.validation) in kept
        ]
        allocators = {_last(window.validation): self._allocator(window) for window in learns_shares}
        self.allocators, width = allocators, self.factory.observation_shape[-1]
        stages = Stages(plan.market.tickers, width, kept, _last(universe.train), allocators=allocators)
        stages.with_actors(self.stages).save(folder)

        every = [trial for trials in ranked for trial in trials]
        totals = {key: sum(trial.facts[key] for trial in every) for key in ("frames", "seconds")}
        notes = tuple(dict.fromkeys(note for trial in every for note in trial.notes)) + self.notes
        findings = Findings({"training": ranked[-1][0].facts | totals}, {"learning_curve": every[0].curve}, notes)
        return findings | self._windows(windows, ranked, len(kept) == len(trained)) if self._has_several else findings

    def take_over(self, earlier: Path, folder: Path, seen_by: date, due: int) -> None:
        """Copy into `folder` the trainings of the same run with a shorter test, which `train` then finds finished.

        Only the windows that saw nothing after `seen_by` are taken. `due` may count one more than the test has.
        """
        seeds = range(self.plan.options.seed, self.plan.options.seed + self.plan.protocol.seeds)
        windows = [*self.windows, next_window(self.plan)] if due > len(self.windows) else self.windows
        for (number, window), seed in product(enumerate(windows), seeds):
            old, new = earlier / TRAINING / training_name(number, seed), self._place(folder, number, seed)
            old = old if old.exists() or number else earlier / TRAINING  # a lone training has no folder of its own
            with storage.writing(new):
                if _last(window.validation) <= seen_by and checkpoint.saved(old / "checkpoints"):
                    _copy_training(old, new)
                else:
                    new.mkdir(parents=True, exist_ok=True)

    def trials(self, runs: Mapping[Path, int], windows: Sequence[Window] = ()) -> dict[Path, list[list[Trial]]]:
        """Train in each folder of `runs`, from its first seed on. Returns each window's trials, best first."""
        ranked: dict[Path, list[list[Trial]]] = {folder: [] for folder in runs}
        for number, window in enumerate(windows := windows or self.windows):
            trainings = []
            for folder, first_seed in runs.items():
                start = ranked[folder][-1][0].weights if number and self.plan.protocol.warm_start else None
                for seed in range(first_seed, first_seed + self.plan.protocol.seeds):
                    trainings.append(Training(seed, start, self._place(folder, number, seed)))
            trials = iter(self._train_window(f"Window {number + 1} of {len(windows)}", window, trainings))
            for so_far in ranked.values():
                own = islice(trials, self.plan.protocol.seeds)
                so_far.append(sorted(own, key=lambda trial: -np.nan_to_num(trial.objective, nan=-np.inf)))
        return ranked

    @property
    def _has_several(self) -> bool:
        return len(self.windows) * self.plan.protocol.seeds > 1

    def _place(self, folder: Path, window: int, seed: int) -> Path:
        return folder / TRAINING / (training_name(window, seed) if self._has_several or window else "")

    def _train_window(self, title: str, window: Window, trainings: Sequence[Training]) -> list[Trial]:
        plan = self.plan
        settings = plan.settings | {"task": plan.settings["task"] | window.settings()}
        # An experiment is handed no row past its validation period.
        validation = LoadedTask.from_settings(settings, plan.loaded.inputs).bars("validation")
        seen = LoadedTask.from_settings(settings, plan.loaded.inputs.take(slice(validation.stop)))
        task = PortfolioClass.from_settings(settings, seen)

        def objective_with(weights: Weights) -> float:
            return objective_of(plan, self._record(weights, validation), COMBINED)

        # W&B may stop a trial by it. A later rolling window validates on dates that the run reports as its test.
        logs_objective = is_tracked(plan) and window.validation == plan.task.universe.validation
        trials: list[Trial] = []
        batch: list[PortfolioExperiment] = []
        for training in trainings:
            batch.append(self._experiment(task, training, objective_with if logs_objective else None))
            # The experiment's own plan counts, since a callback or a checkpoint may have changed its loop.
            if training is not trainings[-1] and len(batch) < seeds_at_once(self.config, batch[-1].plan):
                continue
            if self._has_several or window not in self.windows:
                seeds = f"seed{'s' * (len(batch) > 1)} {', '.join(str(each.seed) for each in batch)}"
                doing = "already trained" if all(map(_is_finished, batch)) else "training"
                log.info(f"{title}, {seeds}: {doing} on {window.train}")
            with storage.writing(Path(os.path.commonpath([each.folder_name for each in batch]))):
                PortfolioExperiment.run_together(batch)
            trials += [Trial.of(each, objective_with) for each in batch]
            was_shared, batch = len(batch) > 1, []
            if was_shared:
                gc.collect()  # experiments and their learner refer to each other, and the next batch needs the room
        return trials

    def _experiment(self, task: PortfolioClass, training: Training, objective: Objective | None) -> PortfolioExperiment:
        config = self.config
        with storage.writing(training.folder):
            experiment = PortfolioExperiment(
                task,
                config.algorithm,
                config.model,
                training.seed,
                replace(config.experiment),  # a copy, which its callbacks may change
                config.critic_model,
                _new_callbacks(config),
                config.learner,
                training.folder,
            )
        if training.start and not experiment.n_iters_performed:
            experiment.load_weights(training.start)
        experiment.objective = objective
        experiment.label = training.folder.name if self._has_several else ""
        return experiment

    def _allocator(self, window: Window) -> CapitalAllocator:
        """Trained on what the window's agents earn over its training period."""
        assert window.train, "a learner's periods have been checked"
        bars = self.plan.market.bars(window.train, "task.train", self.history)
        team = Team(self.loaded, {date.min: self.stages[_last(window.validation)]})
        *agents, _ = backtest(team, self.loaded.simulator, bars).values()
        return CapitalAllocator.trained(agents, self.loaded.simulator, bars, self.rules.combine_window)

    def _record(self, weights: Weights, bars: range) -> Record:
        """One training's agents over `bars`, as a period of its own."""
        team = Team(self.loaded, {date.min: [self.factory.actors(weights)]})
        return record_of(self.plan, backtest(team, self.loaded.simulator, bars), bars)

    def _windows(self, windows: list[Window], ranked: list[list[Trial]], all_reported: bool) -> Findings:
        rows, curves, protocol = [], [], self.plan.protocol
        for number, (window, trials) in enumerate(zip(windows, ranked, strict=True)):
            for trial in sorted(trials, key=lambda trial: trial.seed):
                test = self._record(trial.weights, self.plan.market.bars(window.test)).metrics()[COMBINED]
                row: dict[str, Any] = {"window": number, "seed": trial.seed, "chosen": trial in trials[: protocol.keep]}
                row |= {name: str(period) for name, period in window._asdict().items()}
                rows.append(row | {"objective": trial.objective} | {name: test[name] for name in WINDOW_METRICS})
                curves.append(trial.curve.assign(window=number, seed=trial.seed))
        table = pd.DataFrame(rows)
        chosen = table.loc[table["chosen"], list(WINDOW_METRICS)]
        # As Sood et al. report: the means, but the worst drawdown.
        means = chosen.mean().to_dict() | {"max_drawdown": chosen["max_drawdown"].min()}
        averaged = f", and averaged the best {protocol.keep}" if protocol.keep > 1 else ""
        return Findings(
            {"windows": {"mean": means}} if all_reported else {},
            {"learning_curve": pd.concat(curves), "windows": table},
            (f"Trained {protocol.seeds} seed(s) in each of {len(windows)} window(s){averaged}; see windows.csv.",),
        )


def _is_finished(experiment: PortfolioExperiment) -> bool:
    return experiment.n_iters_performed >= experiment.config.get_max_n_iters(experiment.on_policy)


def _copy_training(old: Path, new: Path) -> None:
    """Checkpoints are large and never change, so the two folders share them where the file system can."""

    def copy(source: str, target: str) -> None:
        if source.endswith(".pt"):
            with suppress(OSError):
                os.link(source, target)
        if not Path(target).exists():
            with storage.atomic(Path(target)) as scratch:
                shutil.copyfile(source, scratch)

    shutil.copytree(old, new, copy_function=copy, ignore=shutil.ignore_patterns("window_*"), dirs_exist_ok=True)


def _unfilled_notes(plan: Plan, first: Window) -> tuple[str, ...]:
    """A feature that has no value in training may get one in the test, with weights that were never trained on it."""
    rules, market = plan.task.rules, plan.market
    past = plan.loaded.inputs.take(slice(market.last_close_before(_last(first.train) + timedelta(1)) + 1))
    names = dict.fromkeys((*rules.all_features("features"), *rules.all_features("prior")))
    if not (unfilled := [name for name in names if np.isnan(raw_feature(past, name)).all()]):
        return ()
    return (
        f"Nothing was learnt about {', '.join(unfilled)}: up to the end of training, {len(past.market):,} bars in all, "
        "there was no value. Give more history, or shorter windows in task.features and task.prior.",
    )


def _last(period: Period | None) -> date:
    assert period, "a learner's periods have been checked"
    return period.last
