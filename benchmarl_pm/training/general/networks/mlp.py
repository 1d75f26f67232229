"""BenchMARL's MLP, stacked, and the layers that the recurrent models share with it."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from benchmarl_pm.training.general.networks.arithmetic import Projection, tanh
from benchmarl_pm.training.general.networks.network import Memory, Network, Role, repeated, stack_of
from benchmarl_pm.training.general.stack import Stack


class InputLayer:
    """A linear layer on a flat observation: holdings, then the market, then for a Q-function the actions."""

    def __init__(self, role: Role, stack: Stack, weight: str, bias: str) -> None:
        game, self.role = role.cohort.game, role
        first = role.books * game.n_assets
        last = first + game.observer.visible_market.shape[1]
        self.on_holdings = stack.leaf(weight, lambda whole: whole[..., :first].mT)
        self.on_market, self.bias = stack.leaf(weight, lambda whole: whole[..., first:last]), stack.leaf(bias)
        if stack.shapes[weight][1] > last:
            self.on_actions = stack.leaf(weight, lambda whole: whole[..., last:].mT)

    def read(self, market: Tensor) -> Tensor:
        return Projection.apply(market, self.role.masked(self.on_market), self.bias)

    def complete(self, seen: Tensor, holdings: Tensor, actions: Tensor | None) -> Tensor:
        role = self.role
        if role.agents_per_copy > 1:
            seen = repeated(seen, role.agents_per_copy).reshape(len(seen), -1, seen.shape[-1])
        sums = torch.baddbmm(seen, role.holdings_by_copy(holdings), self.on_holdings)
        return sums if actions is None else torch.baddbmm(sums, role.by_copy(actions), self.on_actions)


class Linear:
    def __init__(self, stack: Stack, weight: str, bias: str) -> None:
        self.weight, self.bias = stack.leaf(weight, lambda own: own.mT), stack.leaf(bias, lambda own: own[:, None])

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)


def layer_names(stack: Stack) -> list[tuple[str, str]]:
    """The weight and the bias of each of the MLP's layers, in order."""
    numbers = sorted({int(name.split(".")[1]) for name in stack.shapes if name.startswith("mlp.")})
    return [(f"mlp.{number}.weight", f"mlp.{number}.bias") for number in numbers]


def activation(kind: type[nn.Module], options: dict | None) -> Callable[[Tensor], Tensor]:
    return tanh if kind is nn.Tanh else kind(**options or {}).forward


class StackedMlp(Network):
    def __init__(self, role: Role) -> None:
        super().__init__(role)
        self.stack = stack_of(role)
        first, *others = layer_names(self.stack)
        self.first, self.layers = InputLayer(role, self.stack, *first), [Linear(self.stack, *each) for each in others]
        self.activation = activation(role.model_config.activation_class, role.model_config.activation_kwargs)

    def read(self, market: Tensor) -> Tensor:
        return self.first.read(market)

    def decide(
        self,
        seen: Tensor,
        holdings: Tensor,
        actions: Tensor | None = None,
        starts: Tensor | None = None,
        memory: Memory | None = None,
    ) -> Tensor:
        values = self.first.complete(seen, holdings, actions)
        for layer in self.layers:
            values = layer(self.activation(values))
        return self.role.by_agent(values)
