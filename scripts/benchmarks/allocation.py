"""The hierarchical agent's speed: per rebalance beside skfolio, and as whole processes against their targets."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.processes import row, run
from skfolio.model_selection import WalkForward, cross_val_predict
from skfolio.optimization import MeanRisk, ObjectiveFunction
from threadpoolctl import threadpool_limits

from benchmarl_pm.core.configuration import compose
from benchmarl_pm.core.schema import parse, parse_share
from benchmarl_pm.hierarchy import Agent, HierarchySettings
from benchmarl_pm.market import Market, Source, Universe, load_market
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio import Limits, Simulator, Trading, backtest

LOOKBACK, WEEK, CAP, COST_BPS = 180, 5, 0.25, 5
FIRST, LAST = "2023-04-13", "2025-01-31"

PROCESSES = [  # the work, its file, its overrides, and its targets in seconds and megabytes
    ("adaptive on consumer20", "stocks.parquet", "task=consumer20", 6, None),
    (
        "adaptive on 501 stocks, weekly for five years",
        "stocks.parquet",
        "task=stocks task.train=[2018-01-01,2019-06-30] task.validation=[2019-07-01,2019-12-31] "
        "task.test=[2020-01-01,2024-12-31]",
        120,
        2000,
    ),
    (
        "adaptive on 30 stocks at every 15-minute bar",
        "intraday_15min.parquet",
        "task=stocks task.rebalance=1 algorithm.selection.months=1 task.benchmark=SPY task.tickers=[{stocks}] "
        "task.train=[2025-05-12,2025-06-30] task.validation=[2025-07-01,2025-07-31] task.test=[2025-08-01,2026-03-06]",
        60,
        None,
    ),
]


def measure(data: Path, scratch: Path) -> list[dict]:
    """Rows of {work, unit, ours, peer, theirs}; `data` holds stocks.parquet and intraday_15min.parquet."""
    rows = [each for assets in (20, 100) for each in _beside_skfolio(data / "stocks.parquet", assets)]
    tickers = pd.read_parquet(data / "intraday_15min.parquet", columns=["ticker"])["ticker"].unique()
    stocks = ",".join(f"'{ticker}'" for ticker in tickers if ticker not in ("SPY", "QQQ"))
    for work, file, overrides, most_seconds, most_memory in PROCESSES:
        source = "algorithm=hierarchical", "data=files", f"data.path='{data / file}'"
        (seconds, memory, _), _ = run(scratch / work, *source, *overrides.format(stocks=stocks).split())
        rows.append(row(f"{work}, whole process", "s", seconds, "target", most_seconds))
        rows.append(row(f"{work}, peak memory", "MB", memory, "target" if most_memory else None, most_memory))
    return rows


def _beside_skfolio(path: Path, assets: int) -> list[dict]:
    """Both sides start from prices in memory. Ours includes its features, forecasts and audit trail."""
    closes = pd.read_parquet(path).pivot(index="date", columns="ticker", values="adj_close")
    tickers = ",".join(f"'{ticker}'" for ticker in closes.loc[FIRST:LAST].dropna(axis=1).columns[:assets])
    overrides = ["task=stocks", f"task.tickers=[{tickers}]", "data=files", f"data.path='{path}'"]
    settings = compose([*overrides, "algorithm=hierarchical", f"algorithm.limits.max_weight={CAP}"])
    universe = parse_share(Universe, settings["task"], "task")
    loaded = load_market(parse(Source, settings["data"], "data"), universe)
    rows = np.flatnonzero((loaded.dates >= FIRST) & (loaded.dates <= LAST))
    rebalances = (len(rows) - 1 - LOOKBACK) // WEEK

    def ours(mode: str) -> None:
        market: Market = loaded.take(rows)  # a fresh panel, with nothing cached
        trading, long_only = Trading(cost_bps=COST_BPS, rebalance=WEEK), Limits(min_weight=0, net=(1, 1))
        simulator = Simulator.of(Inputs.of(market), trading, long_only)
        algorithm = {key: value for key, value in settings["algorithm"].items() if key != "name"} | {"mode": mode}
        algorithm["allocator"] = algorithm["allocator"] | {"top_n": None}  # the peer, too, may buy any asset
        agent = Agent(mode, parse(HierarchySettings, algorithm, "algorithm"), simulator, seed=0)
        agent.findings(backtest(agent, simulator, range(LOOKBACK + 1, LOOKBACK + 1 + rebalances * WEEK)))

    def theirs() -> None:
        returns = pd.DataFrame(loaded.last_close[rows]).pct_change().iloc[1:]
        utility, cost = ObjectiveFunction.MAXIMIZE_UTILITY, COST_BPS / 1e4 / WEEK
        model = MeanRisk(objective_function=utility, risk_aversion=5, max_weights=CAP, transaction_costs=cost)
        assert len(cross_val_predict(model, returns, cv=WalkForward(train_size=LOOKBACK, test_size=WEEK))) == rebalances

    peer = _milliseconds(theirs) / rebalances
    return [
        row(
            f"{mode} mode at {assets} assets",
            "ms a rebalance",
            _milliseconds(ours, mode) / rebalances,
            "skfolio MeanRisk, walk-forward",
            peer,
        )
        for mode in ("optimizer", "consensus")
    ]


def _milliseconds(work: Callable[..., None], *arguments: str) -> float:
    """The least processor time of three runs on one thread."""
    times = []
    with threadpool_limits(1):
        for _ in range(3):
            start = time.process_time()
            work(*arguments)
            times.append(time.process_time() - start)
    return 1000 * min(times)
