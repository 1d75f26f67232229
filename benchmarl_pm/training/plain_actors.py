"""Agents as plain torch modules that map an observation to its action, and the form in which policy.pt keeps them."""

from typing import Any, cast

import torch
from torch import nn

from benchmarl_pm.training.asset_net import AssetNet

Description = dict[str, Any]  # of tensors and plain values alone


class Actor(nn.Module):
    """Maps observations, (batch, *observation_shape), to deterministic actions, (batch, assets), in [−1, 1].

    A recurrent actor also takes its memory, and returns the next one after the action.
    """

    observation_shape: tuple[int, ...]

    def initial_memory(self, batch: int = 1) -> tuple[torch.Tensor, ...]:
        """Empty unless the actor is recurrent."""
        return ()

    def example_inputs(self, batch: int = 1) -> tuple[torch.Tensor, ...]:
        """Arguments of the right shapes, as `torch.export.export` wants them."""
        return torch.zeros(batch, *self.observation_shape), *self.initial_memory(batch)


class FeedForward(Actor):
    def __init__(self, network: nn.Module, observation_shape: tuple[int, ...], assets: int, squashed: bool) -> None:
        super().__init__()
        self.network, self.observation_shape, self.assets, self.squashed = network, observation_shape, assets, squashed

    def forward(self, observation: torch.Tensor) -> torch.Tensor:
        outputs = self.network(observation)
        means = outputs[..., 0] if len(self.observation_shape) == 2 else outputs[..., : self.assets]
        return means.tanh() if self.squashed else means.clamp(-1, 1)


class Recurrent(Actor):
    """Layers of GRU or LSTM cells under a feed-forward `head`.

    The memory is the hidden state and, in an LSTM, the cell state. Each is (batch, layers, width).
    """

    def __init__(self, cells: nn.ModuleList, head: nn.Module, observation_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.cells, self.head, self.observation_shape = cells, head, observation_shape
        self.is_lstm = isinstance(cells[0], nn.LSTMCell)

    def initial_memory(self, batch: int = 1) -> tuple[torch.Tensor, ...]:
        shape = batch, len(self.cells), cast(nn.RNNCellBase, self.cells[-1]).hidden_size
        return tuple(torch.zeros(shape) for _ in range(2 if self.is_lstm else 1))

    def forward(self, observation: torch.Tensor, *memory: torch.Tensor) -> tuple[torch.Tensor, ...]:
        hidden, states = observation, []
        for layer, cell in enumerate(self.cells):
            before = tuple(part[:, layer] for part in memory)
            after = cell(hidden, before) if self.is_lstm else (cell(hidden, before[0]),)
            hidden = after[0]
            states.append(after)
        next_memory = [torch.stack(layers, 1) for layers in zip(*states, strict=True)]
        return self.head(hidden), *next_memory


class Chain(Actor):
    """Networks one after another. The memory is that of each `Recurrent` among them, in order."""

    def __init__(self, stages: list[nn.Module], observation_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.stages, self.observation_shape = nn.ModuleList(stages), observation_shape

    def initial_memory(self, batch: int = 1) -> tuple[torch.Tensor, ...]:
        recurrent = [stage for stage in self.stages if isinstance(stage, Recurrent)]
        return tuple(part for stage in recurrent for part in stage.initial_memory(batch))

    def forward(self, observation: torch.Tensor, *memory: torch.Tensor) -> Any:
        values, next_memory = observation, list[torch.Tensor]()
        for stage in self.stages:
            if isinstance(stage, Recurrent):
                own = memory[len(next_memory) :][: 2 if stage.is_lstm else 1]
                values, *following = stage(values, *own)
                next_memory += following
            else:
                values = stage(values)
        return (values, *next_memory) if next_memory else values


_ACTIVATIONS = (nn.Tanh, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Mish, nn.Sigmoid)
# All that a file can ask to be built.
_LAYERS = {kind.__name__: kind for kind in (nn.Linear, nn.GRUCell, nn.LSTMCell, AssetNet, *_ACTIVATIONS)}


def describe(actor: Actor) -> Description | None:
    """What `rebuild` needs. None if the actor has a layer that is not known here, such as one of the user's own."""
    cells, head = (actor.cells, actor.head) if isinstance(actor, Recurrent) else ((), actor)
    if not isinstance(head, FeedForward):
        return None
    network = head.network
    layers = [*map(_describe_layer, network if isinstance(network, nn.Sequential) else [network])]
    if None in layers:
        return None
    return {
        "cells": [_describe_layer(cell) for cell in cells],
        "network": layers if isinstance(network, nn.Sequential) else layers[0],
        "squashed": head.squashed,
        "parameters": actor.state_dict(),
    }


def rebuild(description: Description, observation_shape: tuple[int, ...], assets: int) -> Actor:
    """The actor that was described. An asset-wise one may be given another number of assets than it was trained on."""
    layers, squashed = description["network"], description["squashed"]
    with torch.random.fork_rng(devices=[]):  # new layers draw initial weights, and a training may be under way
        network = nn.Sequential(*map(_layer, layers)) if isinstance(layers, list) else _layer(layers)
        cells = [_layer(cell) for cell in description["cells"]]
    actor: Actor
    if cells:
        head = FeedForward(network, (cells[-1].hidden_size,), assets, squashed)
        actor = Recurrent(nn.ModuleList(cells), head, observation_shape)
    else:
        actor = FeedForward(network, observation_shape, assets, squashed)
    actor.load_state_dict(description["parameters"])
    return actor.eval()


def _describe_layer(layer: Any) -> tuple[Any, ...] | None:
    """The name of the layer's class, and then its arguments."""
    kind = type(layer)
    if kind is nn.Linear:
        return kind.__name__, layer.in_features, layer.out_features, layer.bias is not None
    if kind in (nn.GRUCell, nn.LSTMCell):
        return kind.__name__, layer.input_size, layer.hidden_size, layer.bias
    if kind is AssetNet:
        return kind.__name__, *layer.arguments
    if kind in _ACTIVATIONS and layer.extra_repr() == kind().extra_repr():  # it has its default arguments
        return (kind.__name__,)
    return None


def _layer(description: tuple[Any, ...]) -> Any:
    name, *arguments = description
    return _LAYERS[name](*arguments)
