"""An expert gives only a mean. The rest of its message is measured from its record, so it cannot flatter itself."""

from typing import NamedTuple

import numpy as np

from benchmarl_pm.core.errors import RunError
from benchmarl_pm.hierarchy.experts import Expert, ExpertView
from benchmarl_pm.hierarchy.information import Information
from benchmarl_pm.market.features import lag, rolling_mean
from benchmarl_pm.portfolio.covariance import LEAST_VARIANCE, SEASONING


class Messages(NamedTuple):
    """Each array is (..., assets, experts) and per holding period. An expert abstains where its variance is NaN."""

    mean: np.ndarray
    variance: np.ndarray  # mean squared error
    confidence: np.ndarray  # share of right signs less share of wrong ones, or 0
    capacity: np.ndarray  # traded value over the share of periods in which the view flips; infinite without volume
    cost: np.ndarray  # the signal cost times that share

    def at(self, close: int) -> Messages:
        return Messages(*(array[close] for array in self))


def poll(experts: dict[str, Expert], information: Information, ridge: np.ndarray, skill: float) -> np.ndarray:
    """Every expert's forecast at every close, (bars, assets, experts)."""
    market = information.market
    means = np.empty((*market.close.shape, len(experts)))
    with np.errstate(divide="ignore", invalid="ignore"):
        for close in range(len(market)):
            past = ExpertView.at(close, information, ridge, skill)
            for column, (name, expert) in enumerate(experts.items()):
                forecast = expert.forecast(past)
                if np.shape(forecast) != (len(market.tickers),):
                    raise RunError(
                        f"the expert {name} gave a forecast of shape {np.shape(forecast)} on {past.date}: it must "
                        f"give one number for each of the {len(market.tickers)} assets, NaN to abstain"
                    )
                means[close, :, column] = forecast
    return np.where(np.isfinite(means) & market.eligible[..., None], means, np.nan)


def messages(means: np.ndarray, information: Information, signal_cost_bps: float) -> Messages:
    """Complete the forecasts `means` from those whose holding period ended inside the look-back window."""
    market, horizon = information.market, information.horizon

    def usual(values: np.ndarray) -> np.ndarray:
        return rolling_mean(values, information.lookback, least=SEASONING)

    traded = np.full(market.close.shape, np.nan) if market.volume is None else usual(market.volume * market.close)
    traded[np.isnan(traded)] = np.inf
    variance, confidence, capacity, cost = (np.empty(means.shape) for _ in range(4))
    for expert in range(means.shape[-1]):  # one at a time, which bounds the memory
        mean = np.ascontiguousarray(means[..., expert])
        issued, outcomes = lag(mean, horizon), information.outcomes
        flips = np.nan_to_num(usual(abs(np.sign(mean) - np.sign(issued)) / 2), nan=1)
        variance[..., expert] = np.where(np.isnan(mean), np.nan, usual((outcomes - issued) ** 2).clip(LEAST_VARIANCE))
        confidence[..., expert] = usual(np.sign(issued * outcomes)).clip(0)
        capacity[..., expert] = traded * horizon / flips.clip(1 / information.lookback)
        cost[..., expert] = signal_cost_bps / 1e4 * flips
    return Messages(means, variance, confidence, capacity, cost)
