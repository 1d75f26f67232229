"""The part of the observations that actions do not move."""

import torch
from torch import Tensor

from benchmarl_pm.env.game import Game


class MarketTable:
    """What the market shows at each turn of a game: an observation without its holdings."""

    def __init__(self, game: Game, device: torch.device) -> None:
        shown = torch.from_numpy(game.observer.market(game.closes))
        self.by_turn = (shown.mT if game.observer.per_asset else shown).contiguous().to(device)

    def __getitem__(self, turns: Tensor) -> Tensor:
        """For turns by (seed, 1, frame): (seeds, frames, values), or per asset (seeds, frames, values, assets)."""
        return self.by_turn.index_select(0, turns.flatten()).unflatten(0, (len(turns), -1))
