"""A learner as a strategy: trained under the protocol."""

import logging
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarl_pm.core import storage
from benchmarl_pm.core.schema import lookup
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.market import Period
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.pipeline.tracking import is_tracked
from benchmarl_pm.pipeline.trading import objective_of, record_of
from benchmarl_pm.portfolio import Findings, Record, backtest
from benchmarl_pm.portfolio.protocol import Window
from benchmarl_pm.portfolio.team import COMBINED
from benchmarl_pm.training.actors import ActorFactory
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.experiment import PortfolioExperiment, Weights
from benchmarl_pm.training.planning import plan_training
from benchmarl_pm.training.resources import require_device
from benchmarl_pm.training.stages import Stages
from benchmarl_pm.training.team import Team

log = logging.getLogger(__name__)

WINDOW_METRICS = ("total_return", "sharpe", "volatility", "max_drawdown", "weight_change")


@dataclass(frozen=True, eq=False)
class Trial:
    """One training: a seed in a window."""

    seed: int
    weights: Weights
    objective: float
    curve: pd.DataFrame
    facts: dict[str, Any]
    notes: tuple[str, ...]


class Learner(Team):
    """A team that has no actors until it is trained."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.loaded, {})
        if plan.options.threads:
            torch.set_num_threads(plan.options.threads)
        require_device(plan.options.device, "device")
        self.plan, self.config = plan, TrainingConfig.from_settings(plan.settings)
        task = PortfolioClass.from_settings(plan.settings, plan.loaded)
        plan_training(self.config, task, self._callbacks())
        self.factory = ActorFactory(self.config, task, plan.loaded.bars("validation"))

    def train(self, folder: Path) -> Findings:
        """Every seed in every window, resuming any found in `folder`. Each window starts from the last one's best."""
        plan, protocol, universe = self.plan, self.plan.protocol, self.plan.task.universe
        windows = protocol.plan(universe)
        seeds = range(plan.options.seed, plan.options.seed + protocol.seeds)
        several = len(windows) * len(seeds) > 1
        ranked: list[list[Trial]] = []
        for number, window in enumerate(windows):
            start, trials = ranked[-1][0].weights if ranked else None, []
            for seed in seeds:
                if several:
                    log.info(f"Window {number + 1} of {len(windows)}, seed {seed}: training on {window.train}")
                place = folder / "training" / (f"window_{number}_seed_{seed}" if several else "")
                trials.append(self._trial(window, seed, start, place))
            ranked.append(sorted(trials, key=lambda trial: -np.nan_to_num(trial.objective, nan=-np.inf)))

        # Stages whose validation falls before the run's own are only steps on the way.
        kept = {
            _last(window.validation): [trial.weights for trial in trials[: protocol.keep]]
            for window, trials in zip(windows, ranked, strict=True)
            if _last(window.validation) >= _last(universe.validation)
        }
        stages = Stages(plan.market.tickers, self.factory.observation_shape[-1], kept, _last(universe.train))
        self.stages = {last: [self.factory.actors(each) for each in weights] for last, weights in kept.items()}
        stages.with_actors(self.stages).save(folder)

        every = [trial for trials in ranked for trial in trials]
        totals = {key: sum(trial.facts[key] for trial in every) for key in ("frames", "seconds")}
        notes = tuple(dict.fromkeys(note for trial in every for note in trial.notes))
        findings = Findings({"training": ranked[-1][0].facts | totals}, {"learning_curve": every[0].curve}, notes)
        return findings | self._windows(windows, ranked, len(kept) == len(windows)) if several else findings

    def _callbacks(self) -> list[Any]:
        """New ones for each training."""
        return [lookup(name, {}, "learner.callbacks")() for name in self.config.learner.callbacks]

    def _trial(self, window: Window, seed: int, start: Weights | None, folder: Path) -> Trial:
        plan, config = self.plan, self.config
        settings = plan.settings | {"task": plan.settings["task"] | window.settings()}
        # The experiment is handed no row past its validation period.
        validation = LoadedTask.from_settings(settings, plan.loaded.inputs).bars("validation")
        seen = LoadedTask.from_settings(settings, plan.loaded.inputs.take(slice(validation.stop)))
        loggers = list(dict.fromkeys(config.experiment.loggers + ["wandb"] * is_tracked(plan)))

        def objective_with(weights: Weights) -> float:
            return objective_of(plan, self._record(weights, validation), COMBINED)

        with storage.writing(folder):
            experiment = PortfolioExperiment(
                PortfolioClass.from_settings(settings, seen),
                config.algorithm,
                config.model,
                seed,
                replace(config.experiment, loggers=loggers),
                config.critic_model,
                self._callbacks(),
                config.learner,
                folder,
            )
            if start and not experiment.n_iters_performed:
                experiment.load_weights(start)
            # W&B may stop a trial by it. A later rolling window validates on dates that the run reports as its test.
            if "wandb" in loggers and window.validation == plan.task.universe.validation:
                experiment.objective = objective_with
            experiment.run()
        weights = experiment.weights()
        seconds = experiment.total_time - experiment.evaluation_time
        facts = {"frames": experiment.total_frames, "seconds": seconds, "loop": experiment.loop}
        if experiment.best:
            facts["kept_frames"] = experiment.best["frames"]
        return Trial(seed, weights, objective_with(weights), pd.DataFrame(experiment.curve), facts, experiment.notes)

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


def _last(period: Period | None) -> date:
    assert period, "a learner's periods have been checked"
    return period.last
