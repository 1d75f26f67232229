"""The asset-wise model, stacked. Its inputs and outputs are by (seed or copy, frame, feature, asset)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

from benchmarl_pm.env.observation import presence, tilts
from benchmarl_pm.training.compiled import asset_net
from benchmarl_pm.training.general.kernels import Kernel, array, as_slopes
from benchmarl_pm.training.general.networks.network import Network, Role, Seen, repeated, stack_of
from benchmarl_pm.training.general.stack import Stack

_ROWS_AT_ONCE = 65_536  # frames × assets
_LAYERS = "read", "own", "context", "decide"


class StackedAssetWise(Network):
    def __init__(self, role: Role) -> None:
        super().__init__(role)
        self.stack, self.assets = stack_of(role), role.cohort.game.n_assets
        self.frames_at_once = max(1, _ROWS_AT_ONCE // self.assets)
        self.net = _CompiledNet(self.stack) if role.is_compiled else _Net(role, self.stack)

    def __call__(self, seen: Seen, actions: Tensor | None = None) -> Tensor:
        eligible = seen.market[:, None, :, self.role.cohort.game.observer.eligible_column]
        holdings, observed = seen.holdings.tensor_split([self.assets], -1)
        own, last = self.role.own_values(tilts(holdings, eligible), actions)
        if observed.numel():  # `task.observations`, which stand between the market and the actions
            observed = self.role.own_values(observed, None)[0]
            last = observed if last is None else torch.cat([repeated(observed, len(last)), last], -1)
        own = own.unflatten(-1, (-1, self.assets))
        last = own[:, :, :0].detach() if last is None else last.unflatten(-1, (-1, self.assets))
        outputs = self.net(seen.market, own, last)
        if self.role.is_actor:
            return self.role.by_agent(outputs.flatten(2))
        return self.role.by_agent((outputs * repeated(presence(own[:, :, :1]), len(outputs))).sum(-1))


class _Net:
    """`AssetNet`, for every copy."""

    def __init__(self, role: Role, stack: Stack) -> None:
        self.role, self.weights = role, [stack.leaf(f"nets.{name}.weight") for name in _LAYERS]
        self.biases = [
            stack.leaf(f"nets.{name}.bias", lambda own: own[:, None, :, None]) for name in ("read", "own", "decide")
        ]

    def __call__(self, market: Tensor, holdings: Tensor, actions: Tensor) -> Tensor:
        role, (read, own, context, decide) = self.role, self.weights
        parts = holdings, market.repeat(1, role.agents_per_copy, 1, 1), actions
        holdings, market, actions = (repeated(part, len(read)) for part in parts)
        if role.visible is not None:
            market = market * role.visible_by_copy[:, None, :, None]
        rows = torch.cat([holdings, market, actions], 2)
        codes = (_through(read, rows) + self.biases[0]).tanh()
        means = codes @ presence(holdings[:, :, :1]).mT
        hidden = (_through(own, codes) + (_through(context, means) + self.biases[1])).tanh()
        return _through(decide, hidden) + self.biases[2]


def _through(weight: Tensor, values: Tensor) -> Tensor:
    return torch.einsum("coi,cfia->cfoa", weight, values)


class _CompiledNet(Kernel):
    def __init__(self, stack: Stack) -> None:
        names = [(f"nets.{name}.weight", f"nets.{name}.bias") for name in _LAYERS]
        names[asset_net.CONTEXT] = "nets.context.weight", "nets.own.bias"  # the two share a bias
        super().__init__(stack, names)

    def __call__(self, market: Tensor, holdings: Tensor, actions: Tensor) -> Tensor:
        return _ThroughNet.apply(self.token, holdings, actions, self, market)


class _ThroughNet(Function):
    @staticmethod
    def forward(context: Any, token: Tensor, holdings: Tensor, actions: Tensor, net: Kernel, market: Tensor) -> Tensor:
        context.net, context.arguments = net, (net.weights, net.layers, *map(array, (market, holdings, actions)))
        copies, (_, frames, _, assets) = len(net.weights), holdings.shape
        outputs = np.empty((copies, frames, net.n_outputs, assets), np.float32)
        net.run(asset_net.forward, *context.arguments, outputs)
        return torch.from_numpy(outputs)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        net, arguments = context.net, context.arguments
        rooms = [*map(net.room_for_slopes, arguments[3:], context.needs_input_grad[1:3], strict=True)]
        net.run(asset_net.backward, *arguments, array(slopes[0]), *net.gradient_to_write(), *rooms)
        return None, *map(as_slopes, rooms, arguments[3:], strict=True), None, None
