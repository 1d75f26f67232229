"""The part of the observations that actions do not move."""

import numpy as np
import torch
from torch import Tensor

from benchmarl_pm.env.game import Game
from benchmarl_pm.training.compiled import rows
from benchmarl_pm.training.compiled.threads import threads


class MarketTable:
    """What the market shows at each turn of a game: an observation without its holdings."""

    def __init__(self, game: Game, device: torch.device) -> None:
        shown = torch.from_numpy(game.observer.market(game.closes))
        self.by_turn = (shown.mT if game.observer.per_asset else shown).contiguous().to(device)

    def __getitem__(self, turns: Tensor) -> Tensor:
        """For turns by (seed, 1, frame): (seeds, frames, values), or per asset (seeds, frames, values, assets)."""
        if not turns.is_cpu:
            return self.by_turn[turns[:, 0]]
        table, numbers = self.by_turn.numpy(), turns.numpy().ravel()
        gathered = np.empty((len(numbers), table[0].size), np.float32)
        threads.run(rows.gather, gathered, table.reshape(len(table), table[0].size), numbers)
        return torch.from_numpy(gathered.reshape(len(turns), turns.shape[-1], *table.shape[1:]))
