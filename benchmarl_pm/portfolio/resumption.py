"""A walk forward that starts late in its period, from the record of an earlier one."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from benchmarl_pm.market.past import History
from benchmarl_pm.portfolio.ledger import Ledger
from benchmarl_pm.portfolio.simulator import Account, Simulator
from benchmarl_pm.portfolio.strategy import Strategy

_SAME = 1e-5  # weights or returns that differ by less are the same decision on prices that were rounded anew


@dataclass(frozen=True, eq=False)
class Trail:
    """What one strategy's books held and earned on each bar, from the close `first` on."""

    first: int
    weights: np.ndarray  # (bars, books, assets)
    net: np.ndarray  # (bars, books)

    @property
    def last(self) -> int:
        """The close at which it ends."""
        return self.first + len(self.net)


@dataclass(eq=False)
class Resumption:
    """Walks only `closes`, and keeps the books on the `trail` as far as that goes.

    The trail gives the books, and all that they earned. Whatever else the strategy remembers, such as a recurrent
    network's state or the mode that it last chose, must come back as it walks, and `retraced` says whether it has.
    """

    simulator: Simulator
    trail: Trail
    closes: range
    account: Account | None = None  # at the close that the walk has reached

    def caught_up(self, opening: Account, strategy: Strategy, history: History, refits: Mapping[int, int]) -> Account:
        """Fit `strategy` as it last was, and tell it what it earned, before the first of `closes`."""
        start, trail = self.closes.start, self.trail
        if start == trail.first:
            return opening
        if (fitted := max(close for close in refits if close <= start)) < start:
            strategy.fit(history.until(fitted, since=refits[fitted]))
        for close in range(trail.first, start):
            strategy.earned(trail.net[close - trail.first] - self.simulator.next_rate[close])
        return self.stepped(opening._replace(close=np.array([start])))

    def stepped(self, account: Account) -> Account:
        """`account`, with the books of the trail if the walk started late and the trail reaches its close."""
        trail, close = self.trail, int(account.close[0])
        if self.closes.start > trail.first and close <= trail.last:
            bar = close - 1 - trail.first
            wealth = np.prod(1 + trail.net[: bar + 1], axis=0)[None]
            bought = account._replace(close=account.close - 1, holdings=trail.weights[bar][None], wealth=wealth)
            account = account._replace(holdings=self.simulator.hold(bought)[0].holdings, wealth=wealth)
        self.account = account
        return account

    def retraced(self, ledgers: Mapping[str, Ledger], since: int) -> bool:
        """Whether the walk's `ledgers` agree with the trail, from the close `since` to the trail's end."""
        walked = slice(since - self.closes.start, self.trail.last - self.closes.start)
        recorded = slice(since - self.trail.first, None)
        return all(
            np.allclose(ledger.weights[walked], self.trail.weights[recorded, book], rtol=0, atol=_SAME)
            and np.allclose(ledger.net[walked], self.trail.net[recorded, book], rtol=0, atol=_SAME)
            for book, ledger in enumerate(ledgers.values())
        )
