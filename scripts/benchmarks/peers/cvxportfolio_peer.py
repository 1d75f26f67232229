"""cvxportfolio's simulator on a table of weights. Usage: cvxportfolio_peer.py BOOK.parquet RETURNS.parquet

BOOK has the columns date, ticker, close, volume and weight. The terms are those of `backtesting.TERMS`. It prints the
seconds that the backtest took.
"""

import sys
import tempfile
import time

import cvxportfolio as cvx
import numpy as np
import pandas as pd

YEAR, WINDOW, CAPITAL = 252, 63, 2e5
RATE, FEE, BORROWING, FINANCING = 0.03, 5e-4, 0.02, 0.01


class Financing(cvx.estimator.SimulatorEstimator):
    """The spread on borrowed cash, for which cvxportfolio has no cost of its own."""

    def simulate(self, h_plus, **_):
        return FINANCING / YEAR * max(-h_plus.iloc[-1], 0)


def main(book_path, returns_path):
    book = pd.read_parquet(book_path)
    close, volume, weights = (
        book.pivot(index="date", columns="ticker", values=c) for c in ("close", "volume", "weight")
    )
    weights = weights.dropna().assign(cash=lambda table: 1 - table.sum(axis=1))
    # It dates a return at its period's start, and reads the volume of that period: so it is handed the trailing mean.
    returns = close.pct_change()
    sigma = returns.rolling(WINDOW, min_periods=2).std(ddof=0).bfill()
    traded = (close * volume).rolling(WINDOW, min_periods=1).mean()
    # It compounds a yearly percentage over calendar days, so it is handed the rate that comes to a bar's share.
    days = close.index.to_series().diff().shift(-1).dt.days.fillna(1)
    short_fees = 100 * ((1 + BORROWING / YEAR) ** (365.24 / days) - 1)
    costs = [
        cvx.TransactionCost(a=FEE, b=1.0, sigma=sigma),
        cvx.HoldingCost(short_fees=short_fees),
        Financing(),
    ]
    opening = pd.Series(np.r_[np.full(close.shape[1], CAPITAL / close.shape[1]), 0], weights.columns)

    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        simulator = cvx.MarketSimulator(
            returns=returns.shift(-1).fillna(0).assign(cash=RATE / YEAR),
            volumes=traded,
            cash_key="cash",
            costs=costs,
            min_history=pd.Timedelta(0),
            base_location=cache,
        )
        result = simulator.backtest(cvx.FixedWeights(weights), start_time=weights.index[0], h=opening)
        seconds = time.perf_counter() - start
    result.v.pct_change().dropna().rename("net").to_frame().to_parquet(returns_path)
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
