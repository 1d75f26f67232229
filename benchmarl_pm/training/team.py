"""Trained agents as a strategy: a book for each, and their combined book."""

from collections import deque
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import numpy as np
import torch

from benchmarl_pm.core.errors import AGAINST_DIVERGENCE, RunError
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.env.pettingzoo_env import MarketEnv, users_env
from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio import Findings, Ledger, Strategy
from benchmarl_pm.portfolio.team import COMBINED, agent_names, agent_shares, measured_diversity
from benchmarl_pm.training.plain_actors import Actor

Ensemble = Sequence[Sequence[Actor]]  # by seed, then by agent


class Team(Strategy):
    """`stages` holds the actors of each walk-forward window, by the last date that they were trained or selected on.

    A decision takes the latest stage that has not seen the next bar. The first stage takes any before.
    """

    def __init__(self, loaded: LoadedTask, stages: Mapping[date, Ensemble]) -> None:
        self.loaded, self.stages, self.rules = loaded, stages, loaded.task.rules
        self.books = (*agent_names(self.rules.n_agents), COMBINED)
        self.history, allowed = loaded.observer.warm_up, loaded.actions.simulator.allowed
        self.allowed = None if allowed is None else np.vstack([allowed, np.ones_like(allowed[:1])])

    @property
    def headline(self) -> str:
        return COMBINED

    def moved_to(self, loaded: LoadedTask) -> Team:
        """The same agents, on other dates or assets."""
        return Team(loaded, self.stages)

    def first_bar(self) -> int:
        return max(self.history, self.loaded.market.last_close_before(min(self.stages) + timedelta(1))) + 1

    def begin(self, bars: range) -> None:
        market = self.loaded.market
        self.takeovers = [market.last_close_before(seen + timedelta(1)) for seen in list(self.stages)[1:]]
        self.stage, self.record = -1, deque[np.ndarray](maxlen=self.rules.combine_window)
        self.wrapper = _Wrapper.around(self.loaded, bars) if self.rules.env else None

    def earned(self, excess: np.ndarray) -> None:
        self.record.append(excess[:-1])

    def targets(self, past: Past, holdings: np.ndarray) -> np.ndarray:
        if self.wrapper:
            mean_actions = self._act(past.row, self.wrapper.observations).mean(0)
            targets = self.wrapper.step(mean_actions)[:, : len(past.tickers)]  # without cash
        else:
            actions, held, close = self.loaded.actions, holdings[None, :-1], np.array([past.row])
            observations = self.loaded.observer.observe(close, actions.with_cash(held))[0]
            by_seed = [actions.targets(own[None], held, close)[0] for own in self._act(past.row, observations)]
            targets = np.mean(by_seed, 0)
        shares = agent_shares(self.record, self.rules.combine, self.rules.combine_window, len(targets))
        return np.vstack([targets, shares @ targets])

    @torch.inference_mode()
    def _act(self, close: int, observations: np.ndarray) -> np.ndarray:
        """(seeds, agents, assets)."""
        stage = sum(takeover <= close for takeover in self.takeovers)
        if stage != self.stage:
            self.stage, self.ensemble = stage, list(self.stages.values())[stage]
            self.memories = {actor: actor.initial_memory() for actors in self.ensemble for actor in actors}
        observed = torch.from_numpy(observations)[:, None]
        actions = np.array([list(map(self._action, actors, observed, strict=True)) for actors in self.ensemble], float)
        if not np.isfinite(actions).all():  # the backtest would take it for a wish not to trade
            raise RunError(f"training diverged: the policy's actions are not finite. {AGAINST_DIVERGENCE}")
        return actions

    def _action(self, actor: Actor, observation: torch.Tensor) -> np.ndarray:
        if not self.memories[actor]:
            return actor(observation).numpy()[0]
        action, *memory = actor(observation, *self.memories[actor])
        self.memories[actor] = tuple(memory)
        return action.numpy()[0]

    def findings(self, ledgers: dict[str, Ledger]) -> Findings:
        held = self.loaded.actions.with_cash(np.stack([ledgers[name].weights for name in self.books[:-1]], axis=1))
        return Findings({"diversity": measured_diversity(held) if held.shape[1] > 1 else None})


class _Wrapper:
    """The user's `task.env` may change observations or actions, so the agents are tested inside it too."""

    def __init__(self, loaded: LoadedTask, bars: range) -> None:
        self.ours = MarketEnv(loaded.game(bars))
        self.theirs = users_env(self.ours)
        self._observe(self.theirs.reset(seed=0)[0])

    @classmethod
    def around(cls, loaded: LoadedTask, bars: range) -> _Wrapper | None:
        """None if the user's env does not wrap ours, and so cannot stand for these dates."""
        wrapper = cls(loaded, bars)
        return wrapper if wrapper.ours.agents else None

    def step(self, actions: np.ndarray) -> np.ndarray:
        """The targets that reach our env."""
        taken = len(self.ours.decisions)
        by_agent = dict(zip(self.ours.possible_agents, actions.astype(np.float32), strict=True))
        self._observe(self.theirs.step(by_agent)[0])
        if len(self.ours.decisions) != taken + 1:
            raise RunError(f"task.env={self.ours.game.rules.env} must take one step of our env for each of its own")
        return self.ours.decisions[-1]

    def _observe(self, observations: dict) -> None:
        self.observations = np.array([observations[agent] for agent in self.ours.possible_agents], np.float32)
