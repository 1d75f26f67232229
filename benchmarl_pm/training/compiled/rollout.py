"""Playing the game with compiled actors, with no TensorDict and no assembled observation."""

from dataclasses import dataclass

import numpy as np

from benchmarl_pm.env.game import Game, Result, State
from benchmarl_pm.env.observation import Observer
from benchmarl_pm.env.torchrl_env import info_of
from benchmarl_pm.training.batch import Steps
from benchmarl_pm.training.compiled.distribution import Distribution, sample
from benchmarl_pm.training.compiled.mlp import Frames, Memo, Net


class Tables:
    """An observer's tables, laid out for the kernels."""

    def __init__(self, observer: Observer) -> None:
        bars, assets = observer.returns.shape
        self.returns = observer.returns[::-1].flatten()
        self.now = np.ascontiguousarray(np.column_stack([observer.features.reshape(bars, -1), observer.signals]))
        self.visible = [lookback * assets for lookback in observer.lookbacks]

    def frames(self, agent: int | None, holdings: np.ndarray, closes: np.ndarray) -> Frames:
        """What `agent`, or with None a central critic, sees of `holdings`, which is (frames, agents, assets)."""
        own = holdings.reshape(len(closes), -1) if agent is None else holdings[:, agent]
        window = max(self.visible)
        visible = window if agent is None else self.visible[agent]
        return Frames(np.ascontiguousarray(own, np.float32), closes, self.returns, self.now, window, visible)


@dataclass(frozen=True)
class Rollout:
    """Arrays by (step, episode), and then by agent and asset where they have them."""

    squashed: bool  # whether actions are tanh(draws)
    results: Result
    closes: np.ndarray
    holdings: np.ndarray
    actions: np.ndarray
    draws: np.ndarray
    log_density: np.ndarray
    next_closes: np.ndarray  # after each step, before any reset
    next_holdings: np.ndarray
    starts: np.ndarray  # by step alone: episodes are equally long, so they start and end together
    ends: np.ndarray

    @property
    def rewards(self) -> np.ndarray:
        return self.results.reward

    def steps(self, with_log_prob: bool) -> Steps:
        acted = {"action": self.actions}
        if with_log_prob:
            jacobian = 2 * np.log(np.cosh(self.draws)).sum(-1) if self.squashed else 0
            acted["log_prob"] = self.log_density + jacobian
        seen = self.closes, self.next_closes, self.holdings, self.next_holdings
        return Steps(*seen, acted, self.rewards, info_of(self.results), self.starts, self.ends)


@dataclass(frozen=True)
class Actors:
    nets: list[Net]
    tables: Tables
    distribution: Distribution


def roll_out(
    game: Game, actors: Actors, state: State, noise: np.ndarray, rng: np.random.Generator
) -> tuple[Rollout, State]:
    """Take a step for each of `noise`, (steps, agents, episodes, assets), and start anew whenever episodes end."""
    steps, results, squashed = [], [], actors.distribution.squashed
    memos = [Memo.blank(net, len(actors.tables.now)) for net in actors.nets]
    for step_noise in noise:
        closes, holdings = game.closes[state.turn], game.holdings(state)
        drawn = [
            sample(net, actors.tables.frames(agent, holdings, closes), memo, step_noise[agent], actors.distribution)
            for agent, (net, memo) in enumerate(zip(actors.nets, memos, strict=True))
        ]
        actions, draws, density = (np.array(part).swapaxes(0, 1) for part in zip(*drawn, strict=True))
        state, result = game.step(state, np.ascontiguousarray(actions if squashed else actions.clip(-1, 1), float))
        first, over = state.age[0] == 1, state.age[0] == game.length
        following = game.closes[state.turn], game.holdings(state)
        steps.append((closes, holdings, actions, draws, density, *following, first, over))
        results.append(result)
        if over:
            state = game.reset(game.first_turns(rng, len(closes)))
    by_step = Result(*map(np.array, zip(*results, strict=True)))
    return Rollout(squashed, by_step, *map(np.array, zip(*steps, strict=True))), state
