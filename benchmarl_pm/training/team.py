"""Trained agents as a strategy: a book for each, and their combined book."""

from collections import deque
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import numpy as np
import torch

from benchmarl_pm.core.errors import AGAINST_DIVERGENCE, RunError
from benchmarl_pm.core.hooks import built_in_or_hook
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio import Findings, Ledger, Strategy
from benchmarl_pm.portfolio.combiners import COMBINERS, Combiner, agent_shares
from benchmarl_pm.portfolio.team import COMBINED, agent_names, measured_diversity
from benchmarl_pm.training.plain_actors import Actor
from benchmarl_pm.training.wrapped_env import WrappedEnv

Ensemble = Sequence[Sequence[Actor]]  # by seed, then by agent

_RUIN = -0.999  # an excess return: all of the wealth, give or take a bar's interest


class Team(Strategy):
    """`stages` holds the actors of each walk-forward window, by the last date that they were trained or selected on.

    A decision takes the latest stage that has not seen the next bar. The first stage takes any before. Under
    `task.combine=learned`, each has its own allocator among `allocators`.
    """

    def __init__(
        self, loaded: LoadedTask, stages: Mapping[date, Ensemble], allocators: Mapping[date, Combiner] | None = None
    ) -> None:
        self.loaded, self.stages, self.rules = loaded, stages, loaded.task.rules
        self.n_agents, self.allocators = self.rules.n_agents, allocators or {}
        self.books = (*agent_names(self.n_agents), COMBINED)
        self.rule = built_in_or_hook(self.rules.combine, COMBINERS, "task.combine")
        self.history, allowed = loaded.observer.warm_up, loaded.actions.simulator.allowed
        self.allowed = None if allowed is None else np.vstack([allowed, np.ones_like(allowed[:1])])

    @property
    def headline(self) -> str:
        return COMBINED

    def moved_to(self, loaded: LoadedTask) -> Team:
        """The same agents, on other dates or assets."""
        return Team(loaded, self.stages, self.allocators)

    def first_bar(self) -> int:
        return max(self.history, self.loaded.market.last_close_before(min(self.stages) + timedelta(1))) + 1

    def begin(self, bars: range) -> None:
        market = self.loaded.market
        self.takeovers = [market.last_close_before(seen + timedelta(1)) for seen in list(self.stages)[1:]]
        self.stage, self.record = -1, deque[np.ndarray](maxlen=self.rules.combine_window)
        self.solvent = np.ones(self.n_agents, bool)
        self.wrapper = WrappedEnv(self.loaded, bars) if self.rules.env else None

    def earned(self, excess: np.ndarray) -> None:
        self.record.append(excess[:-1])
        self.solvent &= excess[:-1] > _RUIN

    def targets(self, past: Past, holdings: np.ndarray) -> np.ndarray:
        actions, held, close = self.loaded.actions, holdings[None, :-1], np.array([past.row])
        if self.wrapper and self.wrapper.wraps_ours:
            mean_actions = self._act(past.row, self.wrapper.observations).mean(0)
            targets = self.wrapper.step(mean_actions)[:, : len(past.tickers)]  # without cash
        else:
            observer = self.loaded.observer
            observations = observer.observe(close, observer.own_values(close, actions.with_cash(held)))[0]
            by_seed = [actions.targets(own[None], held, close)[0] for own in self._act(past.row, observations)]
            targets = np.mean(by_seed, 0)
        shares = agent_shares(self.record, self.combiner, self.rules.combine_window, self.solvent)
        combined = (shares @ targets)[None, None]
        return np.vstack([targets, (combined * actions.share_within_budget(combined, close))[0]])

    @torch.inference_mode()
    def _act(self, close: int, observations: np.ndarray) -> np.ndarray:
        """(seeds, agents, assets)."""
        stage = sum(takeover <= close for takeover in self.takeovers)
        if stage != self.stage:
            self.stage, self.ensemble = stage, list(self.stages.values())[stage]
            self.combiner = self.allocators.get(list(self.stages)[stage], self.rule)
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
        agents = [ledgers[name] for name in self.books[:-1]]
        held = self.loaded.actions.with_cash(np.stack([agent.weights for agent in agents], axis=1))
        notes = self.wrapper.notes(agents) if self.wrapper else ()
        if self.rules.combine != "equal" and len(held) <= self.rules.combine_window:
            notes += ("The test is no longer than task.combine_window, so the agents had equal shares throughout.",)
        return Findings({"diversity": measured_diversity(held) if len(agents) > 1 else None}, notes=notes)
