"""Many copies of a network's weights in one tensor, of which BenchMARL's own parameters become views."""

import math
from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

Layers = Mapping[str, Sequence[Tensor]]  # a group's parameters by name: one for all its agents, or one for each

_ALIGNMENT = 16  # values in a cache line


def padded(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


class Stack:
    """`values` has a row for each copy: by group, then by agent, then by twin (SAC's several Q-functions).

    Callbacks, checkpoints and BenchMARL's own policy see every update, and whatever they write is trained on.
    With `by_input`, a matrix is stored as the kernels read it: a row for each input, padded with zeros that stay zero.
    """

    def __init__(
        self,
        groups: Sequence[Layers],
        shapes: Mapping[str, Sequence[int]],
        agents: int,
        twins: int,
        by_input: bool = False,
    ) -> None:
        self.groups, self.shapes, self.agents, self.twins = groups, shapes, agents, twins
        self.parameters = [[each for name in shapes for each in layers[name]] for layers in groups]
        self.transposed = {name for name, shape in shapes.items() if by_input and len(shape) == 2}
        self.columns, width = {}, 0
        for name, shape in shapes.items():
            size = shape[1] * padded(shape[0]) if name in self.transposed else math.prod(shape)
            self.columns[name] = slice(width, width + size)
            width += padded(size)
        self.values = self.parameters[0][0].new_zeros(len(groups) * agents * twins, width)
        self.gradient = torch.zeros_like(self.values)
        self.leaves: list[Tensor] = []  # what a loss is differentiated by
        self.leaf_gradients: list[Tensor] = []  # the part of `gradient` that belongs to each
        self.tokens: list[Tensor] = []  # one for each kernel that writes its own part of `gradient`
        self.passes, self.is_differentiated = 0, False  # backward passes so far, and whether one is under way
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

    def part(self, name: str, select: Callable[[Tensor], Tensor]) -> Tensor:
        """A view of every copy's parameter of this name."""
        return select(self._layer(self.values, name))

    def leaf(self, name: str, select: Callable[[Tensor], Tensor] = lambda whole: whole) -> Tensor:
        """The same, as a tensor that takes a gradient."""
        self.leaves.append(self.part(name, select).detach().requires_grad_())
        self.leaf_gradients.append(select(self._layer(self.gradient, name)))
        return self.leaves[-1]

    def _layer(self, buffer: Tensor, name: str) -> Tensor:
        stored, shape = buffer[:, self.columns[name]], self.shapes[name]
        if name in self.transposed:
            return stored.view(len(buffer), shape[1], -1)[..., : shape[0]].mT
        return stored.view(len(buffer), *shape)


def differentiate(losses: Tensor, weight: float, *stacks: Stack) -> None:
    """Leave the gradient of `weight` × the sum of `losses` in each of `stacks`. Any other's stays as it is."""
    leaves = [leaf for stack in stacks for leaf in stack.leaves]
    tokens = [token for stack in stacks for token in stack.tokens]
    for stack in stacks:
        stack.passes, stack.is_differentiated = stack.passes + 1, True
    found = torch.autograd.grad(
        losses, leaves + tokens, torch.full_like(losses, weight), allow_unused=True, retain_graph=True
    )
    for stack in stacks:
        stack.is_differentiated = False
    for place, gradient in zip((place for stack in stacks for place in stack.leaf_gradients), found, strict=False):
        place.zero_() if gradient is None else place.copy_(gradient)
