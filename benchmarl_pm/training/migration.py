"""The running episodes in a checkpoint of release 0.1.0, as today's game holds them."""

import numpy as np

from benchmarl_pm.env.game import Game, State

_ARRAYS_OF_RELEASE_1 = 6


def stored_state(arrays: list[np.ndarray], game: Game) -> State:
    """From a checkpoint of any release."""
    return _state_of_release_1(arrays, game) if len(arrays) == _ARRAYS_OF_RELEASE_1 else State.of(arrays)


def _state_of_release_1(arrays: list[np.ndarray], game: Game) -> State:
    """It kept cash as a last asset, no wealth, and the targets of the latest decisions, newest first."""
    turn, age, holdings, mean, square, recent_targets = arrays
    blank, lag = game.reset(turn).account, game.simulator.lag
    assets, orders, pending = blank.holdings.shape[-1], blank.orders.copy(), blank.pending.copy()
    for episode in range(len(turn)):
        for turns_ago, targets in enumerate(recent_targets[episode, : age[episode]], start=1):
            filled_at = game.closes[turn[episode] - turns_ago] + lag
            bars_to_wait = filled_at - blank.close[episode]
            if bars_to_wait >= 0:
                orders[episode, bars_to_wait] = targets[:, :assets]
                pending[episode, bars_to_wait] = True
    account = blank._replace(holdings=holdings[..., :assets], orders=orders, pending=pending)
    return State(turn, age, mean, square, account)
