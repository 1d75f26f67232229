"""The asset-wise model, stacked. Values are by (copy, feature, frame, asset), so that loops run along the assets."""

import torch
from torch import Tensor

from benchmarl_pm.env.observation import tilts
from benchmarl_pm.training.general.networks.arithmetic import tanh
from benchmarl_pm.training.general.networks.network import Memory, Network, Role, repeated, stack_of

_ROWS_AT_ONCE = 32_768  # frames × assets


class StackedAssetWise(Network):
    def __init__(self, role: Role) -> None:
        super().__init__(role)
        game, stack = role.cohort.game, stack_of(role)
        self.stack, self.assets = stack, game.n_assets
        self.frames_at_once = max(1, _ROWS_AT_ONCE // self.assets)
        self.weights = {name: stack.leaf(f"nets.{name}.weight") for name in ("read", "own", "context", "decide")}
        self.biases = {
            name: stack.leaf(f"nets.{name}.bias", lambda b: b[..., None]) for name in ("read", "own", "decide")
        }

    def decide(
        self,
        seen: Tensor,
        holdings: Tensor,
        actions: Tensor | None = None,
        starts: Tensor | None = None,
        memory: Memory | None = None,
    ) -> Tensor:
        role, weights, biases = self.role, self.weights, self.biases
        market = seen.repeat(1, role.agents_per_copy, 1, 1) if role.agents_per_copy > 1 else seen
        market = repeated(market, role.per_seed * role.twins)
        parts = [self._by_book(role.holdings_by_copy(tilts(holdings))), market]
        if actions is not None:
            parts.append(self._by_book(role.by_copy(actions)))
        rows = torch.cat([part.transpose(1, 2) for part in parts], 1)
        read = weights["read"]
        if role.visible is not None:
            own, market_part, rest = read.tensor_split([role.books, role.books + seen.shape[2]], -1)
            read = torch.cat([own, role.masked(market_part), rest], -1)
        codes = tanh(torch.baddbmm(biases["read"], read, rows.flatten(2)))
        context = torch.baddbmm(biases["own"], weights["context"], codes.unflatten(2, (-1, self.assets)).mean(-1))
        hidden = tanh(torch.bmm(weights["own"], codes).unflatten(2, (-1, self.assets)) + context[..., None])
        if not role.is_actor:
            return role.by_agent(torch.baddbmm(biases["decide"], weights["decide"], hidden.mean(-1)).mT)
        outputs = torch.baddbmm(biases["decide"], weights["decide"], hidden.flatten(2))
        return role.by_agent(outputs.unflatten(2, (-1, self.assets)).transpose(1, 2).flatten(2))

    def _by_book(self, values: Tensor) -> Tensor:
        return values.unflatten(-1, (-1, self.assets))
