"""A finished run's policy, put to work on other dates or assets."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core.configuration import Settings
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import parse
from benchmarl_pm.env.config import Task
from benchmarl_pm.env.inputs import Inputs
from benchmarl_pm.pipeline.learned import Team
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.pipeline.revision import finished_settings, moved
from benchmarl_pm.portfolio.team import COMBINED
from benchmarl_pm.training.policy import Policy


def dated_policy(folder: Path, settings: Settings) -> Policy:
    """The run's policy with the last date that it was trained on, which release 0.1.0 did not store with it."""
    policy = Policy.open(folder)
    if policy.trained_until is not None:
        return policy
    task = parse(Task, settings["task"], "task")
    # An evaluation may have moved its periods. Then any date that the policy has seen may have been trained on.
    has_own_periods = task.validation.last == policy.seen_until
    return replace(policy, trained_until=task.train.last if has_own_periods else policy.seen_until)


def in_trained_order(settings: Settings, policy: Policy) -> Settings:
    """Match assets by name. Only the asset-wise model can trade others than it was trained on."""
    if settings["model"]["name"] == "asset_wise" and not settings["learner"]["models"]:
        return settings
    asked = settings["task"]["tickers"]
    if asked is not None and set(asked) != set(policy.tickers):
        raise InputError(
            f"this policy has an output for each of {', '.join(policy.tickers)}, and cannot trade other assets. "
            "Only one trained with model=layers/asset_wise can"
        )
    return (
        settings
        if asked == list(policy.tickers)
        else settings | {"task": settings["task"] | {"tickers": list(policy.tickers)}}
    )


def team_for(policy: Policy, plan: Plan, bars: range) -> Team:
    if (width := plan.arena.game(bars).observation_shape[-1]) != policy.width:
        raise InputError(
            f"this policy reads {policy.width} values, but here there are {width}: task.vix, task.factors and "
            "task.series must be as many series as in training"
        )
    return Team(plan, bars)


def advise(run: Path, host: Plan) -> np.ndarray:
    """The weights of the run's combined book at each of the host's closes, from the last that the policy has seen."""
    old = finished_settings(run)
    if "experiment" not in old or old["task"]["foresight"]:
        raise InputError(f"{run} must hold a trained policy, and one without foresight")
    policy, market = Policy.open(run), host.arena.inputs.market
    policy.require_unseen(host.arena.task.test.first, "task.test")
    venue = moved(old, host.settings["task"]) | {"rebalance": old["task"]["rebalance"], "execution_lag": 0}
    settings = in_trained_order(old | {"task": venue | {"tickers": list(market.tickers)}}, policy)

    task = parse(Task, settings["task"], "task")
    order = [market.tickers.index(ticker) for ticker in task.tickers or ()]
    panels: dict = {name: array[:, order] for name, array in market.arrays.items() if array.ndim == 2}
    plan = Plan.of(settings, Inputs.around(replace(market, tickers=task.tickers or (), **panels), task))

    unseen = market.dates.searchsorted(pd.Timestamp(policy.seen_until) + pd.Timedelta(days=1))
    bars = range(max(int(unseen), plan.arena.observer.warm_up + 1), len(market))
    held = team_for(policy, plan, bars).trade(policy, bars).ledgers[COMBINED].weights[:, : len(order)]
    advice = np.full(market.close.shape, np.nan)
    advice[bars.start - 1 : -1, order] = held / held.sum(1, keepdims=True)  # the hierarchy holds no cash
    return advice
