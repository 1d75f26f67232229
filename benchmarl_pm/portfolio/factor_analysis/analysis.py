"""One factor, judged on the dates, assets, lags and costs of a task."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import Market
from benchmarl_pm.portfolio.costs import BASIS_POINT
from benchmarl_pm.portfolio.factor_analysis.correlations import (
    FEWEST_ASSETS,
    RankedValues,
    later_returns,
    mean_interval,
)
from benchmarl_pm.portfolio.factor_analysis.leaks import Leak, changes, find_leak
from benchmarl_pm.portfolio.factor_analysis.quantiles import ALL, SPREAD, Quantiles, Traded, trade
from benchmarl_pm.portfolio.schedule import bars_per_decision
from benchmarl_pm.portfolio.simulator import Simulator
from benchmarl_pm.portfolio.statistics import HIGHEST_BPS, Interval, sharpe_interval

USUAL_QUANTILES = 5
_HORIZONS_IN_A_YEAR = (252, 52, 12, 4, 2)  # from a day to half a year
_UNDEFINED = Interval(np.nan)


@dataclass(frozen=True, eq=False)
class Analysis:
    """The figures of one factor. An IC is the rank correlation of its values with later returns, across assets."""

    name: str
    holding: int  # bars from one decision to the next
    ic: pd.DataFrame  # a row for each decision, and a column for each horizon in bars
    by_horizon: dict[int, Interval]  # the mean IC
    by_delay: dict[int, Interval]  # the mean IC over one holding period, if the trade is so many bars later
    shuffled_p_value: float
    leak: Leak | None
    just_missed: bool  # whether most new values are first seen on the bar after a decision, and wait for the next
    direction: int  # 1 if the spread buys the top quantile and sells the bottom; −1 if the IC is clearly negative
    quantiles: pd.DataFrame  # a row for each, lowest first. Returns are yearly, less those of all assets with a value
    spread: pd.DataFrame  # its gross and net return on each bar, up to its ruin
    ruined_on: pd.Timestamp | None  # when the spread lost all its capital. Its yearly figures are then NaN
    spread_returns: dict[str, Interval]  # gross and net, yearly
    spread_sharpe: Interval  # net
    spread_turnover: float  # a year
    break_even_bps: float
    by_decision: pd.DataFrame  # the coverage, age, autocorrelation and turnover of the values

    @property
    def mean_ic(self) -> Interval:
        """Over the holding period: the one figure that is tested, so that no horizon is picked for its result."""
        return self.by_horizon[self.holding]

    @property
    def p_value(self) -> float:
        """Luck must be ruled out both over dates and over assets."""
        return float(np.maximum(self.mean_ic.p_value, self.shuffled_p_value))


def analyse(
    name: str,
    published: np.ndarray,
    simulator: Simulator,
    bars: range,
    *,
    lag_days: int,
    horizons: Sequence[int] | None = None,
    quantiles: int | None = None,
) -> Analysis:
    """`published` is the factor as known at each close, (bars, assets). No return after the market's end is used."""
    market, holding = simulator.market, bars_per_decision(simulator.market, simulator.rebalance)
    known = np.where(market.eligible & np.isfinite(published), published, np.nan)
    closes = _from_first_ranking(name, known, simulator.decision_closes(bars), simulator)
    values, entries = known[closes], closes + simulator.lag
    assets, eligible = np.isfinite(values).sum(1), market.eligible[closes].sum(1)
    count = _quantile_count(name, quantiles, assets)

    ranked = RankedValues(values)

    def ic_of(horizon: int, delay: int = 0) -> np.ndarray:
        return ranked.correlations(later_returns(market, entries + delay, horizon))

    horizons = _horizons(horizons, market, holding, room=len(market) - 1 - entries[0])
    ic = pd.DataFrame({horizon: ic_of(horizon) for horizon in horizons}, market.dates[closes].rename("date"))
    by_horizon = {horizon: mean_interval(ic[horizon].to_numpy(), -(-horizon // holding)) for horizon in horizons}
    by_delay = {0: by_horizon[holding]} | {delay: mean_interval(ic_of(holding, delay)) for delay in horizons}

    direction = -1 if by_horizon[holding].high < 0 else 1
    traded = trade(Quantiles(values, count), closes, simulator, direction)
    spread, is_ruined = _spread(traded, market), traded.ruin is not None
    year = market.bars_per_year
    is_new = changes(published)
    renewals = np.flatnonzero(is_new[closes[0] :].any(1)) + closes[0]
    by_decision = {
        "eligible": eligible,
        "assets": assets,
        "coverage": assets / np.maximum(eligible, 1),
        "age": _median_ages(is_new, closes, ranked.present),
        "autocorrelation": ranked.correlations(pd.DataFrame(values).shift().to_numpy()),
        "bottom_turnover": np.r_[np.nan, traded.replaced[:, 0]],
        "top_turnover": np.r_[np.nan, traded.replaced[:, -1]],
    }
    return Analysis(
        name=name,
        holding=holding,
        ic=ic,
        by_horizon=by_horizon,
        by_delay=by_delay,
        shuffled_p_value=ranked.shuffled_p_value(later_returns(market, entries, holding)),
        leak=find_leak(published, market, closes[0], lag_days),
        just_missed=holding > 2 and 2 * len(np.intersect1d(renewals - 1, closes)) > len(renewals),
        direction=direction,
        quantiles=_quantile_table(traded, year),
        spread=spread,
        ruined_on=spread.index[-1] if is_ruined else None,
        spread_returns={
            kind: _UNDEFINED if is_ruined else mean_interval(spread[kind].to_numpy() * year) for kind in spread
        },
        spread_sharpe=_UNDEFINED if is_ruined else sharpe_interval(spread["net"].to_numpy(), year),
        spread_turnover=float(traded.turnover[: len(spread), SPREAD].mean() * year),
        break_even_bps=np.nan if is_ruined else _break_even_bps(traded),
        by_decision=pd.DataFrame(by_decision, ic.index),
    )


def _from_first_ranking(name: str, known: np.ndarray, closes: np.ndarray, simulator: Simulator) -> np.ndarray:
    """`closes` from the first at which the factor tells some assets apart."""
    market, values = simulator.market, known[closes]
    differ = np.fmax.reduce(values, 1) > np.fmin.reduce(values, 1)
    ranks = differ & (np.isfinite(values).sum(1) >= FEWEST_ASSETS)
    holding = bars_per_decision(market, simulator.rebalance)
    if not (ranks & (closes + simulator.lag + holding < len(market))).any():
        raise InputError(
            f"{name} ranks nothing from {market.dates[closes[0]]:%Y-%m-%d} to {market.dates[-1]:%Y-%m-%d}: no decision "
            f"with a holding period after it has values for {FEWEST_ASSETS} assets or more that are not all the same. "
            "Give such values for those dates, or move task.train and task.validation"
        )
    return closes[ranks.argmax() :]


def _quantile_count(name: str, asked: int | None, assets: np.ndarray) -> int:
    usual_assets = int(np.median(assets[assets >= FEWEST_ASSETS]))
    if asked is None:
        return int(np.clip(usual_assets // 2, 2, USUAL_QUANTILES))
    if not 2 <= asked <= usual_assets:
        raise InputError(f"{name} has values for {usual_assets} assets, so ask for 2 to {usual_assets} quantiles")
    return asked


def _horizons(asked: Sequence[int] | None, market: Market, holding: int, room: int) -> list[int]:
    """In bars, and always with the holding period. `room` is the longest that fits after the first trade."""
    if asked is None:
        usual = {1, *(round(market.bars_per_year / count) for count in _HORIZONS_IN_A_YEAR)}
        asked = [horizon for horizon in usual if 1 <= horizon <= room / 2]
    elif not all(1 <= horizon <= room for horizon in asked):
        raise InputError(f"each horizon must be from 1 to {room:,} bars, which is all that follows the first trade")
    return sorted({holding, *asked})


def _spread(traded: Traded, market: Market) -> pd.DataFrame:
    returns = {"gross": traded.gross[:, SPREAD], "net": traded.net[:, SPREAD]}
    spread = pd.DataFrame(returns, market.dates[traded.rows].rename("date"))
    if traded.ruin is None:
        return spread
    all_of_it = spread["net"].iloc[traded.ruin]  # the simulator writes off what is lost beyond the capital
    return spread.iloc[: traded.ruin + 1].clip(lower=all_of_it)


def _quantile_table(traded: Traded, bars_per_year: float) -> pd.DataFrame:
    rows = []
    for book, replaced in enumerate(traded.replaced.T):
        row: dict[str, float] = {}
        for kind, returns in ("gross", traded.gross), ("net", traded.net):
            found = mean_interval((returns[:, book] - traded.gross[:, ALL]) * bars_per_year)
            row |= {kind: found.estimate, f"{kind}_low": found.low, f"{kind}_high": found.high}
        turnover = traded.turnover[:, book].mean() * bars_per_year
        rows.append(row | {"replaced": pd.Series(replaced).mean(), "turnover": turnover})
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="quantile"))


def _break_even_bps(traded: Traded) -> float:
    """The fee on every unit traded that, with the task's other costs, would take all of the spread's mean return."""
    before_fees = (traded.net + traded.fees)[:, SPREAD].sum()
    turnover = traded.turnover[:, SPREAD].sum()
    return float(np.clip(before_fees / turnover / BASIS_POINT, 0, HIGHEST_BPS)) if turnover else np.nan


def _median_ages(is_new: np.ndarray, closes: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Bars since a value last changed. Values hold until the next, so coverage alone would not show a dead feed."""
    rows = np.arange(len(is_new))[:, None]
    ages = (rows - np.maximum.accumulate(rows * is_new))[closes]
    return np.ma.median(np.ma.array(ages, float, mask=~covered), 1).filled(np.nan)
