"""Playing the game with the general learner's actors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from benchmarl_pm.env.game import Earnings, Game, Result, State
from benchmarl_pm.portfolio.arrays import Array, namespace
from benchmarl_pm.training.general.algorithm import Algorithm, Played
from benchmarl_pm.training.general.chance import Chance
from benchmarl_pm.training.general.frames import Transitions
from benchmarl_pm.training.general.market_table import MarketTable
from benchmarl_pm.training.general.networks import Memory, Seen


@dataclass
class Episodes:
    """Those under way, which are all of one age. The game's first axis holds one seed's envs after another's."""

    state: State
    age: int
    memories: list[Memory]  # each cohort's


class _Step(NamedTuple):
    age: int
    before: State
    outputs: Tensor
    actions: Tensor
    earnings: Earnings
    after: State


class Player:
    """`game` is on NumPy, or on torch where it is differentiated or runs on another device."""

    def __init__(self, game: Game, table: MarketTable, algorithms: Sequence[Algorithm]) -> None:
        self.game, self.table, self.algorithms = game, table, algorithms
        self.seeds, self.device = algorithms[0].cohort.seeds, algorithms[0].cohort.device

    def begin(self, turns: np.ndarray) -> Episodes:
        return Episodes(self.game.reset(self.for_game(torch.from_numpy(turns))), 0, [{} for _ in self.algorithms])

    def begin_anywhere(self, envs: int, chance: Chance) -> Episodes:
        return self.begin(np.concatenate([self.game.first_turns(rng, envs) for rng in chance.for_starts]))

    def play(
        self, episodes: Episodes, steps: int, chance: Chance, noise: Tensor | None = None, actions: Tensor | None = None
    ) -> tuple[Played, Episodes]:
        """Take `steps` steps, and start anew whenever episodes end.

        `noise` explores, and `actions` overrule the actors. Both are by (seed, agent, step, env, asset).
        """
        taken: list[_Step] = []
        for step in range(steps):
            outputs, chosen = self._act(episodes, None if noise is None else noise[:, :, step])
            chosen = chosen if actions is None else actions[:, :, step]
            by_episode = chosen.transpose(1, 2).flatten(0, 1)
            state, earnings = self.game.earn(episodes.state, self.for_game(by_episode.clamp(-1, 1)))
            taken.append(_Step(episodes.age, episodes.state, outputs, chosen, earnings, state))
            episodes = Episodes(state, episodes.age + 1, episodes.memories)
            if episodes.age == self.game.length:
                episodes = self.begin_anywhere(chosen.shape[2], chance)
        return self._played(taken, noise), episodes

    def _played(self, steps: Sequence[_Step], noise: Tensor | None) -> Played:
        game, envs = self.game, steps[0].actions.shape[2]
        ages, before, outputs, actions, earnings, after = zip(*steps, strict=True)
        results = Result(*map(self._by_frame, game.shaped(Earnings(*map(_joined, zip(*earnings, strict=True))))))
        with torch.no_grad():
            turns = self._by_frame(_joined([state.turn for state in before])[:, None])
            transitions = Transitions(
                turns=turns,
                starts=torch.tensor([age == 0 for age in ages] * envs, device=self.device).expand_as(turns),
                holdings=self._by_frame(_joined([*map(game.holdings, before)])).float(),
                actions=torch.stack(actions, 3).flatten(2, 3),
                rewards=results.reward.float(),
                next_holdings=self._by_frame(_joined([*map(game.holdings, after)])).float(),
            )
        all_outputs = torch.stack(outputs, 3).flatten(2, 3)
        noise = None if noise is None else noise.transpose(2, 3).flatten(2, 3)
        return Played(transitions, all_outputs, noise, results, ends=[age + 1 == game.length for age in ages])

    def _act(self, episodes: Episodes, noise: Tensor | None) -> tuple[Tensor, Tensor]:
        """The team's outputs and actions, by (seed, agent, env)."""
        state, memories = episodes.state, episodes.memories
        held = torch.as_tensor(self.game.holdings(state)).to(self.device, torch.float32)
        holdings, outputs, actions = held.unflatten(0, (self.seeds, -1)).transpose(1, 2), [], []
        market = self.table[torch.as_tensor(state.turn).to(self.device).view(self.seeds, 1, -1)]
        for algorithm, memory in zip(self.algorithms, memories, strict=True):
            outputs.append(algorithm.actor(Seen(market, holdings, memory=memory)))
            actions.append(algorithm.act(outputs[-1], noise if noise is None else noise[:, algorithm.cohort.agents]))
        return (outputs[0], actions[0]) if len(outputs) == 1 else (torch.cat(outputs, 1), torch.cat(actions, 1))

    def for_game(self, values: Tensor) -> Array:
        """As the game's own arrays are: of its library and precision, and on its device."""
        like = self.game.moments
        if isinstance(like, np.ndarray):
            return (values.double() if values.is_floating_point() else values).cpu().contiguous().numpy()
        return values.to(like.device, like.dtype if values.is_floating_point() else None)

    def _by_frame(self, joined: Array) -> Tensor:
        """From the game's (frame, agent) to (seed, agent, frame)."""
        values = torch.as_tensor(joined)
        if values.device != self.device and values.is_floating_point():
            values = values.float()  # not every device has float64
        return values.to(self.device).unflatten(0, (self.seeds, -1)).transpose(1, 2)


def _joined(steps: Sequence[Array]) -> Array:
    """The game's arrays of many steps, with one episode's steps after another's on the first axis."""
    return namespace(steps[0]).stack(steps, 1).reshape(-1, *steps[0].shape[1:])
