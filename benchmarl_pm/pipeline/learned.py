"""Training under a protocol, and a trained policy as a contender."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarl_pm.core import storage
from benchmarl_pm.core.schema import lookup
from benchmarl_pm.env.arena import Arena
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.pipeline.contender import Trades
from benchmarl_pm.pipeline.plan import Plan, protocol_of
from benchmarl_pm.pipeline.scoring import objective_of, record_of
from benchmarl_pm.portfolio import Ledger, Record, backtest, equal_weight
from benchmarl_pm.portfolio.record import EQUAL_WEIGHT
from benchmarl_pm.portfolio.team import COMBINED, agent_names, measured_diversity, trade_team
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.experiment import PortfolioExperiment, Weights
from benchmarl_pm.training.planning import route
from benchmarl_pm.training.player import Player
from benchmarl_pm.training.policy import Policy
from benchmarl_pm.training.protocol import Window

log = logging.getLogger(__name__)

WINDOW_METRICS = ("total_return", "sharpe", "volatility", "max_drawdown", "weight_change")


class Team:
    """A plan's agents."""

    def __init__(self, plan: Plan, bars: range) -> None:
        """`bars` is any period that the data allows playing."""
        if plan.options.threads:
            torch.set_num_threads(plan.options.threads)
        self.plan, self.arena, self.recipe = plan, plan.arena, TrainingConfig.from_settings(plan.settings)
        self.task = PortfolioClass.from_settings(plan.settings, plan.arena)
        self.bars = bars

    @cached_property
    def player(self) -> Player:
        return Player(self.recipe, self.task, self.bars)

    def callbacks(self) -> list[Any]:
        """New ones for each training."""
        return [lookup(name, {}, "learner.callbacks")() for name in self.recipe.learner.callbacks]

    def check(self) -> None:
        """Refuse what can be known to fail, before anything is trained or written."""
        self.arena.bars("test")
        route(self.recipe, self.task, self.callbacks())
        _ = self.player  # builds the networks

    def trade(self, policy: Policy, bars: range) -> Trades:
        """Each stage of the policy trades its own part of `bars` as a period of its own."""
        parts = [self._ledgers(weights, part) for part, weights in policy.segments(self.arena.inputs.market, bars)]
        ledgers = {name: Ledger.joined([part[name] for part in parts]) for name in parts[0]}
        held = np.stack([ledgers[name].weights for name in agent_names(self.arena.task.n_agents)], axis=1)
        return Trades(ledgers, {"diversity": measured_diversity(held) if held.shape[1] > 1 else None})

    def record(self, weights: Weights, bars: range) -> Record:
        return record_of(Trades(self._ledgers(weights, bars)), self.arena.exchange, bars)

    def _ledgers(self, weights: Weights, bars: range) -> dict[str, Ledger]:
        task, exchange = self.arena.task, self.arena.exchange
        ledgers = trade_team(self.player.targets(weights, bars), exchange, bars, task.combine, task.combine_window)
        return ledgers | {EQUAL_WEIGHT: backtest(equal_weight(exchange), exchange, bars)}


@dataclass(frozen=True, eq=False)
class Trial:
    """One training: a seed in a window."""

    seed: int
    weights: Weights
    objective: float
    curve: pd.DataFrame
    facts: dict[str, Any]
    notes: tuple[str, ...]


