"""Tables that follow from a run's test returns and weights alone, so that a run of any release can give them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from benchmarl_pm.portfolio import metrics
from benchmarl_pm.portfolio.record import BENCHMARK, LEAST_POSITION
from benchmarl_pm.portfolio.regression import least_squares
from benchmarl_pm.portfolio.statistics import FEWEST_BARS

if TYPE_CHECKING:
    from benchmarl_pm.results.run import Run

WORST = 5  # drawdowns of each portfolio
UNGROUPED = "ungrouped"


def by_year(run: Run) -> pd.DataFrame:
    """Each portfolio's test results in each calendar year. It has none after the year of its ruin."""
    returns, year = run.returns(), run.terms["bars_per_year"]
    nets, excesses, names = returns.to_numpy().T, run.excess_for_sharpe().to_numpy().T, list(returns)
    calendar, rows = returns.index.year.to_numpy(), []
    for label in np.unique(calendar).tolist():
        bars = np.flatnonzero(calendar == label)
        for name, net, excess in zip(names, nets, excesses, strict=True):
            found = metrics.total_return(net[bars]), metrics.sharpe(excess[bars], year), metrics.max_drawdown(net[bars])
            is_gone = net[: bars[0]].min(initial=0) <= -1
            rows.append((label, name, len(bars), *([np.nan] * 3 if is_gone else found)))
    return pd.DataFrame(rows, columns=["year", "portfolio", "bars", "total_return", "sharpe", "max_drawdown"])


def by_month(run: Run) -> pd.DataFrame:
    """Each portfolio's return in each calendar month, up to that of its ruin."""
    returns = run.returns()
    months = [returns.index.year.astype(int).rename("year"), returns.index.month.astype(int).rename("month")]
    growth = (1 + returns).groupby(months).prod()
    is_gone = (growth == 0).cummax().shift(fill_value=False)
    return (growth - 1).mask(is_gone).reset_index()


def tail_risk(run: Run) -> pd.DataFrame:
    """Of one bar. A ruined book has none, since the empty bars that follow would pass for calm ones."""
    rows = []
    for name, returns in run.returns().items():
        net = returns.to_numpy()
        is_defined = name not in run.ruined and len(net) >= FEWEST_BARS
        tail = (metrics.value_at_risk(net), metrics.conditional_value_at_risk(net)) if is_defined else (np.nan, np.nan)
        rows.append((name, *tail))
    return pd.DataFrame(rows, columns=["portfolio", "value_at_risk", "conditional_value_at_risk"])


def relative(run: Run) -> pd.DataFrame:
    """Each traded portfolio's beta, yearly alpha and tracking error against the yardstick and the benchmark."""
    excess, year = run.excess_for_sharpe(), run.terms["bars_per_year"]
    rivals, rows = [name for name in (run.yardstick, BENCHMARK) if name in excess], []
    for name in excess.columns.drop(BENCHMARK, errors="ignore"):
        for rival in (rival for rival in rivals if rival != name):
            own, theirs = excess[name].to_numpy(), excess[rival].to_numpy()
            fit = least_squares(own, theirs[:, None])
            (alpha, beta), margin = fit.estimates, fit.margins[0]
            alphas = year * np.array([alpha, alpha - margin, alpha + margin])
            rows.append((name, rival, beta, *alphas, metrics.volatility(own - theirs, year)))
    columns = ["portfolio", "against", "beta", "alpha", "alpha_low", "alpha_high", "tracking_error"]
    return pd.DataFrame(rows, columns=columns)


def drawdowns(run: Run) -> pd.DataFrame:
    """Each portfolio's deepest falls, deepest first. One that lasts to the end has no `recovery`."""
    closes, rows = run.closes, []
    for name, returns in run.returns().items():
        for depth, peak, trough, recovery in metrics.worst_drawdowns(returns.to_numpy(), WORST):
            end = len(returns) if recovery is None else recovery
            recovered = pd.NaT if recovery is None else closes[recovery]
            rows.append((name, depth, closes[peak], closes[trough], recovered, end - peak))
    return pd.DataFrame(rows, columns=["portfolio", "depth", "peak", "trough", "recovery", "bars"])


def rolling_bars(run: Run) -> int:
    """The window of the rolling Sharpe ratio: the longest of three years, a year or a quarter that fits four times."""
    year, bars = run.terms["bars_per_year"], run.terms["test"]["bars"]
    fitting = [window for window in (3 * year, year, year / 4) if 3.9 * window <= bars]  # holidays shorten a year
    return max(round(fitting[0] if fitting else bars / 4), FEWEST_BARS)


def rolling_sharpe(run: Run) -> pd.DataFrame:
    window = run.excess_for_sharpe().rolling(rolling_bars(run))
    risk = window.std()
    ratio = window.mean() / risk.where(risk > 1e-9)  # a running sum leaves more rounding than `metrics.sharpe` allows
    return (ratio * np.sqrt(run.terms["bars_per_year"])).reset_index()


def exposure(run: Run) -> pd.DataFrame:
    """The headline's, as shares of wealth."""
    held = run.positions()
    long, short = held.clip(lower=0).sum(axis=1), held.clip(upper=0).sum(axis=1)
    return pd.DataFrame({"long": long, "short": short, "gross": long - short, "net": long + short}).reset_index()


def group_exposure(run: Run) -> pd.DataFrame:
    """The headline's net weight in each group."""
    return summed_by_group(run.positions(), run.groups).reset_index(allow_duplicates=True)


def summed_by_group(weights: pd.DataFrame, groups: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    return weights.T.groupby(np.array(group_of_each(weights.columns, groups))).sum(skipna=False).T


def group_of_each(tickers: Iterable[str], groups: Mapping[str, Sequence[str]]) -> list[str]:
    named = {ticker: group for group, members in groups.items() for ticker in members}
    return [named.get(ticker, UNGROUPED) for ticker in tickers]


def holdings(run: Run) -> pd.DataFrame:
    """What the headline or the yardstick held through the last test bar, the headline's largest first."""
    own, yardstick = (run.positions(name).iloc[-1] for name in (run.headline, run.yardstick))
    groups = group_of_each(own.index, run.groups)
    table = pd.DataFrame({"group": groups, "weight": own, "yardstick": yardstick, "tilt": own - yardstick})
    table = table[(own.abs() > LEAST_POSITION) | (yardstick.abs() > LEAST_POSITION)]
    table = table.sort_values("weight", key=lambda weights: -weights.abs().round(12), kind="stable")
    return table.rename_axis("ticker").reset_index()


TABLES: dict[str, Callable[[Run], pd.DataFrame]] = {
    table.__name__: table
    for table in (by_year, by_month, tail_risk, relative, drawdowns, rolling_sharpe, exposure, group_exposure, holdings)
}
