"""BenchMARL's MLP, stacked. The recurrent models are built from its chain of layers too."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import Function

from benchmarl_pm.training.compiled import dense
from benchmarl_pm.training.compiled.arithmetic import aligned_empty
from benchmarl_pm.training.general.kernels import Kernel, LayerNames, array, as_slopes
from benchmarl_pm.training.general.networks.network import Network, Role, Seen, repeated, stack_of
from benchmarl_pm.training.general.stack import Stack

_NO_MARKET = torch.empty(1, 1, 0)


class Linear:
    def __init__(self, stack: Stack, weight: str, bias: str, is_trained: bool = True) -> None:
        part = stack.leaf if is_trained else stack.part
        self.weight, self.bias = part(weight, lambda own: own.mT), part(bias, lambda own: own[:, None])

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)


class Chain:
    """Linear layers with `activation` between them. Values are by (copy, frame).

    The first layer reads the `inputs`, which are the holdings if the market and perhaps the `actions` follow them.
    """

    def __init__(self, role: Role, stack: Stack, names: Sequence[LayerNames], activation: nn.Module) -> None:
        self.role, self.layers, self.activation = role, [Linear(stack, *each) for each in names], activation

    def __call__(self, inputs: Tensor, seen: Seen | None = None, actions: Tensor | None = None) -> Tensor:
        values = self.layers[0](inputs) if seen is None else self._observe(inputs, seen, actions)
        for layer in self.layers[1:]:
            values = layer(self.activation(values))
        return values

    def _observe(self, holdings: Tensor, seen: Seen, actions: Tensor | None) -> Tensor:
        role, first, (_, frames, width) = self.role, self.layers[0], seen.market.shape
        holdings = repeated(holdings, len(first.weight))
        on_holdings, on_market, on_actions = first.weight.tensor_split(
            [holdings.shape[2], holdings.shape[2] + width], 1
        )
        if seen.sums is None:
            visible = on_market if role.visible is None else on_market * role.visible_by_copy[..., None]
            seen.sums = torch.baddbmm(first.bias, repeated(seen.market, len(holdings)), visible)
        sums = torch.baddbmm(seen.sums.repeat(1, holdings.shape[1] // frames, 1), holdings, on_holdings)
        return sums if actions is None else torch.baddbmm(sums, repeated(actions, len(holdings)), on_actions)


class CompiledChain(Kernel):
    """The same, for tanh or ReLU."""

    def __init__(self, stack: Stack, names: Sequence[LayerNames], relu: bool) -> None:
        super().__init__(stack, names)
        self.relu, self.widths = relu, self.layers[:, dense.WIDTH].tolist()

    def __call__(self, inputs: Tensor, seen: Seen | None = None, actions: Tensor | None = None) -> Tensor:
        seen = seen or Seen(_NO_MARKET, inputs)
        if torch.is_grad_enabled():
            return _ThroughChain.apply(self.token, inputs, actions, self, seen)
        return self.forward(inputs, seen, actions)[0]

    def forward(self, inputs: Tensor, seen: Seen, actions: Tensor | None) -> tuple[Tensor, tuple]:
        """The outputs, and the arguments that the way back starts with."""
        copies, frames, sums_are_known = len(self.weights), inputs.shape[1], seen.sums is not None
        if seen.sums is None:
            seen.sums = _room(copies, seen.market.shape[1], self.widths[0])
        acted = np.empty((1, frames, 0), np.float32) if actions is None else array(actions)
        tape, outputs = _room(copies, frames * sum(self.widths)), np.empty((copies, frames, self.n_outputs), np.float32)
        arguments = self.weights, self.layers, self.relu, array(seen.market), array(inputs), acted, tape
        self.run(dense.forward, *arguments, seen.sums, sums_are_known, outputs)
        return torch.from_numpy(outputs), arguments


class _ThroughChain(Function):
    @staticmethod
    def forward(context: Any, token: Tensor, inputs: Tensor, actions: Any, chain: CompiledChain, seen: Seen) -> Tensor:
        context.chain, (outputs, context.arguments) = chain, chain.forward(inputs, seen, actions)
        return outputs

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        chain, arguments = context.chain, context.arguments
        rooms = [*map(chain.room_for_slopes, arguments[4:6], context.needs_input_grad[1:3], strict=True)]
        chain.run(dense.backward, *arguments, array(slopes[0]), *chain.gradient_to_write(), *rooms)
        return None, *map(as_slopes, rooms, arguments[4:6], strict=True), None, None


def _room(*shape: int) -> np.ndarray:
    return aligned_empty(math.prod(shape)).reshape(shape)


def chain_of(role: Role, stack: Stack, names: Sequence[LayerNames], activation: nn.Module) -> Chain | CompiledChain:
    if role.is_compiled and type(activation) in (nn.Tanh, nn.ReLU):
        return CompiledChain(stack, names, type(activation) is nn.ReLU)
    return Chain(role, stack, names, activation)


def mlp_layers(stack: Stack) -> list[LayerNames]:
    numbers = sorted({int(name.split(".")[1]) for name in stack.shapes if name.startswith("mlp.")})
    return [(f"mlp.{number}.weight", f"mlp.{number}.bias") for number in numbers]


class StackedMlp(Network):
    def __init__(self, role: Role) -> None:
        super().__init__(role)
        config, self.stack = role.model_config, stack_of(role)
        activation = config.activation_class(**config.activation_kwargs or {})
        self.chain = chain_of(role, self.stack, mlp_layers(self.stack), activation)

    def __call__(self, seen: Seen, actions: Tensor | None = None) -> Tensor:
        own, acted = self.role.own_values(seen.holdings, actions)
        return self.role.by_agent(self.chain(own, seen, acted))
