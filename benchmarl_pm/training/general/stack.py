"""Many copies of a network's weights in one tensor, of which BenchMARL's own parameters become views."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

Layers = Mapping[str, Sequence[Tensor]]  # a group's parameters by name: one for all its agents, or one for each

_ALIGNMENT = 16  # values in a cache line


class Stack:
    """`values` has a row for each copy: by group, then by agent, then by twin (SAC's several Q-functions).

    Callbacks, checkpoints and BenchMARL's own policy see every update, and whatever they write is trained on.
    """

    def __init__(self, groups: Sequence[Layers], shapes: Mapping[str, Sequence[int]], agents: int, twins: int) -> None:
        self.groups, self.shapes, self.agents, self.twins = groups, shapes, agents, twins
        self.parameters = [[each for name in shapes for each in layers[name]] for layers in groups]
        self.columns, width = {}, 0
        for name, shape in shapes.items():
            size = torch.Size(shape).numel()
            self.columns[name] = slice(width, width + size)
            width += -(-size // _ALIGNMENT) * _ALIGNMENT
        self.values = self.parameters[0][0].new_zeros(len(groups) * agents * twins, width)
        self.gradient = torch.zeros_like(self.values)
        self.leaves: list[Tensor] = []  # what a loss is differentiated by
        self.leaf_gradients: list[Tensor] = []  # the part of `gradient` that belongs to each
        self.places = [
            place
            for group, parameters in enumerate(self.parameters)
            for place in zip(parameters, self.views(self.values, group), strict=True)
        ]
        self.adopt()

    def adopt(self) -> None:
        """Make every parameter a view of `values`, once more if a callback has given it other data."""
        for parameter, view in self.places:
            if parameter.data_ptr() != view.data_ptr():
                parameter.data = view.copy_(parameter.detach())

    def by_group(self, buffer: Tensor) -> Tensor:
        """`values`, or a tensor like it, with a row for each group."""
        return buffer.view(len(self.groups), -1)

    def views(self, buffer: Tensor, group: int) -> list[Tensor]:
        """The parts of `buffer` that stand for a group's `parameters`, which have the twin before the agent."""
        views = []
        for name in self.shapes:
            parameters = self.groups[group][name]
            own = self._layer(buffer, name).unflatten(0, (-1, self.agents, self.twins))[group]
            parts = zip(own.chunk(len(parameters)), parameters, strict=True)
            views += [part.transpose(0, 1).view(parameter.shape) for part, parameter in parts]
        return views

    def leaf(self, name: str, part: Callable[[Tensor], Tensor] = lambda whole: whole) -> Tensor:
        """Every copy's parameter of this name, or a view of it, as a tensor that takes a gradient."""
        self.leaves.append(part(self._layer(self.values, name)).detach().requires_grad_())
        self.leaf_gradients.append(part(self._layer(self.gradient, name)))
        return self.leaves[-1]

    def _layer(self, buffer: Tensor, name: str) -> Tensor:
        return buffer[:, self.columns[name]].view(len(buffer), *self.shapes[name])
