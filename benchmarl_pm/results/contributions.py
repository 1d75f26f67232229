"""contributions.csv: what each asset, and each kind of cost, added to each portfolio's test return."""

from collections.abc import Mapping, Sequence

import pandas as pd

from benchmarl_pm.portfolio import Record
from benchmarl_pm.portfolio.attribution import OTHER_PARTS, parts_of_return, to_cagr, to_total_return
from benchmarl_pm.results.analysis import group_of_each

ASSET, COST, OTHER = "asset", "cost", "other"
_COSTS = ("fees", "impact", "holding")


def contributions(record: Record, groups: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """A portfolio's rows add up to its `total_return`, and to its `cagr`."""
    market, tables = record.market, []
    labels = {
        "kind": [*[ASSET] * len(market.tickers), *(COST if part in _COSTS else OTHER for part in OTHER_PARTS)],
        "source": [*market.tickers, *OTHER_PARTS],
        "group": [*group_of_each(market.tickers, groups), *OTHER_PARTS],
    }
    for name, ledger in record.ledgers.items():
        parts = parts_of_return(ledger, market.returns[record.rows], market.risk_free[record.rows])
        shares = {
            "total_return": to_total_return(parts, ledger.net),
            "cagr": to_cagr(parts, ledger.net, market.bars_per_year),
        }
        tables.append(pd.DataFrame({"portfolio": name, **labels, **shares}))
    return pd.concat(tables, ignore_index=True)
