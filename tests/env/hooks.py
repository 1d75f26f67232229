"""What a user would write to change the game, rightly and wrongly."""

import numpy as np
import pandas as pd
from pettingzoo.utils import BaseParallelWrapper


def crowding(books):
    return 0.005 * (books.weights * books.team_weights).sum(-1)


def ticket(books):
    return 10 / books.wealth


def stamp_duty(books):
    return 0.002 * books.trades.clip(0, None)[:, books.tickers.index("B")]


def cost_of_other_rows(books):
    return (books.weights * books.weights.mean(0)).sum(-1)


def cost_by_asset(books):
    return abs(books.trades)


def cost_of_nothing(books):
    with np.errstate(invalid="ignore"):
        return 1e-4 * abs(books.trades).max(-1) / abs(books.trades).sum(-1)


def impatient(bar):
    return bar.excess - abs(bar.trades).sum(-1) + bar.weights[..., 0]


def envious(bar):
    return 100 * (bar.excess - bar.excess.mean(1)[:, None])


def linear(bar):
    return 100 * bar.excess


def unbounded(bar):
    return bar.excess + np.inf


def mistaken(past):
    return past.closes


def reward_by_asset(bar):
    return bar.weights


def momentum(past):
    close = past.arrays["close"]
    return pd.Series(np.log(close[-1] / close[-21]), past.columns).iloc[::-1]


def whole_table(past):
    return past.close


def largest_holding(view):
    return (view.holdings**2).sum(-1)


def best_of_late(excess):
    return excess.sum(0) == excess.sum(0).max()


def short_the_worst(excess):
    return excess.sum(0) - excess.sum(0).mean()


class Charging(BaseParallelWrapper):
    def step(self, actions):
        *rest, infos = self.env.step(actions)
        for info in infos.values():
            info["net_return"] -= 0.005
        return *rest, infos


class Shaping(BaseParallelWrapper):
    def step(self, actions):
        observations, rewards, *rest = self.env.step(actions)
        return observations, {agent: reward - 0.005 for agent, reward in rewards.items()}, *rest


class Stopping(BaseParallelWrapper):
    def step(self, actions):
        observations, rewards, _, truncated, infos = self.env.step(actions)
        return observations, rewards, dict.fromkeys(rewards, len(self.env.results) == 7), truncated, infos


def with_other_prices(env):
    env.game.simulator = env.game.simulator.converted(np.copy)
    env.game.simulator.next_returns[:] -= 0.005
    return env
