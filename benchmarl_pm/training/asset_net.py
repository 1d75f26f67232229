"""The network of the asset-wise model, in plain torch."""

import torch
from torch import Tensor, nn

from benchmarl_pm.env.observation import presence


class RowNet(nn.Module):
    """(..., assets, features) to (..., assets, outputs).

    An asset's returns stand newest first from the column `first_lag`. The column before that holds tilts.
    """

    def __init__(self, first_lag: int, lags: int = 0) -> None:
        super().__init__()
        self.lags = slice(first_lag, first_lag + lags)

    def shares(self, rows: Tensor) -> Tensor:
        """(..., 1, assets): of each in a mean. An asset that cannot be bought has none, and sways no other."""
        return presence(rows[..., None, :, self.lags.start - 1])


@torch.no_grad()
def start_neutral(last_layer: nn.Linear) -> None:
    """An untrained policy then holds equal weights, or those of its prior."""
    last_layer.weight *= 0.01
    last_layer.bias.zero_()


class AssetNet(RowNet):
    """Each asset is read alone, then beside the others.

    With `lags`, a GRU first sums up that many returns.
    With `heads`, each asset attends to the others. Otherwise it is shown their mean.
    """

    def __init__(
        self, features: int, hidden: int, outputs: int, heads: int = 0, lags: int = 0, first_lag: int = 1
    ) -> None:
        super().__init__(first_lag, lags)
        self.arguments = features, hidden, outputs, heads, lags, first_lag
        self.heads = heads
        self.read = nn.Linear(features - lags + hidden * bool(lags), hidden)
        self.own, self.context = nn.Linear(hidden, hidden), nn.Linear(hidden, hidden, bias=False)
        self.decide = nn.Linear(hidden, outputs)
        self.encoder = nn.GRUCell(1, hidden) if lags else None
        self.match = nn.Linear(hidden, 2 * hidden, bias=False) if heads else None  # queries, then keys
        start_neutral(self.decide)

    def forward(self, rows: Tensor) -> Tensor:
        codes = self.read(self._encoded(rows)).tanh()
        return self.decide((self.own(codes) + self.context(self._others(codes, self.shares(rows)))).tanh())

    def _encoded(self, rows: Tensor) -> Tensor:
        if self.encoder is None:
            return rows
        state = None
        for returns in reversed(rows[..., self.lags].flatten(0, -2).split(1, -1)):
            state = self.encoder(returns, state)
        assert state is not None, "there is at least one lag"
        parts = rows[..., : self.lags.start], state.unflatten(0, rows.shape[:-1]), rows[..., self.lags.stop :]
        return torch.cat(parts, -1)

    def _others(self, codes: Tensor, shares: Tensor) -> Tensor:
        if self.match is None:
            return shares @ codes
        flat = codes.reshape(-1, *codes.shape[-2:])
        queries, keys, values = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in (*self.match(flat).chunk(2, -1), flat)
        )
        present = shares.reshape(len(flat), 1, 1, -1) > 0
        attended = nn.functional.scaled_dot_product_attention(queries, keys, values, present)
        return attended.transpose(1, 2).reshape(codes.shape)
