"""What an exhibit can show: each measure's heading and format, and those that sum up a run."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio import metrics
from benchmarl_pm.portfolio.record import BENCHMARK, EQUAL_WEIGHT
from benchmarl_pm.portfolio.selection import beats_luck
from benchmarl_pm.portfolio.similarity import correlation, mean_over_others
from benchmarl_pm.results import tables
from benchmarl_pm.results.folder import flatten
from benchmarl_pm.results.learner_figures import CURVE
from benchmarl_pm.results.performance_figures import while_solvent
from benchmarl_pm.results.run import NOMINAL_BPS, Run

BEST_ASSET = "best_asset"  # a yardstick that holds each bar's best asset, in hindsight and for free
DEFLATED = "deflated_sharpe"


class Measure(NamedTuple):
    heading: str
    style: str


class Contrast(NamedTuple):
    """A Sharpe ratio, less that of `rival` if there is one, with trades repriced at `bps` if that is given."""

    rival: str | None = None
    bps: float | None = None
    doubled: bool = False  # whether every fee is paid twice

    def excess(self, run: Run, rate: float = 0) -> pd.DataFrame:
        excess = run.excess_for_sharpe(bps=self.bps, rate=rate)
        return excess - run.fees().reindex(columns=excess.columns, fill_value=0) if self.doubled else excess


SHARPES = {
    "sharpe": Contrast(),
    "sharpe_before_fees": Contrast(bps=0),
    "sharpe_at_5_bps": Contrast(bps=NOMINAL_BPS),
    "sharpe_at_double_fees": Contrast(doubled=True),
    "over_equal_weight": Contrast(EQUAL_WEIGHT),
    "over_equal_weight_at_5_bps": Contrast(EQUAL_WEIGHT, NOMINAL_BPS),
    "over_benchmark": Contrast(BENCHMARK),
}

# Each is at this place in metrics.json, where {} is the portfolio.
_STORED = {name: f"test.{{}}.{name}" for name in tables.METRICS if name not in SHARPES} | {
    "objective": "objective",
    "training_frames": "training.frames",
    "training_seconds": "training.seconds",
    "validation_sharpe": "validation.{}.sharpe",
    "effective_bets": "statistics.{}.effective_bets",
    "break_even_bps": "statistics.{}.break_even_bps",
    "agent_correlation": "diversity.correlation",
    "agent_distance": "diversity.tv",
    "asset_correlation": "hierarchy.regime.correlation",
    "dispersion": "hierarchy.regime.dispersion",
    "signal": "hierarchy.regime.signal",
    "momentum_autocorrelation": "hierarchy.regime.momentum_autocorrelation",
    "consensus_share": "hierarchy.mode_shares.consensus",
    "mode_switches": "hierarchy.mode_switches",
}
_YEARLY: dict[str, tuple[str, Callable]] = {
    "yearly_return": ("total_return", np.mean),
    "yearly_sharpe": ("sharpe", np.mean),
    "yearly_volatility": ("volatility", np.mean),
    "worst_yearly_drawdown": ("max_drawdown", np.min),
}
OF_SPAN = (*SHARPES, "total_return", "volatility", "max_drawdown", "weight_change")
OF_RUN = (*SHARPES, *_STORED, *_YEARLY, "return_gap", "return_correlation", "tilt", "share_of_best", DEFLATED)

_HEADINGS = tables.METRICS | {
    "sharpe_at_5_bps": ("Sharpe at 5 bp", ".3f"),
    "sharpe_at_double_fees": ("Sharpe at double fees", ".3f"),
    DEFLATED: ("Deflated Sharpe ratio", ".3f"),
    "return_correlation": ("Correlation of the agents' returns", ".2f"),
    "over_equal_weight": ("Sharpe less equal weight's", "+.3f"),
    "over_equal_weight_at_5_bps": ("Sharpe less equal weight's, at 5 bp", "+.3f"),
    "over_benchmark": ("Sharpe less the benchmark's", "+.3f"),
    "objective": ("Validation objective", ".4f"),
    "training_frames": ("Frames", ",.0f"),
    "training_seconds": ("Seconds of training", ".1f"),
    "validation_sharpe": ("Validation Sharpe", ".3f"),
    "effective_bets": ("Effective bets", ".2f"),
    "break_even_bps": ("Fee that ends the edge (bp)", ".1f"),
    "agent_correlation": ("Agents' absolute correlation", ".3f"),
    "agent_distance": ("Agents' TV distance", ".4f"),
    "return_gap": ("Gap between agents' total returns", ".1%"),
    "tilt": ("TV distance from equal weights", ".1%"),
    "share_of_best": ("Share of the best possible log growth", ".1%"),
    "yearly_return": ("Mean yearly return", ".1%"),
    "yearly_sharpe": ("Mean yearly Sharpe", ".3f"),
    "yearly_volatility": ("Mean yearly volatility", ".1%"),
    "worst_yearly_drawdown": ("Worst year's drawdown", ".1%"),
    "asset_correlation": ("Assets' mean correlation", ".2f"),
    "dispersion": ("Dispersion, a year", ".2f"),
    "signal": ("Routing signal", ".3f"),
    "momentum_autocorrelation": ("Momentum autocorrelation", ".2f"),
    "consensus_share": ("Decisions by consensus", ".0%"),
    "mode_switches": ("Mode switches", ".0f"),
    "wealth": ("Wealth, from a start of 1", ".2f"),
    "lead": ("Wealth ÷ equal weight's", ".3f"),
    "return": ("Net return per bar", ".2%"),
    "weight": ("Weight", ".1%"),
    **CURVE,
    "realised": ("Realised return, a year", ".1%"),
    "direct": ("Direct estimate, a year", ".1%"),
    "ips": ("IPS estimate, a year", ".1%"),
    "self_normalised": ("Self-normalised estimate, a year", ".1%"),
    "doubly_robust": ("Doubly robust estimate, a year", ".1%"),
    "calibration": ("Correlation with the realised value", ".2f"),
    "calibration_within_split": ("Correlation within a split", ".2f"),
}
MEASURES = {name: Measure(*found) for name, found in _HEADINGS.items()}


def of_run(run: Run, portfolio: str, measure: str, trials: int = 1) -> float:
    """One of `OF_RUN`; NaN where the run has no such figure."""
    if measure in SHARPES:
        return of_span(run, portfolio, measure, slice(None))
    if measure in _YEARLY:
        each, summary = _YEARLY[measure]
        if measure == "worst_yearly_drawdown" and portfolio in run.ruined:
            return -1.0
        return float(summary([of_span(run, portfolio, each, bars) for bars in years(run).values()]))
    if measure == "return_gap":
        totals = [run.metrics["test"][agent]["total_return"] for agent in run.agents]
        return float(np.ptp(totals)) if len(totals) > 1 else np.nan
    if measure == "return_correlation":
        return _return_correlation(run) if portfolio == run.headline or portfolio in run.agents else np.nan
    if measure == DEFLATED:
        return beats_luck(run.excess_for_sharpe()[portfolio].to_numpy(), trials)
    if measure == "tilt":
        return _tilt(run, portfolio)
    if measure == "share_of_best":
        if portfolio in run.ruined:
            return np.nan
        own, best = (np.log1p(net_returns(run, name)).sum() for name in (portfolio, BEST_ASSET))
        return own / best
    stored = flatten(run.metrics).get(_STORED[measure].format(portfolio))
    return np.nan if stored is None else stored


def _return_correlation(run: Run) -> float:
    """The mean over pairs of agents. Long-only books are compared by their returns less equal weight's."""
    if len(run.agents) < 2:
        return np.nan
    returns, least = run.returns(), run.flat_settings["task.limits.min_weight"]
    is_long = run.flat_settings["task.action"] == "softmax" or (least is not None and least >= 0)
    own = returns[run.agents].sub(returns[EQUAL_WEIGHT] if is_long else 0, axis=0)
    return float(mean_over_others(correlation(own.to_numpy().T)).mean())


