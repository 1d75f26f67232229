"""Portfolios of a factor's quantiles, traded through the simulator."""

from typing import NamedTuple

import numpy as np

from benchmarl_pm.portfolio.factor_analysis.correlations import FEWEST_ASSETS, places
from benchmarl_pm.portfolio.simulator import Simulator


class Quantiles:
    """Each date's assets in `count` groups by their values, (dates, assets), cut where pandas' `qcut` cuts them."""

    def __init__(self, values: np.ndarray, count: int) -> None:
        self.count = count
        self._below, self._through = places(values)
        self._assets = np.isfinite(values).sum(1)

    def weights(self, date: int) -> np.ndarray:
        """(quantiles, assets): equal weights of each, lowest first; all 0 on a date with too few assets.

        Tied assets share their places, so that neither the order of the tickers nor chance decides between them.
        """
        assets, below, through = self._assets[date], self._below[date], self._through[date]
        if assets < max(self.count, FEWEST_ASSETS):
            return np.zeros((self.count, len(below)))
        edges = np.arange(self.count + 1)[:, None] * (assets - 1) // self.count + 1
        edges[0] = 0
        shared_places = (np.minimum(through, edges[1:]) - np.maximum(below, edges[:-1])).clip(0)
        return shared_places / (through - below) / np.diff(edges, axis=0)


class Traded(NamedTuple):
    """(bars, books), as shares of wealth. The books are each quantile, the spread, and all that have a value."""

    rows: range  # the market's, on which these returns fall
    gross: np.ndarray  # in excess of the risk-free rate
    net: np.ndarray
    fees: np.ndarray
    turnover: np.ndarray
    replaced: np.ndarray  # (decisions − 1, quantiles): the share of a quantile that is new; NaN if it was or is empty
    ruin: int | None  # the place among `rows` of the first bar on which the spread lost all its capital


SPREAD, ALL = -2, -1  # their places among the books


def trade(quantiles: Quantiles, closes: np.ndarray, simulator: Simulator, direction: int) -> Traded:
    """From cash at the first of `closes` to the market's end. The spread is `direction` × (top − bottom).

    Every bar starts from the task's capital, so that a factor's past gains do not change what its trades cost.
    """
    market = simulator.market
    decisions = {close: date for date, close in enumerate(closes.tolist())}
    account = simulator.open(closes[:1], quantiles.count + 2)
    account = account._replace(holdings=np.zeros_like(account.holdings))
    capital, previous = account.wealth, np.zeros((quantiles.count, len(market.tickers)))
    outcomes, replaced, is_ruined = [], [], []
    for close in range(closes[0], len(market) - 1):
        targets = None
        if close in decisions:
            weights = quantiles.weights(decisions[close])
            covered = weights.any(0)
            books = [weights, direction * (weights[-1] - weights[0]), covered / covered.sum().clip(1)]
            targets = np.vstack(books)[None]
            replaced.append(_new_share(weights, previous))
            previous = weights
        account, outcome = simulator.step(account._replace(wealth=capital), targets)
        is_ruined.append(account.wealth[0, SPREAD] <= 0)
        rate = simulator.next_rate[close]
        outcomes.append(np.vstack([outcome.gross - rate, outcome.net - rate, outcome.fees, outcome.traded]))
    gross, net, fees, turnover = np.stack(outcomes, 1)[:, simulator.lag :]
    rows = range(closes[0] + 1 + simulator.lag, len(market))
    ruin = is_ruined.index(True) - simulator.lag if any(is_ruined) else None
    return Traded(rows, gross, net, fees, turnover, np.array(replaced)[1:], ruin)


def _new_share(weights: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """The weight of each quantile in assets that it did not hold."""
    if not (weights.any() and previous.any()):
        return np.full(len(weights), np.nan)
    return (weights * (previous == 0)).sum(1)
