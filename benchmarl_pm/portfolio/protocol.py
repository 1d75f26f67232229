"""Which dates train, select and test: one plain split, or walk-forward windows that roll or expand."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count, islice, takewhile
from typing import Any, Literal, NamedTuple

import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Count, parse
from benchmarl_pm.market import Market, Period, Universe
from benchmarl_pm.market.auto_periods import SHARES

_DAY = timedelta(1)


class Window(NamedTuple):
    train: Period | None
    validation: Period | None
    test: Period

    def settings(self) -> dict[str, list[str] | None]:
        return {name: period and [str(day) for day in period] for name, period in self._asdict().items()}


@dataclass(frozen=True, kw_only=True)
class Protocol(ABC):
    """The files in `conf/protocol/` explain each key."""

    name: Literal["split", "rolling", "expanding"]
    seeds: Count
    keep: Count
    warm_start: bool = True

    def __post_init__(self) -> None:
        if self.keep > self.seeds:
            raise InputError(f"protocol.keep={self.keep} asks for more than the protocol.seeds={self.seeds} trained")

    @staticmethod
    def parse(settings: Mapping[str, Any]) -> Protocol:
        kinds: dict[Any, type[Protocol]] = {"rolling": Rolling, "expanding": Expanding}
        return parse(kinds.get(settings.get("name"), Split), settings, "protocol")

    @abstractmethod
    def plan(self, task: Universe) -> list[Window]: ...

    def reported(self, task: Universe) -> Window:
        """The periods of the run as a whole.

        Each window validates on the test dates of the one before, so only one validation period precedes all that
        is reported as test. The run's objective must come from that one alone.
        """
        windows = self.plan(task)
        first, test = windows[0], Period(windows[0].test.first, windows[-1].test.last)
        return Window(task.train and first.train, task.validation and first.validation, test)

    def refits(self, task: Universe, market: Market, bars: range) -> dict[int, int]:
        """The closes in `bars` at which a window starts, each with the first row that its fit may see."""
        return {}

    def bars_to_fit(self, market: Market) -> int:
        """How many of the market's first bars to keep for the first fit, where no test period is given."""
        return len(market) * SHARES["train"] // sum(SHARES.values())


@dataclass(frozen=True, kw_only=True)
class Split(Protocol):
    def plan(self, task: Universe) -> list[Window]:
        return [Window(task.train, task.validation, task.test)]


@dataclass(frozen=True, kw_only=True)
class WalkForward(Protocol):
    windows: Count | None
    validation_months: Count
    test_months: Count

    @abstractmethod
    def _window(self, task: Universe, index: int) -> Window: ...

    def _every(self, task: Universe) -> Iterator[Window]:
        return (self._window(task, index) for index in count())

    def _covering(self, task: Universe) -> list[Window]:
        """Windows from the start of task.test to its end, where the last may be cut short."""
        started = takewhile(lambda window: window.test.first <= task.test.last, self._every(task))
        *windows, last = islice(started, self.windows)
        return [*windows, last._replace(test=Period(last.test.first, min(last.test.last, task.test.last)))]

    def _periods(self, origin: date, months: int, train_first: date) -> Window:
        """The window whose test starts `months` after `origin`."""
        validation, test, end = (
            _later(origin, months + step) for step in (-self.validation_months, 0, self.test_months)
        )
        return Window(Period(train_first, validation - _DAY), Period(validation, test - _DAY), Period(test, end - _DAY))

    def refits(self, task: Universe, market: Market, bars: range) -> dict[int, int]:
        opening, refits = bars.start - 1, {}
        for window in self._every(task):
            close = max(market.last_close_before(window.test.first), opening)
            if close >= bars.stop - 1:
                break
            refits[close] = self._first_row(window, market)
        return refits

    def _first_row(self, window: Window, market: Market) -> int:
        return 0


@dataclass(frozen=True, kw_only=True)
class Expanding(WalkForward):
    def plan(self, task: Universe) -> list[Window]:
        return self._covering(task)

    def _window(self, task: Universe, index: int) -> Window:
        return self._periods(task.test.first, index * self.test_months, (task.train or task.span).first)


@dataclass(frozen=True, kw_only=True)
class Rolling(WalkForward):
    """Choi's §3.3.1. The windows start where task.train does or, without one, are counted back from task.test."""

    train_months: Count
    long_test: bool

    def plan(self, task: Universe) -> list[Window]:
        if task.train is None:
            return self._covering(task)

        def fits(window: Window) -> bool:
            return window.test.first <= task.test.first if self.long_test else window.test.last <= task.test.last

        windows = list(islice(takewhile(fits, self._every(task)), self.windows))
        if len(windows) < (self.windows or 1):
            end = f"before task.test starts on {task.test.first}" if self.long_test else f"by {task.test.last}"
            raise InputError(
                f"protocol.windows={self.windows}, but from {task.train.first} only {len(windows)} fit {end}: "
                "ask for fewer (null takes all that fit), or shorten protocol.train_months"
            )
        if self.long_test:
            windows[-1] = windows[-1]._replace(test=task.test)
        return windows

    def _window(self, task: Universe, index: int) -> Window:
        before_test = self.train_months + self.validation_months
        origin, first_test = (task.test.first, 0) if task.train is None else (task.train.first, before_test)
        months = first_test + index * self.test_months
        return self._periods(origin, months, _later(origin, months - before_test))

    def _first_row(self, window: Window, market: Market) -> int:
        return max(market.last_close_before((window.train or window.test).first), 0)

    def bars_to_fit(self, market: Market) -> int:
        full = market.dates[0] + pd.DateOffset(months=self.train_months + self.validation_months)
        return min(int(market.dates.searchsorted(full)), super().bars_to_fit(market))

    def reported(self, task: Universe) -> Window:
        if not self.long_test or task.train is None:
            return super().reported(task)
        last = self.plan(task)[-1]
        return last._replace(train=last.train and Period(task.train.first, last.train.last))

    def refits(self, task: Universe, market: Market, bars: range) -> dict[int, int]:
        refits = super().refits(task, market, bars)
        return dict(list(refits.items())[:1]) if self.long_test else refits


def _later(day: date, months: int) -> date:
    return (day + pd.DateOffset(months=months)).date()
