"""The `statistics` section of metrics.json: what the test period says about each portfolio beyond its metrics."""

from dataclasses import asdict
from typing import Any

import numpy as np

from benchmarl_pm.portfolio import Record
from benchmarl_pm.portfolio.concentration import effective_bets, principal_risks, weight_entropy
from benchmarl_pm.portfolio.costs import repriced
from benchmarl_pm.portfolio.record import BENCHMARK, EQUAL_WEIGHT
from benchmarl_pm.portfolio.statistics import break_even_bps, edge_interval, sharpe_interval
from benchmarl_pm.results.run import NOMINAL_BPS


def evidence(record: Record) -> dict[str, dict[str, Any]]:
    market, year = record.market, record.market.bars_per_year
    risk_free = market.risk_free[record.rows]
    excess = {name: net.to_numpy() - risk_free for name, net in record.returns().items()}
    # Cash, if held, is the last column.
    risks = principal_risks(np.column_stack([market.returns[record.rows], risk_free])[:, : len(record.assets)])

    def at_fee(name: str, bps: float) -> np.ndarray:
        return repriced(excess[name], record.ledgers[name].fees, record.ledgers[name].traded, bps)

    section: dict[str, dict[str, Any]] = {}
    for name in excess:
        found: dict[str, Any] = {"sharpe": asdict(sharpe_interval(excess[name], year))}
        for rival in EQUAL_WEIGHT, BENCHMARK:
            if rival in excess and name not in (rival, BENCHMARK):
                found[f"over_{rival}"] = asdict(edge_interval(excess[name], excess[rival], year))
        if "over_equal_weight" in found:
            pair = name, EQUAL_WEIGHT
            if is_free(record):
                own, yardstick = (at_fee(each, NOMINAL_BPS) for each in pair)
                found[f"over_equal_weight_at_{NOMINAL_BPS}_bps"] = asdict(edge_interval(own, yardstick, year))
            found["break_even_bps"] = break_even_bps(
                np.column_stack([at_fee(each, 0) for each in pair]),
                np.column_stack([record.ledgers[each].traded for each in pair]),
            )
        if name in record.ledgers:
            found["weight_entropy"] = weight_entropy(record.held(name))
            found["effective_bets"] = effective_bets(record.held(name), risks)
        section[name] = found
    return section


def is_free(record: Record) -> bool:
    """Whether trading cost nothing: no fee, and no market impact either."""
    return all(np.array_equal(book.gross, book.net) for book in record.ledgers.values())
