"""The agent: every mode trades a shadow book, and the live book follows the one that is chosen."""

from functools import partial

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.hierarchy import regime
from benchmarl_pm.hierarchy.audit import Audit, Decision
from benchmarl_pm.hierarchy.meta import winner
from benchmarl_pm.hierarchy.modes import MODES, Context, Mode
from benchmarl_pm.hierarchy.settings import HierarchySettings
from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio import Findings, Ledger, Simulator, Strategy, backtest
from benchmarl_pm.portfolio.program import Unsolved
from benchmarl_pm.portfolio.solver import Attempts


class Shadows(Strategy):
    """A book for each mode. One whose rebalance has no solution keeps its holdings."""

    def __init__(self, modes: dict[str, Mode]) -> None:
        self.modes, self.books = modes, tuple(modes)

    def begin(self, bars: range) -> None:
        self.attempts = {name: Attempts() for name in self.modes}

    def targets(self, past: Past, holdings: np.ndarray) -> np.ndarray:
        targets = np.full(holdings.shape, np.nan)
        for row, (name, mode) in enumerate(self.modes.items()):
            if (wanted := self.attempts[name].at(past.row, partial(mode.targets, past, holdings[row]))) is not None:
                targets[row] = wanted
        return targets


class Agent(Strategy):
    """`advice` is a trained policy's (bars, assets) weights at each close, NaN where it may not be used."""

    def __init__(
        self, name: str, settings: HierarchySettings, simulator: Simulator, seed: int, advice: np.ndarray | None = None
    ) -> None:
        self.settings, self.simulator, self.advice = settings, simulator, advice
        self.context = context = Context(settings, simulator, seed, advice)
        if settings.mode == "policy" and "mode" not in context.advice:
            raise InputError(
                "algorithm.mode=policy needs a trained run: set algorithm.policy.run to its folder, and keep `mode` "
                "in algorithm.policy.roles"
            )
        candidates = {
            "adaptive": ["optimizer", "consensus", "alpha", *["policy"] * ("mode" in context.advice)],
            "regime": ["optimizer", "consensus"],
        }
        self.switches = settings.mode in candidates
        self.modes = {mode: MODES[mode](context) for mode in candidates.get(settings.mode, [settings.mode])}
        self.shadows = Shadows(self.modes)
        self.books = (name, *self.modes) if self.switches else (name,)
        self.history = max(settings.lookback, context.terms.horizon)

    @property
    def reported(self) -> tuple[str, ...]:
        return self.books if self.settings.mode == "adaptive" else self.books[:1]

    def first_bar(self) -> int:
        first = self.history + 1
        last = len(self.simulator.market) - 1
        while first < last and first - self._warm_up(first) <= self.history:
            first += 1
        return first

    def begin(self, bars: range) -> None:
        market, warm_up = self.simulator.market, self._warm_up(bars.start)
        market.require_history(bars, self.history + warm_up)
        self.bars, self.decisions, self.attempts = bars, list[Decision](), Attempts()
        self.mode, self.next_bar = next(iter(self.modes)), bars.start
        # Each mode's excess returns on the market's rows, from one window before the period; NaN where it has none.
        self.records = np.full((len(market) + 1, len(self.modes)), np.nan)
        if warm_up:
            self.reviews = self.settings.selection.reviews(market, self.simulator.decision_closes(bars))
            before = range(bars.start - warm_up, bars.start)
            earned = np.column_stack([ledger.net for ledger in backtest(self.shadows, self.simulator, before).values()])
            self.records[before] = earned - market.risk_free[before, None]
        self.shadows.begin(bars)

    def earned(self, excess: np.ndarray) -> None:
        self.records[self.next_bar] = excess[-len(self.modes) :]
        self.next_bar += 1

    def targets(self, past: Past, holdings: np.ndarray) -> np.ndarray:
        statistics = regime.measure(past, self.settings.lookback)
        if self.settings.mode == "regime":
            self.mode = self.settings.regime.choose(statistics)
        elif self.settings.mode == "adaptive" and past.row in self.reviews:
            self.mode = winner(self._records_over(self.reviews[past.row]), self.mode)
        shadows = self.shadows.targets(past, holdings[-len(self.modes) :])
        self.decisions.append(Decision(past.row, self.mode, statistics, self.modes[self.mode].view(past)))
        if not self.switches:
            return shadows
        live = self.attempts.at(past.row, partial(self._follow, past, holdings[0], shadows))
        return np.vstack([np.full(len(past.tickers), np.nan) if live is None else live, shadows])

    def findings(self, ledgers: dict[str, Ledger]) -> Findings:
        shadows = self.shadows.attempts
        attempts = {self.headline: self.attempts, **shadows} if self.switches else {self.headline: shadows[self.mode]}
        return Audit(self.context, list(self.modes), self.bars, self.decisions, attempts, ledgers).findings()

    def _warm_up(self, start: int) -> int:
        """The bars before `start` on which the modes earn their first record."""
        return self.settings.selection.warm_up(self.simulator.market, start) if self.settings.mode == "adaptive" else 0

    def _records_over(self, window: slice) -> dict[str, np.ndarray]:
        records = dict(zip(self.modes, self.records[window].T, strict=True))
        if "policy" in records:  # merely holding on, while it may not be used, earns it no record
            abstained = np.isnan(self.context.advice["mode"][window.start - 1 : window.stop - 1, 0])
            records["policy"] = np.where(abstained, np.nan, records["policy"])
        return records

    def _follow(self, past: Past, holdings: np.ndarray, shadows: np.ndarray) -> np.ndarray | None:
        if failure := self.shadows.attempts[self.mode].failures.get(past.row):
            raise Unsolved(failure)
        targets = shadows[list(self.modes).index(self.mode)]
        # After a switch the live book's holdings are not the shadow's, so its turnover limit binds differently.
        return None if np.isnan(targets[0]) else self.context.region(past, holdings).project(targets)
