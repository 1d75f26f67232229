"""The one loop that walks any strategy forward through the simulator."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from benchmarl_pm.market.past import History
from benchmarl_pm.portfolio.ledger import Ledger
from benchmarl_pm.portfolio.simulator import Account, Simulator
from benchmarl_pm.portfolio.strategy import Strategy

_MOVED = 1e-6  # less than this between an order and its fill is rounding


def backtest(
    strategy: Strategy, simulator: Simulator, bars: range, refits: Mapping[int, int] | None = None
) -> dict[str, Ledger]:
    """Trade `strategy` through `bars` as one record, and return the ledger of each of its books.

    It is fitted at the close before the first bar, and at each close in `refits`, which gives the first row that the
    fit may see. `bars` may end one past the market's last row: that bar's weights are then those to hold from now on.
    """
    simulator = replace(simulator, allowed=strategy.allowed)
    simulator.market.require_history(bars, strategy.history)
    simulator.require_feasible(bars)
    history, closes = History(simulator.inputs), range(bars.start - 1, bars.stop - 1)
    refits, decisions = {closes[0]: 0, **(refits or {})}, set(simulator.decision_closes(bars).tolist())
    account = simulator.open(np.array([closes[0]]), len(strategy.books))
    before, ordered = np.full((2, len(bars), *account.holdings.shape[1:]), np.nan)
    outcomes = []

    strategy.begin(bars)
    for row, close in enumerate(closes):
        if close in refits:
            strategy.fit(history.until(close, since=refits[close]))
        before[row], targets, placing = account.holdings[0], None, None
        if close in decisions and account.wealth.any():
            if (wanted := strategy.targets(history.until(close), before[row].copy())) is not None:
                ordered[row] = wanted
            targets, placing = _order(ordered[row], account, simulator)
        account, outcome = simulator.step(account, targets, placing)
        strategy.earned(outcome.net[0] - simulator.next_rate[close])
        outcomes.append(outcome)

    weights, traded, gross, fees, net = (np.concatenate(field) for field in zip(*outcomes, strict=True))
    cash_traded = abs((weights - before).sum(-1))
    moved = _moved(ordered, before, weights, simulator, closes)
    fields = weights, traded, gross, fees, net, cash_traded, ~np.isnan(ordered[..., 0]), moved
    return {name: Ledger(*(field[:, book] for field in fields)) for book, name in enumerate(strategy.books)}


def _order(wanted: np.ndarray, account: Account, simulator: Simulator) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The targets, and which books place them. One that keeps its holdings must still sell what has left."""
    keeps = np.isnan(wanted[:, 0])
    if not keeps.any():
        return wanted[None], None
    (close,), (holdings,) = account.close, account.holdings
    holds_a_leaver = holdings[:, ~simulator.eligible[close] & ~simulator.frozen[close]].any(1)
    placing = ~keeps | holds_a_leaver
    return (np.where(keeps[:, None], holdings, wanted)[None], placing[None]) if placing.any() else (None, None)


def _moved(
    ordered: np.ndarray, before: np.ndarray, weights: np.ndarray, simulator: Simulator, closes: range
) -> np.ndarray:
    """(bars, books): whether the fill differs from its order by more than making room for frozen holdings explains."""
    due = np.concatenate([np.full_like(ordered[: simulator.lag], np.nan), ordered])[: len(closes)]
    stuck = (abs(due - before) * simulator.frozen[closes.start : closes.stop, None]).sum(-1)
    return abs(due - weights).sum(-1) > 2 * stuck + _MOVED
