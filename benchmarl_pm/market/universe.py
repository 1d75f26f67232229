"""Which series and dates a task uses."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated

from annotated_types import Interval
from pydantic import Strict

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Natural
from benchmarl_pm.market.periods import Period, check_order


@dataclass(frozen=True, kw_only=True)
class Universe:
    """The market's share of `task`; `conf/task/base.yaml` explains each key."""

    tickers: tuple[str, ...] | None
    benchmark: str | None
    vix: str | None
    rate: Annotated[float, Interval(ge=-20, le=100), Strict()] | str | None  # a larger number is a ticker
    train: Period | None
    validation: Period | None
    test: Period
    history_days: Natural
    max_stale_days: Natural
    accept_jumps: tuple[str, ...]
    caveat: str | None
    membership: str | None = None
    asset_costs: str | None = None
    factors: tuple[str, ...] = ()
    series: tuple[str, ...] = ()
    publication_lag_days: Natural = 1

    def __post_init__(self) -> None:
        periods = {"task.train": self.train, "task.validation": self.validation, "task.test": self.test}
        check_order({name: period for name, period in periods.items() if period})
        if self.tickers is not None and not self.tickers:
            raise InputError("task.tickers is empty: name the assets, or use null for every series in the data")
        if repeated := [ticker for ticker, count in Counter(self.tickers).items() if count > 1]:
            raise InputError(f"task.tickers names {', '.join(repeated)} more than once")

    @property
    def first(self) -> date:
        """Of the earliest period."""
        return (self.train or self.validation or self.test).first

    @property
    def judged_from(self) -> date:
        """The first day whose returns are reported."""
        return (self.validation or self.test).first

    @property
    def span(self) -> Period:
        """All the dates that are loaded."""
        return Period(self.first - timedelta(self.history_days), self.test.last)

    @property
    def references(self) -> dict[str, str]:
        """The series that are read but not traded, by role."""
        roles = {"benchmark": self.benchmark, "vix": self.vix, "rate": self.rate}
        return {role: ticker for role, ticker in roles.items() if isinstance(ticker, str)}
