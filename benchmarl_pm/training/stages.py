"""The weights that a run's trainings end with, and the dates that they have seen: the content of policy.pt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.training import checkpoint
from benchmarl_pm.training.capital_allocator import CapitalAllocator
from benchmarl_pm.training.plain_actors import Actor, Description, describe

if TYPE_CHECKING:
    from benchmarl_pm.training.experiment import Weights

FILE = "policy.pt"


@dataclass(frozen=True)
class Stages:
    """Walk-forward windows leave one stage each, and a plain split one in all."""

    tickers: tuple[str, ...]
    width: int  # the last axis of the observations
    weights: dict[date, list[Weights]]  # of the seeds kept, best first, by the last date that they have seen
    trained_until: date | None  # the last date that the first stage was trained on; None in a file of release 0.1.0
    # The same actors by seed and agent, in a form that opens without BenchMARL. Empty if they have no such form.
    actors: dict[date, list[list[Description]]] = field(default_factory=dict)
    allocators: dict[date, CapitalAllocator] = field(default_factory=dict)  # under task.combine=learned

    def with_actors(self, actors: Mapping[date, Sequence[Sequence[Actor]]]) -> Stages:
        """With the descriptions of `actors`, which are those of `weights`, if every one can be described."""
        described: dict[date, list[list[Description]]] = {last: [] for last in actors}
        for last, seeds in actors.items():
            for agents in seeds:
                found = [description for actor in agents if (description := describe(actor))]
                if len(found) < len(agents):
                    return self
                described[last].append(found)
        return replace(self, actors=described)

    def save(self, folder: Path) -> None:
        content = {
            "tickers": self.tickers,
            "width": self.width,
            "stages": {str(last): best for last, (best, *_) in self.weights.items()},
            "runners_up": {str(last): others for last, (_, *others) in self.weights.items()},
            "trained_until": self.trained_until and str(self.trained_until),
            "actors": {str(last): seeds for last, seeds in self.actors.items()},
            "allocators": {str(last): each.coefficients for last, each in self.allocators.items()},
        }
        checkpoint.save(content, folder / FILE)

    @classmethod
    def open(cls, folder: Path) -> Stages:
        stored = checkpoint.load(folder / FILE)
        others = stored.get("runners_up", {})
        weights = {date.fromisoformat(last): [best, *others.get(last, ())] for last, best in stored["stages"].items()}
        trained_until = date.fromisoformat(stored["trained_until"]) if stored.get("trained_until") else None
        actors = {date.fromisoformat(last): seeds for last, seeds in stored.get("actors", {}).items()}
        learned = stored.get("allocators", {})
        allocators = {date.fromisoformat(last): CapitalAllocator(tuple(own)) for last, own in learned.items()}
        return cls(tuple(stored["tickers"]), stored["width"], weights, trained_until, actors, allocators)

    @property
    def seen_until(self) -> date:
        return min(self.weights)

    def require_unseen(self, first: date, what: str) -> None:
        if first <= self.seen_until:
            raise InputError(
                f"{what} starts on {first}, but this policy was trained or selected on dates up to {self.seen_until}: "
                "start it later"
            )

    def require_untrained(self, first: date, what: str) -> None:
        """A later stage trades only dates that it has not seen, so the first decides."""
        if first <= (last := self.trained_until or self.seen_until):
            raise InputError(
                f"{what} starts on {first}, but this policy was trained on dates up to {last}, so its figures there "
                f"would be in-sample: start {what} later"
            )
