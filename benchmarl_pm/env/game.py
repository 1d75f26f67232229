"""The market game: the simulator, with observations and rewards on top. It runs on NumPy arrays or torch tensors."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.hooks import Hook, built_in_or_hook
from benchmarl_pm.env.actions import Actions
from benchmarl_pm.env.config import Rules
from benchmarl_pm.env.diversity import Diversity, penalised
from benchmarl_pm.env.observation import Observer
from benchmarl_pm.env.own_gradient import own_likeness, own_reward
from benchmarl_pm.env.rewards import REWARDS, Bar, Reward, checked, hurdle, starting_moments
from benchmarl_pm.market.features import VOLATILITY_BARS
from benchmarl_pm.portfolio.arrays import Array, Tables, choose, namespace, total
from benchmarl_pm.portfolio.costs import BASIS_POINT
from benchmarl_pm.portfolio.similarity import mean_over_others
from benchmarl_pm.portfolio.simulator import Account, following


class State(NamedTuple):
    """The first axis of every array is the episode."""

    turn: Array  # which of the period's decisions is next
    age: Array  # steps taken
    mean: Array  # (episodes, agents): A of the differential Sharpe ratio
    square: Array  # B
    account: Account

    def arrays(self) -> list[Array]:
        return [*self[:-1], *self.account]

    @classmethod
    def of(cls, arrays: Sequence[Array]) -> State:
        turn, age, mean, square, *account = arrays
        return cls(turn, age, mean, square, Account(*account))


class Earnings(NamedTuple):
    """Of one step, by (episode, agent), before its reward is scaled, shared and penalised."""

    reward: Array
    growth: Array
    hurdle_growth: Array
    turnover: Array
    targets: Array
    compared: Array  # what the diversity measure reads


class Result(NamedTuple):
    """Of one step, which runs from a decision to the next. Fields are (episodes, agents) but for the targets."""

    reward: Array
    unpenalised: Array  # the reward without the diversity penalty
    net_return: Array
    excess_return: Array
    penalty: Array  # DP
    turnover: Array  # Σ|w − h|
    targets: Array  # with cash last, if the agents bid for it


class Game(Tables):
    """One period, as a batch of episodes. Its methods are pure: they take a state and return the next.

    A game for training plays short episodes from random starts and applies the diversity penalty. Any other plays the
    whole period once, unpenalised, and earns exactly what the backtest of its targets earns.
    """

    def __init__(
        self, actions: Actions, observer: Observer, rules: Rules, diversity: Diversity, bars: range, training: bool
    ) -> None:
        self.actions, self.observer, self.rules, self.diversity = actions, observer, rules, diversity
        self.bars, self.training = bars, training
        self.n_agents, self.n_assets = rules.n_agents, actions.size
        names = rules.per_agent(rules.reward)
        self.rewards = [self._named_reward(name) for name in names]
        self.has_own_reward = not set(names) <= set(REWARDS)  # one of the user's, which may read weights and trades
        self.likeness = diversity.likeness() if training and self.n_agents > 1 else None
        if self.likeness and diversity.measure == "correlation" and self.n_assets < 3:
            raise InputError("the weights of two assets always correlate perfectly: use diversity=tv or add assets")

        simulator, market = actions.simulator, actions.simulator.market
        simulator.require_feasible(bars)
        if training and rules.reward_cost_bps is not None:
            fees = np.full(len(market.tickers), rules.reward_cost_bps * BASIS_POINT)
            simulator = replace(simulator, costs=replace(simulator.costs, fees=fees))
        if training and rules.reward_cost_share != 1:
            simulator = replace(simulator, costs=simulator.costs.discounted(rules.reward_cost_share))
        self.simulator = simulator
        self.next_hurdle = following(hurdle(market, rules.relative_reward))

        # A turn runs from one decision to the next. These tables are by turn.
        decisions = simulator.decision_closes(bars)
        self.turns = len(decisions)
        self.length = min(rules.episode_length or self.turns, self.turns) if training else self.turns
        self.closes = np.r_[decisions, min(bars.stop, len(market)) - 1]  # the last is for the final observation
        self.durations = np.diff(np.r_[decisions, bars.stop - 1])  # in bars
        self.shortest, self.longest = int(self.durations.min()), int(self.durations.max())
        self.start_chances = self._start_chances(market.dates) if rules.half_life_years else None
        moments = starting_moments(market, rules.dsr_bars, rules.relative_reward)
        self.moments = np.stack(moments, axis=-1)[decisions, None].repeat(self.n_agents, 1)

    def _named_reward(self, name: str) -> Reward:
        found = built_in_or_hook(name, REWARDS, "task.reward")
        if not isinstance(found, Hook):
            return found
        reward = partial(checked, found)
        return reward if self.rules.shared_reward else partial(own_reward, reward)

    @property
    def is_competitive(self) -> bool:
        """Whether one agent's actions change another's returns, and each is paid for its own."""
        costs, rules = self.simulator.costs, self.rules
        interact = (costs.shared_market and costs.has_impact) or costs.extra or rules.risk_budget
        return bool(interact) and self.n_agents > 1 and not rules.shared_reward

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return tuple(self.observe(self.reset(self.closes[:1] * 0)).shape[2:])

    def first_turns(self, rng: np.random.Generator, episodes: int) -> np.ndarray:
        if self.start_chances is None:
            return rng.integers(self.turns - self.length + 1, size=episodes)
        return rng.choice(len(self.start_chances), episodes, p=self.start_chances)

    def _start_chances(self, dates: pd.DatetimeIndex) -> tuple[float, ...]:
        """Of each turn that an episode can start from. It is no array, so that it stays on the CPU."""
        starts = dates[self.closes[: self.turns - self.length + 1]]
        weights = 0.5 ** np.array((starts[-1] - starts) / pd.Timedelta(days=365.25) / self.rules.half_life_years)
        return tuple(weights / weights.sum())

    def reset(self, turn: Array) -> State:
        moments = self.moments[turn]
        account = self.simulator.open(self.closes[turn], self.n_agents)
        return State(turn, turn * 0, moments[..., 0], moments[..., 1], account)

    def holdings(self, state: State) -> Array:
        """As the agents see them, followed by `task.observations`: all that they observe and their actions move."""
        return self.observer.own_values(state.account.close, self.actions.with_cash(state.account.holdings))

    def observe(self, state: State) -> Array:
        return self.observer.observe(self.closes[state.turn], self.holdings(state))

    def global_state(self, state: State) -> Array:
        return self.observer.state(self.closes[state.turn], self.holdings(state))

    def step(self, state: State, actions: Array) -> tuple[State, Result]:
        """Play `actions`, (episodes, agents, assets) in [−1, 1]. An episode is over once its age reaches `length`."""
        after, earnings = self.earn(state, actions)
        return after, self.shaped(earnings)

    def earn(self, state: State, actions: Array) -> tuple[State, Earnings]:
        """The part of a step that the next one depends on."""
        turn, age, mean, square, account = state
        rules, xp = self.rules, namespace(actions)
        targets = self.actions.targets(actions, account.holdings, account.close)
        compared = self._compared(targets, account.close) if self.likeness else targets

        reward: Array = 0
        growth: Array = 1
        hurdle_growth: Array = 1
        turnover: Array = 0
        # On another device, reading the batch's own longest turn would wait for it.
        longest = self.durations[turn].max() if xp is np and self.longest > self.shortest else self.longest
        for elapsed in range(longest):
            if elapsed > self.simulator.lag:  # every order has been filled
                after, outcome = self.simulator.hold(account)
            else:
                after, outcome = self.simulator.step(account, None if elapsed else targets)
            net, floor = outcome.net, self.next_hurdle[account.close][:, None]
            live: Array = 1
            if elapsed >= self.shortest:  # episodes whose turn is over wait for the others
                running = self.durations[turn] > elapsed
                after = Account(*(choose(running, new, old) for new, old in zip(after, account, strict=True)))
                live = xp.ones_like(floor) * running[:, None]
                net, floor = net * live, floor * live
            trades = outcome.weights - account.holdings if self.has_own_reward else None
            account = after

            bar = Bar(net - floor, mean, square, outcome.weights, trades)
            reward = reward + live * self._reward(bar)
            mean, square = bar.moments(live / rules.dsr_bars)
            growth, hurdle_growth = growth * (1 + net), hurdle_growth * (1 + floor)
            turnover = turnover + live * outcome.traded

        after_turn = State(turn + 1, age + 1, mean, square, account)
        return after_turn, Earnings(reward, growth, hurdle_growth, turnover, targets, compared)

    def shaped(self, earnings: Earnings) -> Result:
        """The rest of a step. Many steps may be shaped at once, as if they were more episodes."""
        targets, growth = self.actions.with_cash(earnings.targets), earnings.growth
        unpenalised = earnings.reward * self.rules.reward_scale
        if self.rules.shared_reward:
            unpenalised = namespace(growth).ones_like(growth) * (total(unpenalised) / self.n_agents)
        reward, penalty = self._penalised(unpenalised, earnings.compared)
        excess = growth - earnings.hurdle_growth
        return Result(reward, unpenalised, growth - 1, excess, penalty, earnings.turnover, targets)

    def _reward(self, bar: Bar) -> Array:
        if isinstance(self.rules.reward, str):
            return self.rewards[0](bar)
        columns = [reward(bar)[:, agent] for agent, reward in enumerate(self.rewards)]
        return namespace(bar.excess).stack(columns, 1)

    def _compared(self, targets: Array, close: Array) -> Array:
        """The weights, or under `diversity=returns` what they would have earned on each of the latest bars."""
        if self.diversity.measure != "returns":
            return self.actions.with_cash(targets)
        # Long books all follow the market, so their tilts are what can differ.
        if self.actions.are_long:
            targets = targets - self.simulator.equal_weights[close][:, None]
        earlier = close[:, None] - 1 - namespace(close).arange(VOLATILITY_BARS, device=close.device)
        return targets @ self.simulator.next_returns[earlier.clip(0, None)].mT

    def _penalised(self, reward: Array, compared: Array) -> tuple[Array, Array]:
        """A turn's reward once it is penalised, and the penalty DP."""
        if not self.likeness:
            return reward, namespace(reward).zeros_like(reward)
        pairwise = self.likeness(compared) if self.rules.shared_reward else own_likeness(self.likeness, compared)
        penalty = mean_over_others(pairwise)
        if not self.simulator.mandate.long_only or self.rules.action != "softmax":
            penalty = penalty.clip(0, 1)  # opposite books are merely unlike
        return penalised(reward, penalty, self.diversity.weight, self.diversity.as_printed), penalty
