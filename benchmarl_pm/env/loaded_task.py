"""A task with its data loaded: its simulator, and the game for any of its periods."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from benchmarl_pm.core.configuration import Settings, compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import parse, parse_share
from benchmarl_pm.env.actions import Actions
from benchmarl_pm.env.config import Rules, Task
from benchmarl_pm.env.diversity import Diversity
from benchmarl_pm.env.game import Game
from benchmarl_pm.env.observation import Observer, warm_up
from benchmarl_pm.env.specialists import specialist_notes, specialties
from benchmarl_pm.market import Market, Source
from benchmarl_pm.market.auto_periods import with_periods
from benchmarl_pm.market.bars import Quotes
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.sector_funds import with_available_sectors
from benchmarl_pm.portfolio import Simulator

PeriodName = Literal["train", "validation", "test"]
OWN_STRATEGIES = ("custom", "fixed")


def settled(settings: Settings, frame: pd.DataFrame | None = None) -> tuple[Settings, Quotes | None]:
    """`settings` with what depends on the source decided: the periods left to it, and whether funds stand in.

    The quotes come back too, if they had to be read for that.
    """
    source, rules = parse(Source, settings["data"], "data"), parse_share(Rules, settings["task"], "task")
    task, quotes = with_periods(settings["task"], source, frame, warm_up(rules))
    return with_available_sectors(settings | {"task": task}), quotes


@dataclass(frozen=True, eq=False)
class LoadedTask:
    task: Task
    diversity: Diversity
    inputs: Inputs

    @classmethod
    def from_settings(cls, settings: Settings, inputs: Inputs | None = None, **loading: Any) -> Self:
        """From the config's `task`, `diversity` and `data`. Given `inputs`, nothing is read."""
        own_strategy = settings.get("algorithm", {}).get("name") in OWN_STRATEGIES
        task = Task.parse(settings["task"], own_strategy=own_strategy)
        diversity = parse(Diversity, settings["diversity"], "diversity")
        if inputs is None:
            inputs = Inputs.load(parse(Source, settings["data"], "data"), task.universe, **loading)
            notes = (*inputs.market.notes, *specialist_notes(task.rules, inputs.market.tickers))
            inputs = replace(inputs, market=replace(inputs.market, notes=notes))
        return cls(task, diversity, inputs)

    @classmethod
    def from_overrides(cls, *overrides: str, config_dir: str | Path | None = None) -> Self:
        settings, quotes = settled(compose(overrides, config_dir))
        return cls.from_settings(settings, quotes=quotes)

    @property
    def market(self) -> Market:
        return self.inputs.market

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator.of(self.inputs, self.task.trading, self.task.limits)

    @cached_property
    def observer(self) -> Observer:
        return Observer(self.inputs, self.task.rules)

    @cached_property
    def actions(self) -> Actions:
        tickers = self.market.tickers
        allowed = np.array([np.isin(tickers, held) for held in specialties(self.task.rules, tickers)])
        return Actions(self.simulator, self.task.rules, self.diversity, allowed)

    def bars(self, period: PeriodName) -> range:
        """Those of a period that agents can play."""
        if period not in ("train", "validation", "test"):
            raise InputError(f"period={period!r}: choose train, validation or test")
        if (dates := getattr(self.task.universe, period)) is None:
            raise InputError(f"a learner needs task.{period}, as [first, last]")
        return self.market.bars(dates, f"task.{period}", self.observer.warm_up)

    def game(self, period: PeriodName | range) -> Game:
        """The game of a named period, or of any range of bars. Only `train` is a game for training."""
        bars = period if isinstance(period, range) else self.bars(period)
        self.market.require_history(bars, self.observer.warm_up)
        return Game(self.actions, self.observer, self.task.rules, self.diversity, bars, training=period == "train")