def train(team: Team, folder: Path, loggers: list[str]) -> tuple[Policy, Trades]:
    """Train every seed in every window, resuming any found in `folder`. The `Trades` hold only facts and tables."""
    plan, protocol = team.plan, protocol_of(team.plan.settings)
    windows = protocol.plan(plan.arena.task)
    several = len(windows) * protocol.seeds > 1
    stages, start, curves, rows, totals, notes = {}, None, [], [], [], []
    for number, window in enumerate(windows):
        trials = []
        for seed in range(plan.options.seed, plan.options.seed + protocol.seeds):
            if several:
                log.info(f"Window {number + 1} of {len(windows)}, seed {seed}: training on {window.train}")
            place = folder / "training" / (f"window_{number}_seed_{seed}" if several else "")
            trials.append(_trial(team, window, seed, start, place, loggers))
        best = max(trials, key=lambda trial: np.nan_to_num(trial.objective, nan=-np.inf))
        start = stages[window.validation.last] = best.weights
        totals += [trial.facts for trial in trials]
        notes += [note for trial in trials for note in trial.notes]
        if several:
            curves += [trial.curve.assign(window=number, seed=trial.seed) for trial in trials]
            rows += [_row(team, number, window, trial, trial is best) for trial in trials]

    # Stages whose validation falls before the run's own are only steps on the way.
    kept = {last: weights for last, weights in stages.items() if last >= plan.arena.task.validation.last}
    sums = {key: sum(facts[key] for facts in totals) for key in ("frames", "seconds")}
    facts, tables = {"training": best.facts | sums}, {"learning_curve": pd.concat(curves or [best.curve])}
    if several:
        tables["windows"] = table = pd.DataFrame(rows)
        chosen = table.loc[table["chosen"], list(WINDOW_METRICS)]
        if len(kept) == len(windows):  # as Sood et al. report: the means, but the worst drawdown
            facts["windows"] = {"mean": chosen.mean().to_dict() | {"max_drawdown": chosen["max_drawdown"].min()}}
        notes.append(f"Trained {protocol.seeds} seed(s) in each of {len(windows)} window(s); see windows.csv.")
    width = plan.arena.game("test").observation_shape[-1]
    policy = Policy(plan.arena.inputs.market.tickers, width, kept, plan.arena.task.train.last)
    return policy, Trades({}, facts, tables, tuple(dict.fromkeys(notes)))


def _trial(team: Team, window: Window, seed: int, start: Weights | None, folder: Path, loggers: list[str]) -> Trial:
    recipe, settings = team.recipe, team.plan.settings
    settings = settings | {"task": settings["task"] | window.settings()}
    # The experiment is handed no row past its validation period.
    seen = team.arena.inputs.market.bars(window.validation, "the validation period").stop
    arena = Arena.from_settings(settings, team.arena.inputs.take(slice(seen)))
    task, config = PortfolioClass.from_settings(settings, arena), replace(recipe.experiment, loggers=loggers)

    def objective_with(weights: Weights) -> float:
        with torch.random.fork_rng(devices=[]):  # a user's env draws a seed, which must not change the training
            record = team.record(weights, arena.bars("validation"))
        return objective_of(record, team.plan.options.objective, arena)

    with storage.writing(folder):
        experiment = PortfolioExperiment(
            task,
            recipe.algorithm,
            recipe.model,
            seed,
            config,
            recipe.critic_model,
            team.callbacks(),
            recipe.learner,
            folder,
        )
        if start and not experiment.n_iters_performed:
            experiment.load_weights(start)
        # W&B may stop a trial by it. A later rolling window validates on dates that the run reports as its test.
        if "wandb" in loggers and window.validation == team.arena.task.validation:
            experiment.objective = objective_with
        experiment.run()
    weights = experiment.weights()
    seconds = experiment.total_time - experiment.evaluation_time
    facts = {"frames": experiment.total_frames, "seconds": seconds, "loop": experiment.loop}
    if experiment.best:
        facts["kept_frames"] = experiment.best["frames"]
    return Trial(seed, weights, objective_with(weights), pd.DataFrame(experiment.curve), facts, experiment.notes)


def _row(team: Team, number: int, window: Window, trial: Trial, chosen: bool) -> dict[str, Any]:
    test = team.record(trial.weights, team.arena.inputs.market.bars(window.test)).metrics()[COMBINED]
    row: dict[str, Any] = {"window": number, "seed": trial.seed, "chosen": chosen}
    row |= {name: str(period) for name, period in window._asdict().items()}
    return row | {"objective": trial.objective} | {name: test[name] for name in WINDOW_METRICS}
