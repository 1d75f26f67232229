"""Playing a game with seeded random actions, and backtesting the targets that they gave."""

from dataclasses import replace

import numpy as np

from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.portfolio import Strategy, backtest
from benchmarl_pm.portfolio.team import agent_names
from tests.making import MARKET

FREE = "task.limits.min_weight=null", "task.limits.net=null"


def load(*overrides, holes=False):
    made = LoadedTask.from_overrides(*MARKET, *overrides)
    if not holes:
        return made
    close, start = made.inputs.market.close.copy(), made.bars("test").start
    close[start + 3 : start + 9, 0] = close[start + 20 :, 1] = close[: start + 12, 2] = np.nan
    return replace(made, inputs=replace(made.inputs, market=replace(made.inputs.market, close=close)))


def play(game, convert=np.asarray, steps=None):
    """Each field of the results, by step."""
    rng, state, results = np.random.default_rng(0), game.reset(convert(np.zeros(1, int))), []
    for _ in range(steps or game.length):
        state, result = game.step(state, convert(rng.uniform(-1, 1, (1, game.n_agents, game.n_assets))))
        results.append([np.asarray(field[0]) for field in (*result, game.observe(state))])
    return dict(zip((*result._fields, "observation"), map(np.array, zip(*results, strict=True)), strict=True))


class Replay(Strategy):
    def __init__(self, targets, allowed):
        self.books, self.remaining, self.allowed = tuple(agent_names(targets.shape[1])), iter(targets), allowed
        self.n_agents = len(self.books)

    def targets(self, past, holdings):
        return next(self.remaining)[:, : len(past.tickers)]


def backtested(loaded, played):
    """Each agent's ledger over the test period."""
    replay = Replay(played["targets"], loaded.actions.simulator.allowed)
    return list(backtest(replay, loaded.simulator, loaded.bars("test")).values())


def compounded_by_turn(net, game):
    return np.multiply.reduceat(1 + net, game.closes[:-1] - game.closes[0]) - 1
