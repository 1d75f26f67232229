"""The `statistics` section of metrics.json: what the test period says about each portfolio beyond its metrics."""

from dataclasses import asdict
from typing import Any

import numpy as np

from benchmarl_pm.portfolio import Ledger, Record
from benchmarl_pm.portfolio.concentration import effective_bets, principal_risks, weight_entropy
from benchmarl_pm.portfolio.costs import repriced
from benchmarl_pm.portfolio.record import BENCHMARK, EQUAL_WEIGHT, LEAST_POSITION
from benchmarl_pm.portfolio.statistics import break_even_bps, edge_interval, sharpe_interval
from benchmarl_pm.results.run import NOMINAL_BPS, edge_key


def has_sharpe(ledger: Ledger) -> bool:
    """Not if the book was ruined, however high its mean return, nor if it held only cash, whatever it paid to sell."""
    return ledger.ruin is None and max(ledger.weights.max(), -ledger.weights.min()) > LEAST_POSITION


def evidence(record: Record, yardstick: str, free: bool) -> dict[str, dict[str, Any]]:
    """`free`: the task charges nothing, so each edge is also found at `NOMINAL_BPS`."""
    market, year, ledgers = record.market, record.market.bars_per_year, record.ledgers
    risk_free = market.risk_free[record.rows]
    excess = {name: net.to_numpy() - risk_free for name, net in record.returns().items()}
    excess |= {name: np.full(len(risk_free), np.nan) for name, ledger in ledgers.items() if not has_sharpe(ledger)}
    # Cash, if held, is the last column.
    risks = principal_risks(np.column_stack([market.returns[record.rows], risk_free])[:, : len(record.assets)])

    def at_fee(name: str, bps: float) -> np.ndarray:
        return repriced(excess[name], ledgers[name].fees, ledgers[name].traded, bps)

    section: dict[str, dict[str, Any]] = {
        name: {"sharpe": asdict(sharpe_interval(excess[name], year))} for name in excess
    }
    for name in ledgers:
        found = section[name]
        for rival in dict.fromkeys([yardstick, EQUAL_WEIGHT, BENCHMARK]):
            if rival == name or rival not in excess:
                continue
            found[edge_key(rival)] = asdict(edge_interval(excess[name], excess[rival], year))
            if free and rival != BENCHMARK:
                charged = edge_interval(at_fee(name, NOMINAL_BPS), at_fee(rival, NOMINAL_BPS), year)
                found[edge_key(rival, NOMINAL_BPS)] = asdict(charged)
        if name != yardstick:
            found["break_even_bps"] = break_even_bps(
                np.column_stack([at_fee(each, 0) for each in (name, yardstick)]),
                np.column_stack([ledgers[each].traded for each in (name, yardstick)]),
            )
        found |= _concentration(record, name, risks)
    return section


def _concentration(record: Record, name: str, risks: np.ndarray) -> dict[str, float]:
    """Over the bars on which the book holds any asset. Cash is a holding too, unless the book shorts or borrows."""
    weights, held = record.ledgers[name].weights, record.held(name)
    invested = np.maximum(weights.max(1), -weights.min(1)) > LEAST_POSITION
    if not invested.all():
        held = held[invested]
    positions = held if held.min(initial=0) > -LEAST_POSITION else held[:, : weights.shape[1]]
    return {"weight_entropy": weight_entropy(positions), "effective_bets": effective_bets(held, risks)}
