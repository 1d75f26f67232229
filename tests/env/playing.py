"""Playing a game with seeded random actions, and backtesting the targets that they gave."""

import numpy as np

from benchmarl_pm.portfolio import Strategy, backtest
from benchmarl_pm.portfolio.team import agent_names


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

    def targets(self, past, holdings):
        return next(self.remaining)[:, : len(past.tickers)]


def backtested(loaded, played):
    """Each agent's ledger over the test period."""
    replay = Replay(played["targets"], loaded.actions.simulator.allowed)
    return list(backtest(replay, loaded.simulator, loaded.bars("test")).values())


def compounded_by_turn(net, game):
    return np.multiply.reduceat(1 + net, game.closes[:-1] - game.closes[0]) - 1
