"""Backtests in memory on a small random market, with books of every kind."""

import numpy as np
import pandas as pd

import benchmarl_pm as pm

TEST = ("2020-03-02", "2021-02-26")
SIGNED = ("task.limits.min_weight=null", "task.limits.net=null")
SIXTY_FORTY = "task.yardstick={name:fixed,weights:{A:0.6,B:0.4}}"


def prices(jump=0.0):
    """`jump` is C's return on 2020-11-02."""
    dates = pd.bdate_range("2019-06-03", TEST[1], name="date")
    returns = pd.DataFrame(np.random.default_rng(0).normal(5e-4, 0.01, (len(dates), 4)), dates, list("ABCD"))
    returns.loc["2020-11-02", "C"] = jump
    return 100 * (1 + returns).cumprod()


def constant(weights, *overrides, frame=None, folder=None):
    frame = prices() if frame is None else frame
    return pm.backtest(lambda past, holdings: weights, frame, *overrides, test=TEST, folder=folder)


def ruined(*overrides, folder=None):
    """Four times short of C, which falls by 1% a day and then gains 30%: a high mean return, and nothing left."""
    frame = prices(jump=0.3)
    frame["C"] *= 0.99 ** np.arange(len(frame))
    return constant({"C": -4}, *SIGNED, *overrides, frame=frame, folder=folder)


def sharpe(returns):
    return returns.mean() / returns.std() * 252**0.5