def _tilt(run: Run, portfolio: str) -> float:
    """Equal weights hold cash only where the task makes it an asset."""
    held = while_solvent(run, portfolio).dropna().to_numpy()
    assets = held.shape[1] if run.flat_settings.get("task.cash") else len(run.terms["tickers"])
    equal = (np.arange(held.shape[1]) < assets) / assets
    return float(abs(held - equal).sum(1).mean() / 2) if len(held) else np.nan


def of_span(run: Run, portfolio: str, measure: str, bars: slice | np.ndarray) -> float:
    """One of `OF_SPAN`, on some of the test period's bars."""
    year = run.terms["bars_per_year"]
    if measure in SHARPES:
        rival, excess = SHARPES[measure].rival, SHARPES[measure].excess(run).iloc[bars]
        ratios = {name: metrics.sharpe(series.to_numpy(), year) for name, series in excess.items()}
        return ratios[portfolio] - (ratios.get(rival, np.nan) if rival else 0)
    if measure == "weight_change":
        return (
            np.nan if portfolio == BENCHMARK else metrics.weight_change(while_solvent(run, portfolio).to_numpy()[bars])
        )
    whole = run.returns()[portfolio].to_numpy()
    net, ruined = whole[bars], np.logical_or.accumulate(whole <= -1)[bars]
    is_gone = ruined[0] and net[0] > -1  # since before these bars
    if is_gone or (measure == "volatility" and ruined.any()):
        return np.nan
    return metrics.volatility(net, year) if measure == "volatility" else getattr(metrics, measure)(net)


def years(run: Run, together: int = 1) -> dict[int, np.ndarray]:
    """The positions of the test bars of each calendar year, or of each span of `together` years, by its first."""
    returns = run.returns()
    return returns.groupby(returns.index.year // together * together).indices


def net_returns(run: Run, portfolio: str) -> pd.Series:
    returns = run.returns()
    if portfolio != BEST_ASSET:
        return returns[portfolio]
    assert run.folder, "a study's runs are all written"
    market = Inputs.open(run.folder).market
    return pd.Series(market.returns.max(1), market.dates)[returns.index]
