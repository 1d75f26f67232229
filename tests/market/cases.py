"""Small markets and tasks for the tests of this package."""

import numpy as np
import pandas as pd

from benchmarl_pm.core import schema
from benchmarl_pm.market import Market, Source, Universe, load_market

TASK = {
    **dict.fromkeys(["tickers", "benchmark", "vix", "rate", "caveat"]),
    "train": ["2023-02-01", "2023-06-30"],
    "validation": ["2023-07-01", "2023-08-31"],
    "test": ["2023-09-01", "2023-12-31"],
    "history_days": 30,
    "max_stale_days": 20,
    "accept_jumps": [],
}
WEEKDAYS = pd.bdate_range("2023-01-02", "2023-12-29")


def load(data, *, latest=False, refresh=False, **task):
    """A market from the settings `data`, or from the file at that path."""
    data = data if isinstance(data, dict) else {"source": "files", "path": str(data)}
    universe = schema.parse(Universe, TASK | task, "task")
    return load_market(schema.parse(Source, data, "data"), universe, latest=latest, refresh=refresh)


def closes(tickers=("AAA", "BBB", "CCC"), dates=WEEKDAYS, seed=0):
    steps = np.random.default_rng(seed).normal(0, 0.01, (len(dates), len(tickers)))
    return pd.DataFrame((100 * np.exp(steps.cumsum(0))).round(2), dates.rename("date"), list(tickers))


def saved(frame, folder, name="prices.csv"):
    frame.to_csv(folder / name)
    return folder / name


def market_of(close, start="2020-01-01", **fields):
    tickers = tuple(f"A{asset}" for asset in range(close.shape[1]))
    return Market(pd.bdate_range(start, periods=len(close)), tickers, close, 252, "synthetic", **fields)


def random_market(bars=420, assets=8, seed=0, ragged=False):
    """With `ragged`, A0 lists on row 300, A1 is halted on rows 320 to 329, and A2's last price is on row 339."""
    rng = np.random.default_rng(seed)
    returns = rng.normal(4e-4, 0.01, (bars, 1)) + rng.normal(0, 1, (bars, assets)) * rng.uniform(0.01, 0.02, assets)
    close = 100 * np.exp(returns.cumsum(0))
    if ragged:
        close[:300, 0] = close[320:330, 1] = close[340:, 2] = np.nan
    opening = close * np.exp(rng.normal(0, 0.005, close.shape))
    high, low = np.maximum(close, opening) * 1.004, np.minimum(close, opening) / 1.004
    return market_of(close, open=opening, high=high, low=low, volume=close * 0 + rng.lognormal(13, 1, close.shape))
