"""Which series and dates a task uses."""

from dataclasses import dataclass

from benchmarl_pm.market.periods import Period, check_order
from benchmarl_pm.schema import Natural


@dataclass(frozen=True, kw_only=True)
class Universe:
    """The market's share of `task`; `conf/task/base.yaml` explains each key."""

    tickers: tuple[str, ...] | None
    benchmark: str | None
    vix: str | None
    rate: str | None
    train: Period
    validation: Period
    test: Period
    history_days: Natural
    max_stale_days: Natural
    accept_jumps: tuple[str, ...]
    caveat: str | None

    def __post_init__(self) -> None:
        check_order({"task.train": self.train, "task.validation": self.validation, "task.test": self.test})
