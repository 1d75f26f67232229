"""The link between a compiled net and the torch parameters and optimiser that BenchMARL holds for it."""

import numpy as np
import torch
from tensordict import TensorDictBase

from benchmarl_pm.training.compiled.adam import share_state
from benchmarl_pm.training.compiled.arithmetic import COLUMNS, ROWS, aligned_zeros
from benchmarl_pm.training.compiled.mlp import Net, layer
from benchmarl_pm.training.coverage import is_plain_adam, state_addresses


class Mirror:
    """The parameters and Adam's moments become views of the net's buffers.

    Callbacks, checkpoints and the stock policy therefore see every update, and whatever they write is trained on.
    """

    def __init__(self, parameters: TensorDictBase, optimizer: torch.optim.Optimizer, relu: bool) -> None:
        # Keys end in (position in the MLP, "weight" or "bias"); a group of one may add a leading axis of one.
        named = {(int(key[-2]), key[-1]): value for key, value in parameters.items(True, True)}
        positions = sorted({position for position, _ in named})
        self.parameters = [named[position, kind] for position in positions for kind in ("weight", "bias")]
        self.optimizer = optimizer

        layers, size = [], 0
        inputs = _round_up(self.parameters[0].shape[-1], ROWS)
        for bias in self.parameters[1::2]:
            width = _round_up(bias.shape[-1], COLUMNS)
            layers.append((size, inputs, width))
            size, inputs = size + (inputs + 1) * width, width
        weights, gradient, first_moment, second_moment = aligned_zeros(4 * size).reshape(4, size)
        self.net = Net(np.array(layers), relu, weights, gradient, first_moment, second_moment, np.zeros(1, np.float32))

        views = zip(self.parameters, *map(self._views, (weights, first_moment, second_moment)), strict=True)
        for parameter, value, first, second in views:
            parameter.data = value.copy_(parameter.detach())
            share_state(optimizer, parameter, first, second, torch.from_numpy(self.net.steps)[0])
        self.addresses = self._addresses(optimizer)

    def _addresses(self, optimizer: torch.optim.Optimizer) -> list[int]:
        return [parameter.data_ptr() for parameter in self.parameters] + state_addresses(optimizer)

    def mirrors(self, optimizer: torch.optim.Optimizer) -> bool:
        """Whether it is still linked to the parameters, and to `optimizer` as plain Adam."""
        return is_plain_adam(optimizer, self.parameters) and self._addresses(optimizer) == self.addresses

    def _views(self, buffer: np.ndarray) -> list[torch.Tensor]:
        views = []
        for index, (weight, bias) in enumerate(zip(self.parameters[::2], self.parameters[1::2], strict=True)):
            outputs, inputs = weight.shape[-2:]
            block = torch.from_numpy(layer(self.net, buffer, index))
            views += [block[:inputs, :outputs].T.view(weight.shape), block[-1, :outputs].view(bias.shape)]
        return views


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
