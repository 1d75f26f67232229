"""Agents at work inside the user's `task.env`, which may change what they see and do, but not what they earn."""

from collections.abc import Sequence

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.env.pettingzoo_env import MarketEnv, users_env
from benchmarl_pm.portfolio import Ledger

_ROUNDING = 1e-6  # of a return in float32
_CHANGES_RETURNS = (
    "changes the agents' returns, which the backtest cannot follow. Charge a cost with task.extra_cost, or change the "
    "prices themselves"
)


class WrappedEnv:
    """One pass through `bars`."""

    def __init__(self, loaded: LoadedTask, bars: range) -> None:
        self.game, self.name = loaded.game(bars), f"task.env={loaded.task.rules.env}"
        self.ours = MarketEnv(loaded.game(bars))  # a game of its own, which the user's code may change
        self.theirs = users_env(self.ours)
        self._observe(self.theirs.reset(seed=0)[0])
        self.wraps_ours = bool(self.ours.agents)  # or it cannot stand for these dates
        self.changes_rewards = False

    @classmethod
    def try_out(cls, loaded: LoadedTask, bars: range) -> None:
        """Play at random, to refuse before any training what can be known to fail after it."""
        env, rng = cls(loaded, bars), np.random.default_rng(0)
        for _ in range(env.game.length if env.wraps_ours else 0):
            env.step(rng.uniform(-1, 1, (env.game.n_agents, env.game.n_assets)))

    def step(self, actions: np.ndarray) -> np.ndarray:
        """The targets that reach our env."""
        agents, taken = self.ours.possible_agents, len(self.ours.results)
        observations, rewards, terminated, truncated, infos = self.theirs.step(
            dict(zip(agents, actions.astype(np.float32), strict=True))
        )
        if len(self.ours.results) != taken + 1:
            raise InputError(f"{self.name} must take one step of our env for each of its own")
        ended = any(terminated.values()) or any(truncated.values()) or len(self.theirs.agents) < len(agents)
        if ended and taken + 1 < self.game.length:
            raise InputError(
                f"{self.name} ends an agent's episode after {taken + 1} of a period's {self.game.length} decisions, "
                "but a backtest trades them all. End episodes only if `env.game.training`; to stop trading, change "
                "the actions"
            )
        result = self.ours.results[-1]
        paid, earned = result.reward[0], result.net_return[0]
        reported = [infos.get(agent, {}).get("net_return", own) for agent, own in zip(agents, earned, strict=True)]
        if not np.allclose(reported, earned, rtol=0, atol=_ROUNDING):
            raise InputError(f"{self.name} {_CHANGES_RETURNS}")
        self.changes_rewards |= not np.allclose([rewards[agent] for agent in agents], paid)
        self._observe(observations)
        return result.targets[0]

    def notes(self, agents: Sequence[Ledger]) -> tuple[str, ...]:
        """What the `agents`' backtest leaves out. Refuses one that did not earn what the env paid them."""
        if not self.wraps_ours:
            return (f"The agents trained in {self.name}, which does not wrap our env. These results are from ours.",)
        paid = np.array([result.net_return[0] for result in self.ours.results])
        growth = 1 + np.column_stack([agent.net for agent in agents])
        earned = np.multiply.reduceat(growth, self.game.closes[:-1] - self.game.closes[0]) - 1
        if not np.allclose(paid, earned[: len(paid)], rtol=0, atol=_ROUNDING):
            raise InputError(f"{self.name} {_CHANGES_RETURNS}")
        reshaped = (
            f"{self.name} changes the rewards. That shapes what the agents learn, but is not money, so no return here "
            "includes it. To charge it, use task.extra_cost."
        )
        return (reshaped,) * self.changes_rewards

    def _observe(self, observations: dict) -> None:
        self.observations = np.array([observations[agent] for agent in self.ours.possible_agents], np.float32)
