"""What the networks' compiled versions share. On the CPU they take the place of many small torch operations."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from benchmarl_pm.training.compiled.threads import threads
from benchmarl_pm.training.general.stack import Stack, padded

LayerNames = tuple[str, str]  # of the weight and the bias


class Kernel:
    """Writes its layers' gradient straight into the stack, where autograd would make and copy a tensor for each."""

    def __init__(self, stack: Stack, names: Sequence[LayerNames]) -> None:
        self.stack, self.weights, self.gradient = stack, stack.values.numpy(), stack.gradient.numpy()
        starts = [[stack.columns[name].start for name in layer] for layer in names]
        shapes = [stack.shapes[weight] for weight, _ in names]
        self.layers = np.array(
            [[*at, inputs, padded(outputs)] for at, (outputs, inputs) in zip(starts, shapes, strict=True)]
        )
        self.n_outputs = shapes[-1][0]
        self.token = torch.zeros((), requires_grad=True)  # stands for the weights in autograd's graph
        stack.tokens.append(self.token)
        self.written_in = 0  # the stack's pass in which it last wrote the gradient

    def run(self, kernel: Callable[[bool, tuple], None], *arguments: object) -> None:
        threads.run(kernel, *arguments) if len(self.weights) > 1 else kernel(False, arguments)

    def gradient_to_write(self) -> tuple[np.ndarray, bool]:
        """It is empty unless the stack is being differentiated. The second result says whether to add to it."""
        if not self.stack.is_differentiated:
            return self.gradient[:0], False
        is_again, self.written_in = self.written_in == self.stack.passes, self.stack.passes
        return self.gradient, is_again

    def room_for_slopes(self, inputs: np.ndarray, needed: bool) -> np.ndarray:
        """For each copy's slopes in the inputs that it read."""
        return np.empty((len(self.weights) * needed, *inputs.shape[1:]), np.float32)


def array(values: Tensor) -> np.ndarray:
    return np.ascontiguousarray(values.numpy(force=True))


def as_slopes(room: np.ndarray, inputs: np.ndarray) -> Tensor | None:
    """Summed over the copies that read the same inputs."""
    if len(room) > len(inputs):
        room = room.reshape(len(inputs), -1, *inputs.shape[1:]).sum(1)
    return torch.from_numpy(room) if len(room) else None
