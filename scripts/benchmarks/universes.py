"""Every classical algorithm on large universes: processor time a rebalance, and the peak memory of its process."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.processes import row, timed
from threadpoolctl import threadpool_limits

from benchmarl_pm.core.configuration import compose
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.pipeline.strategies import strategy_of
from benchmarl_pm.portfolio import backtest

SIZES = (500, 2000, 5000)
BARS, WEEK, REBALANCES = 300, 5, 3
ALGORITHMS = "equal_weight inverse_volatility risk_parity momentum equal_risk hrp min_variance ledoit_wolf max_sharpe"
MANDATE = "task.limits.min_weight=-0.01 task.limits.max_weight=0.01 task.limits.max_gross=1.6"
MANDATE += " task.limits.max_turnover=0.2 task.limits.exposures=[{tickers:[S0,S1,S2],min:0.005}]"
HIERARCHY = f"algorithm=hierarchical algorithm.selection.bars={WEEK}"
CASES = {name: f"algorithm={name}" for name in ALGORITHMS.split()} | {
    "trend": "algorithm=trend task.limits.min_weight=null task.limits.net=null",
    "hierarchical": HIERARCHY,
    **{f"{name}, long and short": f"algorithm={name} {MANDATE}" for name in ALGORITHMS.split()[-3:]},
    "hierarchical, long and short": f"{HIERARCHY} {MANDATE}",
}


def measure(scratch: Path) -> list[dict]:
    """Each case has a process of its own, so that its peak is its own."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])}
    rows = []
    for work, overrides in CASES.items():
        for assets in SIZES[-1:] if MANDATE in overrides else SIZES:
            timing = timed(sys.executable, "-m", __name__, assets, *overrides.split(), env=env)
            rows.append(row(f"{work}, {assets} assets", "s a rebalance", float(timing.output)))
            rows.append(row(f"{work}, {assets} assets, peak memory", "GB", timing.megabytes / 1000))
    return rows


def _prices(assets: int) -> pd.DataFrame:
    """A market factor and noise, with betas and volatilities that differ."""
    rng = np.random.default_rng(0)
    market = rng.normal(3e-4, 0.01, (BARS, 1)) * rng.uniform(0.5, 1.5, assets)
    own = rng.normal(0, 0.012, (BARS, assets)) * rng.uniform(0.5, 2, assets)
    tickers = [f"S{number}" for number in range(assets)]
    return pd.DataFrame(50 * np.exp((market + own).cumsum(0)), pd.bdate_range("2020", periods=BARS), tickers)


def _seconds_a_rebalance(assets: int, overrides: list[str]) -> float:
    """From prices in memory, on one thread. The hierarchy's includes its features and forecasts for every bar."""
    task = "task=custom", "data=frame", "data.adjusted=true", "task.cost_bps=5", f"task.rebalance={WEEK}"
    plan = Plan.new(compose([*task, *overrides]), _prices(assets))
    with threadpool_limits(1):
        start = time.process_time()
        strategy = strategy_of(plan)
        ledgers = backtest(strategy, plan.loaded.simulator, range(BARS - REBALANCES * WEEK, BARS))
        seconds = time.process_time() - start
    (facts,) = strategy.findings(ledgers).facts.values()
    assert not facts["solver_failures"]
    return seconds / facts["rebalances"]


if __name__ == "__main__":
    print(_seconds_a_rebalance(int(sys.argv[1]), sys.argv[2:]))
