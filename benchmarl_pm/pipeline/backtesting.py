"""`benchmarl_pm.backtest`: any strategy on any prices, from Python, with no folder unless one is asked for."""

from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarl_pm.baselines.custom import GIVEN_IN_PYTHON, adapted
from benchmarl_pm.core.configuration import Settings, compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import parse
from benchmarl_pm.market import Period
from benchmarl_pm.market.frames import zone_of
from benchmarl_pm.pipeline.finished import FinishedRun
from benchmarl_pm.pipeline.job import Prices, carry_out, data_overrides
from benchmarl_pm.pipeline.plan import Plan, learns
from benchmarl_pm.pipeline.strategies import rivals_of, strategy_of
from benchmarl_pm.pipeline.trading import outcome_of, require_tradable
from benchmarl_pm.portfolio import Findings, Strategy
from benchmarl_pm.results.folder import IDENTITY
from benchmarl_pm.results.run import Run
from benchmarl_pm.results.writer import finished_run
from benchmarl_pm.training import ASSET_WISE

_DEFAULTS = ("task=custom", "task.train=null", "task.validation=null")


def backtest(
    strategy: Any,
    prices: Prices,
    *overrides: str,
    test: tuple[str | date, str | date] | None = None,
    folder: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> Run:
    """Walk `strategy` forward through `prices`, and judge it against the yardstick.

    Args:
        strategy: One of
            an object with `targets(past, holdings)`, and perhaps `fit(past)`, or a function of `(past, holdings)`,
            which returns signed shares of wealth as a Series by ticker or an array, or None to keep the holdings;
            such weights themselves, as a dictionary or a Series, to go back to at each decision;
            a DataFrame of such weights, each row dated at the close where it is chosen;
            a skfolio estimator, fitted at each decision on the last `algorithm.lookback` (180) returns;
            the name of an algorithm that needs no training, such as "hrp";
            or a policy from `load_policy`.
        prices: A DataFrame, wide (a column of closes for each ticker) or long, or the path of a file or folder.
        overrides: Settings as on the command line, such as "task.cost_bps=5" or "task.limits.min_weight=-1".
            By default the strategy decides daily, pays no costs, and is long only, with any remainder in cash.
        test: The first and last date. By default, all that the prices and the strategy's look-back allow. A strategy
            with a `fit` is first fitted on three fifths of the prices, or on one rolling window if that is less.
        folder: Where to write the run, if it is to be kept or compared with others.
        config_dir: A folder with config files of your own.

    Returns:
        The run, with its `metrics`, `returns()` and `weights(run.headline)`. A notebook shows its report.

    >>> run = pm.backtest(lambda past, holdings: {"SPY": 0.6, "TLT": 0.4}, prices, "task.rebalance=monthly")
    >>> run.metrics["test"][run.headline]["sharpe"]
    """
    source, frame = data_overrides(prices)
    dates = [] if test is None else [_test_period(test)]
    settings, build = _setting_up(strategy, frame, [*source, *dates, *overrides], config_dir)
    whole_span = settings["task"]["test"] == "auto"
    plan = Plan.new(settings, frame)
    if whole_span and learns(settings):
        plan = _starting_at(plan.market.last_close_before(strategy.stages.seen_until + timedelta(1)) + 1, plan)
    built = build(plan)
    rivals = rivals_of(plan, built.books)
    if whole_span:
        fitted = [plan.protocol.bars_to_fit(plan.market) for each in [built, *rivals] if each.is_fitted]
        plan = _starting_at(max([each.first_bar() for each in [built, *rivals]] + fitted), plan)

    if folder is not None:
        if not isinstance(strategy, str) and (Path(folder) / IDENTITY).exists():
            raise InputError(f"{folder} already holds a run, perhaps of another strategy. Choose another folder")
        carry_out(plan, Path(folder), lambda: built)
        return Run.open(folder)
    require_tradable(plan, [built, *rivals])
    with threadpool_limits(1, "blas"):
        return finished_run(outcome_of(plan, built, rivals, Findings()))


def _setting_up(
    strategy: Any, frame: pd.DataFrame | None, overrides: list[str], config_dir: str | Path | None
) -> tuple[Settings, Callable[[Plan], Strategy]]:
    """The settings, and how to build the strategy once their data is loaded."""
    windows = ["protocol.windows=null"] * ("protocol=rolling" in overrides)
    if isinstance(run := getattr(strategy, "run", None), FinishedRun):  # a policy, whose own module imports torch
        return _of_policy(run, overrides, config_dir), run.strategy
    if hasattr(strategy, "algorithm_config"):
        raise InputError("to backtest a BenchMARL experiment, give pm.load_policy(experiment)")
    if isinstance(strategy, str):
        chosen = (
            [f"algorithm={strategy}"] if "." not in strategy else ["algorithm=custom", f"algorithm.strategy={strategy}"]
        )
        settings = compose([*_DEFAULTS, *chosen, *windows, *overrides], config_dir)
        if learns(settings):
            raise InputError(f'{strategy} needs training: use pm.launch("algorithm={strategy}", prices=prices)')
        return settings, strategy_of

    settings = compose([*_DEFAULTS, "algorithm=custom", *windows, *overrides], config_dir)
    settings["algorithm"]["strategy"] = f"{getattr(strategy, '__name__', type(strategy).__name__)}{GIVEN_IN_PYTHON}"
    own = strategy() if isinstance(strategy, type) else strategy

    def build(plan: Plan) -> Strategy:
        lookback, zone = plan.settings["algorithm"]["lookback"], zone_of(frame, settings["data"])
        return adapted(own, "custom", plan.loaded.simulator, lookback, zone)

    return settings, build


def _of_policy(run: FinishedRun, overrides: list[str], config_dir: str | Path | None) -> Settings:
    """A policy keeps its run's task: the series that it observes, its schedule, its mandate and its costs."""
    anywhere = run.settings["model"]["name"] in ASSET_WISE
    own = ["task.validation=null", "task.test=auto", "task.caveat=null", *["task.tickers=null"] * anywhere]
    settings = run.revised([*own, *overrides], config_dir)
    if run.stages and (test := settings["task"]["test"]) != "auto":
        run.stages.require_unseen(parse(Period, test, "task.test").first, "task.test")
    return settings | {"protocol": {"name": "split", "seeds": 1, "keep": 1}}


def _starting_at(bar: int, plan: Plan) -> Plan:
    """`plan`, with its test starting no earlier than `bar`."""
    dates, universe = plan.market.dates, plan.task.universe
    days = dates.normalize()
    later = days[days > days[min(max(bar, 1), len(dates)) - 1]]
    if not len(later):
        raise InputError(f"the prices end on {dates[-1]:%Y-%m-%d}, before the strategy can give its first targets")
    first = max(later[0].date(), universe.test.first)
    task = plan.settings["task"] | {"test": [str(first), str(universe.test.last)]}
    if universe.train is None and universe.validation is None:
        task["history_days"] += (first - universe.test.first).days
    later_plan = Plan.of(plan.settings | {"task": task}, plan.loaded.inputs)
    vars(later_plan.loaded)["simulator"] = plan.loaded.simulator  # which the periods do not change, and is slow to make
    return later_plan


def _test_period(test: tuple[str | date, str | date]) -> str:
    """As in pandas, "2019" or "2019-12" takes in the whole year or month."""
    try:
        first, last = (pd.Period(end, None if isinstance(end, str) else "D") for end in test)
        return f"task.test=[{first.start_time:%Y-%m-%d},{last.end_time:%Y-%m-%d}]"
    except TypeError, ValueError, AttributeError:
        raise InputError(f"test={test!r}: give the first and last date, as ('2015-01-01', '2023-12-31')") from None
