"""The running episodes in a checkpoint of release 0.1.0, as today's game holds them."""

import numpy as np

from benchmarl_pm.env.game import Game, State


def state_of_release_1(arrays: list[np.ndarray], game: Game) -> State:
    """It kept cash as a last asset, no wealth, and the targets of the latest decisions, newest first."""
    turn, age, holdings, mean, square, recent_targets = arrays
    blank, lag = game.reset(turn).account, game.simulator.lag
    assets, orders, pending = blank.holdings.shape[-1], blank.orders.copy(), blank.pending.copy()
    for episode, turns_ago in np.ndindex(recent_targets.shape[:2]):
        placed = game.closes[turn[episode] - turns_ago - 1]
        bars_to_wait = placed + lag - blank.close[episode]
        if turns_ago < age[episode] and bars_to_wait >= 0:
            orders[episode, bars_to_wait] = recent_targets[episode, turns_ago, :, :assets]
            pending[episode, bars_to_wait] = True
    account = blank._replace(holdings=holdings[..., :assets], orders=orders, pending=pending)
    return State(turn, age, mean, square, account)
