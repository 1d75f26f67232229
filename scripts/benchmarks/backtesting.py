"""`pm.backtest` of a table of weights beside cvxportfolio's simulator: how fast, and whether they agree."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from benchmarks.processes import row, timed

import benchmarl_pm as pm

PEER = Path(__file__).parent / "peers" / "cvxportfolio_peer.py"
TERMS = (
    "rate=3 cost_bps=5 borrow_bps=200 financing_bps=100 volume_impact=1 capital=2e5 "
    "limits.min_weight=null limits.net=null"
)
WARM_UP = 70  # bars before the first weights


def measure(scratch: Path, python: Path) -> list[dict]:
    rows = []
    for assets in 20, 500:
        book, work = long_short_book(assets, bars=2520), f"ten years of daily weights, {assets} assets"
        book.to_parquet(scratch / "book.parquet")
        peer_seconds = float(timed(python, PEER, scratch / "book.parquet", scratch / "returns.parquet").output)
        theirs = pd.read_parquet(scratch / "returns.parquet")["net"]
        prices, weights = book.drop(columns="weight"), book.pivot(index="date", columns="ticker", values="weight")
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            run = pm.backtest(weights, prices, *(f"task.{term}" for term in TERMS.split()))
            seconds.append(time.perf_counter() - start)
        ours = run.returns()[run.headline]
        rows.append(row(work, "s", float(np.median(seconds)), "cvxportfolio", peer_seconds))
        rows.append(row(f"{work}, largest difference in a day's return", "bp", 1e4 * abs(ours - theirs).max()))
        rows.append(row(f"{work}, a day's costs", "bp", 1e4 * (_gross(book) - ours).mean()))
    return rows


def long_short_book(assets: int, bars: int) -> pd.DataFrame:
    """Made-up closes and volumes, and weights that wander around 1.3 times wealth net and 2.3 gross."""
    rng, shape = np.random.default_rng(assets), (WARM_UP + bars, assets)
    close = 50 * np.exp((rng.normal(3e-4, 0.008, (shape[0], 1)) + rng.normal(0, 0.012, shape)).cumsum(0))
    views = pd.DataFrame(rng.normal(size=shape)).ewm(halflife=20, adjust=False).mean().to_numpy()
    tilts = views - views.mean(1, keepdims=True)
    weights = 1.3 / assets + 2 * tilts / abs(tilts).sum(1, keepdims=True)
    weights[: WARM_UP - 1] = np.nan
    index = pd.MultiIndex.from_product(
        [pd.bdate_range("2010-01-01", periods=shape[0]), [f"S{asset:03}" for asset in range(assets)]],
        names=["date", "ticker"],
    )
    columns = {"close": close.round(4), "volume": rng.lognormal(13, 0.5, shape).round(), "weight": weights.round(6)}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()


def _gross(book: pd.DataFrame) -> pd.Series:
    close, weights = (book.pivot(index="date", columns="ticker", values=name) for name in ("close", "weight"))
    held = weights.shift().dropna()
    return (held * close.pct_change()).sum(axis=1).reindex(held.index) + (1 - held.sum(axis=1)) * 0.03 / 252
