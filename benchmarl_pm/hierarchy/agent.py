"""The agent: every mode trades a shadow portfolio, and the live book follows the one that is chosen."""

from dataclasses import dataclass

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.hierarchy import regime
from benchmarl_pm.hierarchy.meta import follow_the_winner
from benchmarl_pm.hierarchy.modes import MODES, Desk
from benchmarl_pm.hierarchy.settings import Settings
from benchmarl_pm.portfolio import Exchange, Ledger, Strategy, backtest
from benchmarl_pm.portfolio.covariance import require_history
from benchmarl_pm.portfolio.solver import Attempts, Unsolved


@dataclass(frozen=True, eq=False)
class Book:
    ledger: Ledger
    attempts: Attempts


@dataclass(frozen=True, eq=False)
class Run:
    """One period of trading. `modes` and `regimes` have an entry for each decision's close."""

    bars: range
    live: Book
    shadows: dict[str, Book]
    modes: dict[int, str]
    regimes: dict[int, regime.Regime]


class Agent:
    def __init__(
        self,
        settings: Settings,
        exchange: Exchange,
        seed: int,
        advice: np.ndarray | None = None,
        factors: np.ndarray | None = None,
    ) -> None:
        self.settings, self.exchange, self.market, self.seed = settings, exchange, exchange.market, seed
        self.desk = Desk(settings, exchange, seed, advice, factors)
        if settings.mode == "policy" and "mode" not in self.desk.advice:
            raise InputError(
                "algorithm.mode=policy needs a trained run: set algorithm.policy.run to its folder, and keep `mode` "
                "in algorithm.policy.roles"
            )
        candidates = {
            "adaptive": ["optimizer", "consensus", "alpha", *["policy"] * ("mode" in self.desk.advice)],
            "regime": ["optimizer", "consensus"],
        }
        self.modes = {name: MODES[name](self.desk) for name in candidates.get(settings.mode, [settings.mode])}

    def trade(self, bars: range) -> Run:
        settings, market = self.settings, self.market
        warm_up = settings.selection.warm_up(market, bars.start) if settings.mode == "adaptive" else 0
        require_history(market, bars, max(settings.lookback, self.desk.horizon) + warm_up)
        closes = self.exchange.decision_closes(bars)
        regimes = {close: regime.measure(market, close, settings.lookback) for close in closes.tolist()}
        shadows = {name: self._book(mode, bars) for name, mode in self.modes.items()}
        if settings.mode in shadows:
            return Run(bars, shadows[settings.mode], shadows, dict.fromkeys(regimes, settings.mode), regimes)
        if settings.mode == "regime":
            modes = {close: settings.regime.choose(statistics) for close, statistics in regimes.items()}
        else:
            records = {name: self._record(name, book.ledger, bars, warm_up) for name, book in shadows.items()}
            modes = follow_the_winner(records, settings.selection.reviews(market, closes), closes)
        return Run(bars, self._book(self._following(shadows, modes), bars), shadows, modes, regimes)

    def _book(self, strategy: Strategy, bars: range) -> Book:
        attempts = Attempts(strategy)
        return Book(backtest(attempts, self.exchange, bars), attempts)

    def _record(self, name: str, ledger: Ledger, bars: range, warm_up: int) -> np.ndarray:
        """A mode's excess returns on the market's rows, from one window before the period; NaN where it has none."""
        returns, before = np.full(len(self.market), np.nan), range(bars.start - warm_up, bars.start)
        returns[before.start : before.stop] = self._book(self.modes[name], before).ledger.net
        returns[bars.start : bars.stop] = ledger.net
        if name == "policy":  # merely holding on, while it may not be used, earns it no record
            returns[1:][np.isnan(self.desk.advice["mode"][:-1, 0])] = np.nan
        return returns - self.market.risk_free

    def _following(self, shadows: dict[str, Book], modes: dict[int, str]) -> Strategy:
        def decide(close: int, holdings: np.ndarray) -> np.ndarray | None:
            attempts = shadows[modes[close]].attempts
            if close in attempts.failures:
                raise Unsolved(attempts.failures[close])
            targets = attempts.orders[close]
            # After a switch the live book's holdings are not the shadow's, so its turnover limit binds differently.
            return None if targets is None else self.desk.region(close, holdings).project(targets)

        return decide
