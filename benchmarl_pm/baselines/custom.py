"""The user's own strategies: a class, a function, a table of weights, a skfolio estimator, or constant weights."""

import copy
import pickle
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import tzinfo
from inspect import isfunction
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarl_pm.baselines.baseline import Baseline, OneBook
from benchmarl_pm.baselines.weight_table import WeightTable
from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.core.schema import lookup
from benchmarl_pm.market.bars import some, stamp
from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio import Simulator, Strategy
from benchmarl_pm.portfolio.covariance import Lookback, trailing_returns
from benchmarl_pm.portfolio.record import CASH

GIVEN_IN_PYTHON = ", given in Python"  # ends the recorded name of a strategy that cannot be imported
ESTIMATOR_LOOKBACK = 180  # bars, as for the built-in baselines


@dataclass(frozen=True, kw_only=True)
class Fixed(Baseline):
    weights: dict[str, float] | None

    def build(self, name: str, simulator: Simulator) -> Strategy:
        if not self.weights:
            raise InputError(f"{name} needs its weights, as in 'algorithm.weights={{SPY:0.6,TLT:0.4}}'")
        tickers = simulator.market.tickers
        if unknown := [ticker for ticker in self.weights if ticker not in tickers]:
            raise InputError(f"{name}: the weights name {some(unknown)}, but the task's assets are {some(tickers)}")
        targets = np.array([self.weights.get(ticker, 0.0) for ticker in tickers])
        return OneBook(name, lambda past, holdings: targets)


@dataclass(frozen=True, kw_only=True)
class Custom(Baseline):
    strategy: str | None
    options: dict[str, Any] | None
    lookback: Lookback | None

    def build(self, name: str, simulator: Simulator) -> Strategy:
        if self.strategy is None:
            raise InputError("algorithm=custom needs algorithm.strategy=module.Name")
        if self.strategy.endswith(GIVEN_IN_PYTHON):
            raise InputError(f"the run's strategy was {self.strategy}: name it with algorithm.strategy=module.Name")
        found: Any = lookup(self.strategy, {}, "algorithm.strategy")
        if isinstance(found, type):
            with _blamed(self.strategy, "could not be made"):
                found = found(**self.options or {})
        elif self.options:
            raise InputError(f"algorithm.options are for a class, which {self.strategy} is not")
        return adapted(found, name, simulator, self.lookback)


def adapted(
    own: Any, name: str, simulator: Simulator, lookback: int | None = None, zone: tzinfo | str | None = None
) -> Strategy:
    """Any of the user's kinds of strategy, behind the one interface. `zone` is that of the market's clock, if known."""
    if isinstance(own, pd.DataFrame):
        return WeightTable(own, name, simulator, zone)
    if isinstance(own, Mapping | pd.Series):
        return _Checked(name, lambda past, holdings: own, None, 0)
    if hasattr(own, "targets"):
        return _Checked(name, own.targets, getattr(own, "fit", None), lookback or 0)
    if hasattr(own, "fit") and hasattr(own, "get_params"):
        bars = lookback or ESTIMATOR_LOOKBACK
        return _Checked(name, lambda past, holdings: _estimated(own, past, holdings, bars), None, bars)
    if callable(own):
        return _Checked(name, own, None, lookback or 0)
    raise InputError(
        f"a {type(own).__name__} is no strategy. Give an object with a method targets(past, holdings), a function of "
        "those two, constant weights by ticker, a DataFrame of weights, a skfolio estimator or an algorithm's name"
    )


def remembers(strategy: Strategy, past: Past, holdings: np.ndarray) -> bool:
    """Whether `strategy` is an object of the user's that deciding changes."""
    if not isinstance(strategy, _Checked) or isfunction(strategy._decide):
        return False
    try:
        twin = copy.deepcopy(strategy)
        twin.fit(past)
        before = pickle.dumps(twin._decide)
        twin.targets(past, holdings)
        return pickle.dumps(twin._decide) != before
    except pickle.PicklingError, TypeError, AttributeError:  # there is no telling
        return True


class _Checked(Strategy):
    """Calls the user's code, and turns whatever goes wrong there into a short message with the date."""

    def __init__(self, name: str, decide: Callable, fit: Callable | None, history: int) -> None:
        self.books, self.history, self._decide, self._fit = (name,), history, decide, fit
        self.is_fitted = fit is not None

    def fit(self, past: Past) -> None:
        if self._fit:
            with _blamed(self.headline, "failed to fit", past):
                self._fit(past)

    def targets(self, past: Past, holdings: np.ndarray) -> np.ndarray | None:
        with _blamed(self.headline, "failed", past):
            wanted = self._decide(past, past.by_ticker(holdings[0]))
        if wanted is None:
            return None
        try:
            return _as_weights(wanted, past)
        except (TypeError, ValueError) as error:
            raise RunError(f"on {stamp(past.date)}, the strategy {self.headline} returned {error}") from None


def _as_weights(wanted: Any, past: Past) -> np.ndarray:
    """An asset that is not named gets 0. So does NaN for one that cannot be bought, since that changes nothing."""
    if isinstance(wanted, Mapping) or (isinstance(wanted, pd.Series) and not wanted.index.equals(past.columns)):
        wanted = _in_order(wanted, past.tickers)
    if isinstance(wanted, pd.DataFrame) or np.shape(wanted) != (len(past.tickers),):
        raise ValueError(
            f"a {type(wanted).__name__} of shape {np.shape(wanted)}. It must return a Series by ticker, "
            f"{len(past.tickers)} weights in the order of past.tickers, or None"
        )
    try:
        weights = np.asarray(wanted, float)
    except TypeError, ValueError:
        raise ValueError("weights that are not numbers") from None
    undefined = ~np.isfinite(weights)
    if len(faulty := np.flatnonzero(undefined & past.arrays["eligible"][-1])):
        names = some([past.tickers[asset] for asset in faulty])
        raise ValueError(f"{'NaN' if np.isnan(weights[faulty[0]]) else 'infinity'} for {names}. Give 0 for no position")
    return np.where(undefined, 0, weights)


def _in_order(named: Mapping | pd.Series, tickers: tuple[str, ...]) -> list:
    given = {str(ticker): weight for ticker, weight in named.items()}
    if len(given) < len(named):
        raise ValueError("two weights for one ticker")
    weights = [given.pop(ticker, 0) for ticker in tickers]
    given.pop(CASH, None)  # which is always the remainder
    if given:
        raise ValueError(f"a weight for {some(list(given))}, which is not among the assets: {some(tickers)}")
    return weights


def _estimated(estimator: Any, past: Past, holdings: pd.Series, lookback: int) -> pd.Series | None:
    """A fresh copy of a skfolio estimator, fitted on the trailing returns of the assets that can be bought."""
    returns, seasoned = trailing_returns(past, lookback)
    if not seasoned.any():
        return None
    window = pd.DataFrame(returns, past.dates[-lookback:], past.tickers).loc[:, seasoned]
    fitted = copy.deepcopy(estimator)
    if getattr(fitted, "needs_previous_weights", False):
        fitted.set_params(previous_weights=holdings[seasoned].to_numpy())
    return pd.Series(fitted.fit(window).weights_, window.columns)


@contextmanager
def _blamed(name: str, failure: str, past: Past | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename != __file__] or frames
        place = f"{Path(own[0].filename).name}, line {own[0].lineno}"
        when = "" if past is None else f" on {stamp(past.date)}, with {len(past.dates):,} bars of history"
        raise RunError(f"the strategy {name} {failure}{when} ({place}): {type(error).__name__}: {error}") from error
