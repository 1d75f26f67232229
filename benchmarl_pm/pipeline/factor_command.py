"""`benchmarl-pm factor` and `benchmarl_pm.factor`: whether a signal is any good, before anything trains on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core.configuration import Settings, compose
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import parse, parse_share
from benchmarl_pm.env.loaded_task import settled
from benchmarl_pm.market import Period, Source, Universe
from benchmarl_pm.market.factor_files import Factors, read_factors
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.loading import fetch
from benchmarl_pm.pipeline.job import Prices, data_overrides
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.portfolio import Limits, Simulator
from benchmarl_pm.portfolio.factor_analysis.analysis import analyse
from benchmarl_pm.portfolio.protocol import Protocol, Window
from benchmarl_pm.results import wording
from benchmarl_pm.results.factor_report import FactorReport
from benchmarl_pm.results.factor_verdicts import ruin
from benchmarl_pm.results.publishing import publish
from benchmarl_pm.results.terms import NO_COSTS
from benchmarl_pm.results.wording import counted


def factor(
    values: Factors,
    prices: Prices | None = None,
    *overrides: str,
    horizons: Sequence[int] | None = None,
    quantiles: int | None = None,
    include_test: bool = False,
    folder: str | Path | None = None,
    config_dir: str | Path | None = None,
) -> FactorReport:
    """Judge how well `values` rank later returns, as training on the same task would see them.

    Args:
        values: A factor, as a DataFrame (wide or long), a Series by date and ticker, or a path. Or several: in a
            list, in a dictionary by name, or as the columns of a long table.
        prices: A DataFrame, wide or long, or a path; the default task is then `custom`. None takes the task's own.
        overrides: Settings as on the command line, such as "task.cost_bps=5" or "task.publication_lag_days=45".
        horizons: In bars. By default from one bar to half a year. The task's holding period is always among them.
        quantiles: How many. By default five, or fewer if that leaves under two assets in each.
        include_test: Whether to look at the test period too, which is then no longer unseen.
        folder: Where to write the page, with its tables and figures as files.
        config_dir: A folder with config files of your own.

    Returns:
        The report, with its `verdict`, its `summary` and each factor's figures by name. A notebook shows its page.

    >>> report = pm.factor({"momentum": prices.pct_change(252)}, prices, "task.rebalance=monthly", "task.cost_bps=5")
    >>> report.summary.loc["momentum", "finding"], report["momentum"].quantiles
    """
    _require_whole_numbers(horizons, quantiles)
    frame = None
    if prices is not None:
        source, frame = data_overrides(prices)
        overrides = ("task=custom", *source, *overrides)
    plan, window = _planned(compose(overrides, config_dir), frame, include_test)
    universe, inputs = plan.task.universe, _of_eligible_assets(plan.loaded.inputs)
    with _without_the_test(window, include_test):
        published = read_factors(values, inputs.market, universe)

    simulator = Simulator.of(inputs, plan.task.trading, Limits())
    bars = inputs.market.bars(Period(universe.first, universe.test.last))
    lag_days = universe.publication_lag_days
    analyses = [
        analyse(name, panel, simulator, bars, lag_days=lag_days, horizons=horizons, quantiles=quantiles)
        for name, panel in published.values.items()
    ]
    periods = {name: period for name, period in window._asdict().items() if period and (include_test or name != "test")}
    costs = {key: plan.settings["task"][key] for key in NO_COSTS}
    is_free = not any(charge for key, charge in costs.items() if key != "capital")
    notes = [wording.SYNTHETIC * (inputs.market.source == "synthetic"), universe.caveat, *published.notes]
    if lag_days and (late := [analysis.name for analysis in analyses if analysis.just_missed]):
        notes.append(
            f"New values of {wording.listed(late)} are seen just after a decision, and wait for the next one. If they "
            "are really known sooner, lower task.publication_lag_days."
        )
    notes += [ruin(analysis) for analysis in analyses if analysis.ruined_on is not None]
    if include_test:
        notes.append(f"This includes the test period, {window.test}. A factor chosen here has been chosen on it.")
    report = FactorReport(
        analyses,
        periods,
        terms=_terms(plan, simulator, bars, None if include_test else window.test),
        costs=wording.costs(costs | {"free": is_free}),
        notes=list(filter(None, notes)),
        data_notes=[note for note in inputs.market.notes if note not in notes],
    )
    if folder is not None:
        publish(report.page, Path(folder))
    return report


def _require_whole_numbers(horizons: object, quantiles: object) -> None:
    if not isinstance(quantiles, Integral | None):
        raise InputError(f"quantiles={quantiles!r}: give their number, such as 5")
    if horizons is not None and not (np.ndim(bars := np.array(horizons)) == 1 and bars.dtype.kind == "i"):
        raise InputError(f"horizons={horizons!r}: give whole numbers of bars, such as [1, 5, 21]")


def _planned(settings: Settings, frame: pd.DataFrame | None, include_test: bool) -> tuple[Plan, Window]:
    """The plan of a task that ends where the analysis must, and the periods of a run on the whole task.

    A test period that is left out is not loaded, so that neither a return nor a note on the data can come from it.
    """
    settings, quotes = settled(settings, frame)
    universe = parse_share(Universe, settings["task"], "task")
    window = loaded = Protocol.parse(settings["protocol"]).reported(universe)
    if not include_test:
        if not (last := window.validation or window.train):
            raise InputError(
                "the task has only a test period, which is left out. Set task.train, or ask for it with --include-test "
                "(in Python, include_test=True)"
            )
        loaded = Window(window.validation and window.train, None, last)
    # Asked for the run's own span, so that a download serves both.
    span = parse_share(Universe, settings["task"] | window.settings(), "task").span
    quotes = quotes or fetch(parse(Source, settings["data"], "data"), universe, span, frame=frame)
    task = settings["task"] | loaded.settings() | {"factors": [], "series": []}
    with _without_the_test(window, include_test):
        return Plan.of(settings | {"task": task}, quotes=quotes), window


@contextmanager
def _without_the_test(window: Window, include_test: bool) -> Iterator[None]:
    """The period before it stands in for a test that is left out, and errors must call it by its own name."""
    try:
        yield
    except InputError as error:
        if include_test:
            raise
        stand_in = "task.validation" if window.validation else "task.train"
        message = str(error).replace("task.test", stand_in)
        raise InputError(message.replace("the prices end on", f"{stand_in} ends on")) from None


def _of_eligible_assets(inputs: Inputs) -> Inputs:
    """One that lists or joins only later needs no values yet."""
    market = inputs.market
    return inputs.of_assets(np.array(market.tickers, object)[market.eligible.any(0)].tolist())


def _terms(plan: Plan, simulator: Simulator, bars: range, left_out: Period | None) -> str:
    market, universe, rebalance = simulator.market, plan.task.universe, simulator.rebalance
    members = ", while they are members" if universe.membership else ""
    schedule = rebalance if isinstance(rebalance, str) else f"every {counted(rebalance, 'bar')}"
    traded = f"{counted(simulator.lag, 'bar')} later" if simulator.lag else "at the same close"
    return (
        f"{counted(len(market.tickers), 'asset')} of task {plan.task.name}{members}, from "
        f"{market.dates[bars.start]:%Y-%m-%d} to {market.dates[-1]:%Y-%m-%d}. A value is seen "
        f"{counted(universe.publication_lag_days, 'day')} after its date. Decisions are {schedule}, and trade {traded}."
        + (f" The test period, {left_out}, is left out." if left_out else "")
    )
