"""`benchmarl_pm.load_policy`: a finished learner's run as a strategy for any prices."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from torch import nn

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.past import Past
from benchmarl_pm.pipeline.finished import FinishedRun
from benchmarl_pm.pipeline.trained import Trained
from benchmarl_pm.portfolio import Findings
from benchmarl_pm.results.folder import IDENTITY
from benchmarl_pm.results.run import Run
from benchmarl_pm.training.plain_actors import Actor

if TYPE_CHECKING:
    from benchmarl.experiment import Experiment


def load_policy(run: str | Path | Run | Experiment) -> Policy:
    """The trained policy of a finished run, given as its folder or as a `Run`.

    It also takes one of BenchMARL's own experiments on our tasks: the `Experiment`, its folder, or a checkpoint.

    >>> policy = pm.load_policy("runs/first")
    >>> pm.backtest(policy, prices, "task.cost_bps=10")
    >>> agent = policy.agents[0]
    >>> torch.export.export(agent, agent.example_inputs())
    """
    source = run.folder if isinstance(run, Run) else run
    if source is None:
        raise InputError("this run has no folder, and so no trained policy")
    if isinstance(source, str | Path) and not _is_benchmarl_s(Path(source)):
        return Policy(FinishedRun.open(source))
    from benchmarl_pm.pipeline.experiments import FinishedExperiment  # imports BenchMARL, which is slow

    return Policy(
        FinishedExperiment.saved(Path(source)) if isinstance(source, str | Path) else FinishedExperiment.of(source)
    )


def _is_benchmarl_s(path: Path) -> bool:
    """Whether it is a checkpoint, or an experiment's folder, or the folder that holds some."""
    if (path / IDENTITY).exists():
        return False
    return path.match("checkpoint_*.pt") or any([*path.glob("config.pkl"), *path.glob("*/config.pkl")])


class Policy:
    """A team of trained agents. It refuses to trade on dates that it was trained or selected on."""

    def __init__(self, run: FinishedRun) -> None:
        if run.stages is None:
            raise InputError(
                f"{run.folder} holds no trained policy: {run.settings['algorithm']['name']} trains nothing"
            )
        self.run, self.stages = run, run.stages

    @cached_property
    def _team(self) -> Trained:
        is_ours = type(self.run) is FinishedRun  # BenchMARL keeps no prices, so they are read again
        loaded = LoadedTask.from_settings(self.run.settings, Inputs.open(self.run.folder) if is_ours else None)
        return Trained(self.run.settings, loaded, self.stages, Findings())

    @property
    def _latest(self) -> Sequence[Actor]:
        return list(self._team.stages.values())[-1][0]

    @property
    def agents(self) -> nn.ModuleList:
        """A plain torch module for each agent, from the latest window's best seed: observations in, actions out."""
        return nn.ModuleList(self._latest)

    def targets(self, past: Past, holdings: pd.Series | np.ndarray) -> pd.Series:
        """The combined book's weights, if every agent had these `holdings`. For use inside a strategy of your own.

        Each call computes the features from the whole past, so `pm.backtest(policy, ...)` is far faster.
        """
        if self._team.rules.foresight or self._team.rules.env or self._latest[0].initial_memory():
            raise InputError("a policy with a memory, a task.env or foresight must be given to pm.backtest itself")
        if self._team.rules.combine != "equal" and self._team.n_agents > 1:
            raise InputError(
                f"task.combine={self._team.rules.combine} follows each agent's own record, so this policy must be "
                "given to pm.backtest itself"
            )
        inputs = past.inputs()
        self.stages.require_unseen(inputs.market.next_date(len(past.dates) - 1).date(), "the next bar")
        self.run.require_like_bars(past.bars_per_year)
        task: dict[str, Any] = self.run.settings["task"] | {"tickers": list(past.tickers), "volume_impact": 0}
        settings: Settings = self.run.in_trained_order(self.run.settings | {"task": task})
        tickers = settings["task"]["tickers"]
        loaded = LoadedTask.from_settings(settings, inputs.of_assets(tickers))
        if bool(task["benchmark"]) != (loaded.market.benchmark is not None):
            raise InputError(
                f"this policy was trained with task.benchmark={task['benchmark']}, and needs the like here"
            )

        team = self._team.moved_to(loaded)
        bar = len(loaded.market)
        loaded.market.require_history(range(bar, bar + 1), team.history)
        team.begin(range(bar, bar + 1))
        held = pd.Series(np.asarray(holdings, float), past.columns)[tickers].to_numpy()
        targets = team.targets(replace(past, row=bar - 1), np.tile(held, (len(team.books), 1)))
        return pd.Series(targets[-1], tickers)[past.columns]
