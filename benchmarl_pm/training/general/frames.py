"""Frames of experience: drawing minibatches of them, and keeping them for replay."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from benchmarl_pm.training.general.chance import Chance

_GATHERED_AT_ONCE = 16  # minibatches


class Transitions(NamedTuple):
    """By (seed, agent, frame), one env's steps after another's. `turns` and `starts` are the same for every agent."""

    turns: Tensor
    starts: Tensor  # whether an episode starts here
    holdings: Tensor
    actions: Tensor
    rewards: Tensor
    next_holdings: Tensor  # at the next turn, before any reset


def minibatches[Frames: tuple[Tensor, ...]](
    frames: Frames, chosen: Sequence[Tensor], sequence: int
) -> Iterator[Frames]:
    """One for each of `chosen`, by (seed, run), which numbers runs of `sequence` in `frames`, a named tuple."""
    make: Any = type(frames)
    whole = [field.contiguous() for field in frames]  # or every gather would make it so
    for first in range(0, len(chosen), _GATHERED_AT_ONCE):
        runs = chosen[first : first + _GATHERED_AT_ONCE]
        steps = torch.arange(sequence, device=runs[0].device)
        numbers = (torch.cat(list(runs), 1)[..., None] * sequence + steps).flatten(1)
        sizes = [run.shape[1] * sequence for run in runs]
        fields = [_gathered(field, numbers).split(sizes, 2) for field in whole]
        yield from (make(*parts) for parts in zip(*fields, strict=True))


def _gathered(field: Tensor, numbers: Tensor) -> Tensor:
    """On the device of `numbers`."""
    by_seed = [own.index_select(1, chosen) for own, chosen in zip(field, numbers.to(field.device), strict=True)]
    return torch.stack(by_seed).to(numbers.device)


class Replay:
    """The latest transitions, up to `capacity`. It holds no observations, so it is small enough to checkpoint."""

    def __init__(self, capacity: int, sequence: int, device: torch.device) -> None:
        self.capacity, self.sequence, self.device = -(-capacity // sequence) * sequence, sequence, device
        self.held: Transitions | None = None  # oldest first

    def extend(self, new: Transitions) -> None:
        fields = [field.to(self.device)[:, :, -self.capacity :] for field in new]
        if self.held:
            dropped = max(0, self.held.turns.shape[2] + fields[0].shape[2] - self.capacity)
            fields = [torch.cat([old[:, :, dropped:], field], 2) for old, field in zip(self.held, fields, strict=True)]
        self.held = Transitions(*fields)

    def sample(self, count: int, size: int, chance: Chance) -> Iterator[Transitions]:
        """`count` minibatches of `size` frames, rounded up to whole sequences, drawn with replacement."""
        assert self.held, "a batch is stored before any is drawn"
        stored, wanted = self.held.turns.shape[2] // self.sequence, -(-size // self.sequence)
        return minibatches(self.held, chance.integers(stored, count, wanted).unbind(1), self.sequence)
