"""The one loop that walks any strategy forward through the simulator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from benchmarl_pm.market.past import History
from benchmarl_pm.portfolio.ledger import Ledger
from benchmarl_pm.portfolio.pool import Pools
from benchmarl_pm.portfolio.resumption import Resumption
from benchmarl_pm.portfolio.simulator import Account, Outcome, Simulator
from benchmarl_pm.portfolio.strategy import Strategy

_MOVED = 1e-6  # less than this between an order and its fill is rounding

Refits = Mapping[int, int]  # the closes at which a window starts, each with the first row that its fit may see


def backtest(strategy: Strategy, simulator: Simulator, bars: range, refits: Refits | None = None) -> dict[str, Ledger]:
    """Trade `strategy` through `bars` as one record, and return the ledger of each of its books.

    It is fitted at the close before the first bar, and at each of `refits`. `bars` may end one past the market's last
    row: that bar's weights are then those to hold from now on.
    """
    return side_by_side([strategy], simulator, bars, refits)[0]


def side_by_side(
    strategies: Sequence[Strategy],
    simulator: Simulator,
    bars: range,
    refits: Refits | None = None,
    resumption: Resumption | None = None,
) -> list[dict[str, Ledger]]:
    """The backtest of each strategy, in one pass. None affects another. A `resumption` walks only part of `bars`."""
    edges = list(accumulate((len(strategy.books) for strategy in strategies), initial=0))
    books = {strategy: slice(*span) for strategy, span in zip(strategies, pairwise(edges), strict=True)}
    simulator = replace(simulator, allowed=_allowed(books, len(simulator.market.tickers)), pools=_pools(strategies))
    simulator.market.require_history(bars, max(strategy.history for strategy in strategies))
    simulator.require_feasible(bars)
    history, closes = History(simulator.inputs), range(bars.start - 1, bars.stop - 1)
    refits, decisions = {closes[0]: 0, **(refits or {})}, set(simulator.decision_closes(bars).tolist())
    account = simulator.open(np.array([closes[0]]), edges[-1])
    closes = resumption.closes if resumption else closes
    before, ordered = np.full((2, len(closes), *account.holdings.shape[1:]), np.nan)
    outcomes = []

    for strategy in strategies:
        strategy.begin(bars)
    account = resumption.caught_up(account, strategies[0], history, refits) if resumption else account
    for row, close in enumerate(closes):
        for strategy in strategies if close in refits else ():
            strategy.fit(history.until(close, since=refits[close]))
        before[row], targets, placing = account.holdings[0], None, None
        if close in decisions:
            past, solvent = history.until(close), account.wealth[0].tolist()
            for strategy, own in books.items():
                if any(solvent[own]) and (wanted := strategy.targets(past, before[row, own].copy())) is not None:
                    ordered[row, own] = wanted
            targets, placing = _order(ordered[row], account, simulator)
        account, outcome = simulator.step(account, targets, placing)
        account = resumption.stepped(account) if resumption else account
        outcomes.append(outcome)
        excess = outcome.net[0] - simulator.next_rate[close]
        for strategy, own in books.items():
            strategy.earned(excess[own])

    ledgers = _ledgers(outcomes, ordered, before, simulator, closes)
    return [dict(zip(strategy.books, ledgers[own], strict=True)) for strategy, own in books.items()]


def _allowed(books: dict[Strategy, slice], assets: int) -> np.ndarray | None:
    if all(strategy.allowed is None for strategy in books):
        return None
    return np.vstack([np.ones((len(s.books), assets), bool) if s.allowed is None else s.allowed for s in books])


def _pools(strategies: Sequence[Strategy]) -> Pools:
    """Every book but an agent's trades alone, with the whole capital."""
    sizes = []
    for strategy in strategies:
        sizes += [strategy.n_agents] + [1] * (len(strategy.books) - strategy.n_agents)
    return Pools.of(sizes)


def _order(wanted: np.ndarray, account: Account, simulator: Simulator) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The targets, and which books place them. One that keeps its holdings must still sell what has left."""
    keeps = np.isnan(wanted[:, 0])
    if not keeps.any():
        return wanted[None], None
    (close,), (holdings,) = account.close, account.holdings
    holds_a_leaver = holdings[:, ~simulator.eligible[close] & ~simulator.frozen[close]].any(1)
    placing = ~keeps | holds_a_leaver
    return (np.where(keeps[:, None], holdings, wanted)[None], placing[None]) if placing.any() else (None, None)


def _ledgers(
    outcomes: list[Outcome], ordered: np.ndarray, before: np.ndarray, simulator: Simulator, closes: range
) -> list[Ledger]:
    """`ordered` and `before` are the targets and the holdings at each close, (bars, books, assets)."""
    weights, traded, gross, fees, impact, net = (np.concatenate(field) for field in zip(*outcomes, strict=True))
    # A fill was moved if it differs from its order by more than making room for frozen holdings explains.
    due = np.concatenate([np.full_like(ordered[: simulator.lag], np.nan), ordered])[: len(closes)]
    stuck = (abs(due - before) * simulator.frozen[closes.start : closes.stop, None]).sum(-1)
    moved = abs(due - weights).sum(-1) > 2 * stuck + _MOVED
    cash_traded = abs((weights - before).sum(-1))
    fields = weights, traded, gross, fees, net, impact, cash_traded, ~np.isnan(ordered[..., 0]), moved
    eligible = simulator.eligible[closes.start : closes.stop]
    broken = [
        simulator.mandate.broken_by(due[rows, book], before[rows, book], eligible[rows])
        for book, rows in enumerate(moved.T)
    ]
    return [Ledger(*own) for own in zip(*(field.swapaxes(0, 1) for field in fields), broken, strict=True)]
