"""Small markets and tasks for the tests of this package."""

import numpy as np
import pandas as pd

from benchmarl_pm.core import schema
from benchmarl_pm.market import Source, Universe, load_market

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
