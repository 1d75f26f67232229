"""A batch's random numbers."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor


class Chance:
    """Each seed has its own streams, drawn on the CPU: the same on every device, and beside any other seeds.

    Every result has the seed as its first axis.
    """

    def __init__(self, seeds: Sequence[Sequence[int]], device: torch.device) -> None:
        self.device = device
        self.for_starts = [np.random.default_rng(seed) for seed in seeds]
        states = [int(np.random.SeedSequence(seed).generate_state(1)[0]) for seed in seeds]
        self.generators = [torch.Generator().manual_seed(state) for state in states]

    def normal(self, *shape: int) -> Tensor:
        return self._draw(torch.randn, shape)

    def uniform(self, *shape: int) -> Tensor:
        return self._draw(torch.rand, shape)

    def integers(self, below: int, *shape: int) -> Tensor:
        return self._draw(torch.randint, below, shape)

    def permutation(self, size: int) -> Tensor:
        return self._draw(torch.randperm, size)

    def _draw(self, distribution: Callable[..., Tensor], *arguments: object) -> Tensor:
        draws = [distribution(*arguments, generator=generator) for generator in self.generators]
        return (torch.stack(draws) if len(draws) > 1 else draws[0][None]).to(self.device)
