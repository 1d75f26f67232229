"""A task with its data loaded: the source of games for any of its periods."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np

from benchmarl_pm.core.configuration import Settings, compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import parse
from benchmarl_pm.env.config import Task
from benchmarl_pm.env.diversity import Diversity
from benchmarl_pm.env.game import Game
from benchmarl_pm.env.inputs import Inputs, mandates
from benchmarl_pm.env.observation import Observer
from benchmarl_pm.market import Source
from benchmarl_pm.market.sector_funds import with_available_sectors
from benchmarl_pm.portfolio import Exchange

PeriodName = Literal["train", "validation", "test"]


@dataclass(frozen=True, eq=False)
class Arena:
    task: Task
    diversity: Diversity
    inputs: Inputs

    @classmethod
    def from_settings(cls, settings: Settings, inputs: Inputs | None = None) -> Self:
        """From the config's `task`, `diversity` and `data`. Given `inputs`, nothing is read."""
        task = parse(Task, settings["task"], "task")
        diversity = parse(Diversity, settings["diversity"], "diversity")
        return cls(task, diversity, inputs or Inputs.load(parse(Source, settings["data"], "data"), task))

    @classmethod
    def from_overrides(cls, *overrides: str, config_dir: str | Path | None = None) -> Self:
        return cls.from_settings(with_available_sectors(compose(overrides, config_dir)))

    @cached_property
    def exchange(self) -> Exchange:
        return Exchange(self.inputs.market, self.task, self.task.cash)

    @cached_property
    def observer(self) -> Observer:
        return Observer(self.inputs, self.task)

    def bars(self, period: PeriodName) -> range:
        if period not in ("train", "validation", "test"):
            raise InputError(f"period={period!r}: choose train, validation or test")
        return self.inputs.market.bars(getattr(self.task, period), f"task.{period}", self.observer.warm_up)

    def game(self, period: PeriodName | range) -> Game:
        """The game of a named period, or of any range of bars. Only `train` is a game for training."""
        tickers = self.inputs.market.tickers
        allowed = [np.isin(self.exchange.assets, held) | ~self.exchange.risky for held in mandates(self.task, tickers)]
        bars = period if isinstance(period, range) else self.bars(period)
        if bars.start <= self.observer.warm_up:
            raise InputError(f"too little history: agents need {self.observer.warm_up} bars before their first")
        return Game(self.exchange, self.observer, self.task, self.diversity, np.array(allowed), bars, period == "train")
