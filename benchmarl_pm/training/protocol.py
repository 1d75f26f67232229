"""Which dates train, select and test: one plain split, or rolling windows (Choi §3.3.1)."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count, islice, takewhile
from typing import Literal, NamedTuple

import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count
from benchmarl_pm.market import Period, Universe


class Window(NamedTuple):
    train: Period
    validation: Period
    test: Period

    def settings(self) -> dict[str, list[str]]:
        return {name: [str(day) for day in period] for name, period in self._asdict().items()}


@dataclass(frozen=True, kw_only=True)
class Split:
    name: Literal["split"]
    seeds: Count

    def plan(self, task: Universe) -> list[Window]:
        return [Window(task.train, task.validation, task.test)]

    def reported(self, task: Universe) -> Window:
        return self.plan(task)[0]


@dataclass(frozen=True, kw_only=True)
class Rolling:
    """`conf/protocol/rolling.yaml` explains each key."""

    name: Literal["rolling"]
    seeds: Count
    windows: Count | None
    train_months: Count
    validation_months: Count
    test_months: Count
    long_test: bool

    def plan(self, task: Universe) -> list[Window]:
        def fits(window: Window) -> bool:
            return window.validation.last < task.test.first if self.long_test else window.test.last <= task.test.last

        every = (self._window(task.train.first, index) for index in count())
        windows = list(islice(takewhile(fits, every), self.windows))
        if len(windows) < (self.windows or 1):
            end = f"before task.test starts on {task.test.first}" if self.long_test else f"by {task.test.last}"
            raise InputError(
                f"protocol.windows={self.windows}, but from {task.train.first} only {len(windows)} fit {end}: "
                "ask for fewer (null takes all that fit), or shorten protocol.train_months"
            )
        if self.long_test:
            windows[-1] = windows[-1]._replace(test=task.test)
        return windows

    def _window(self, origin: date, index: int) -> Window:
        lengths = [index * self.test_months, self.train_months, self.validation_months, self.test_months]
        edges = [(origin + pd.DateOffset(months=sum(lengths[: n + 1]))).date() for n in range(4)]
        return Window(*(Period(edges[n], edges[n + 1] - timedelta(1)) for n in range(3)))

    def reported(self, task: Universe) -> Window:
        """The periods of the run as a whole.

        Each window validates on the test dates of the one before, so only one validation period precedes all that
        is reported as test. The run's objective must come from that one alone.
        """
        windows = self.plan(task)
        first, last = windows[0], windows[-1]
        if self.long_test:
            return last._replace(train=Period(first.train.first, last.train.last))
        return first._replace(test=Period(first.test.first, last.test.last))
