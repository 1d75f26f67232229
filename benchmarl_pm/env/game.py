"""The market game: a batch of episodes, stepped one decision at a time, on NumPy arrays or torch tensors."""

import copy
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import lookup
from benchmarl_pm.env.config import Task
from benchmarl_pm.env.diversity import Diversity, hold_apart, penalised
from benchmarl_pm.env.observation import Observer
from benchmarl_pm.env.rewards import REWARDS, Bar, hurdle, starting_moments
from benchmarl_pm.portfolio import Exchange
from benchmarl_pm.portfolio.accounting import drift, execute, trading_cost
from benchmarl_pm.portfolio.arrays import Array, namespace, softmax, total
from benchmarl_pm.portfolio.similarity import mean_over_others


class State(NamedTuple):
    """The first axis of every field is the episode."""

    turn: Array  # which of the period's decisions is next
    age: Array  # steps taken
    holdings: Array  # (episodes, agents, assets)
    mean: Array  # (episodes, agents): A of the differential Sharpe ratio
    square: Array  # B
    orders: Array  # (episodes, orders, agents, assets): the latest targets, newest first


class Result(NamedTuple):
    """Of one step, which runs from a decision to the next. Fields are (episodes, agents) but for the targets."""

    reward: Array
    net_return: Array
    excess_return: Array
    penalty: Array  # DP
    targets: Array


class Game:
    """One period of an exchange. Its methods are pure: they take a state and return the next.

    A game for training plays short episodes from random starts and applies the diversity penalty. Any other plays the
    whole period once, unpenalised, and earns exactly what the backtest of its targets earns.
    """

    def __init__(
        self,
        exchange: Exchange,
        observer: Observer,
        task: Task,
        diversity: Diversity,
        mandates: np.ndarray,
        bars: range,
        training: bool,
    ) -> None:
        self.task, self.diversity, self.observer, self.bars, self.training = task, diversity, observer, bars, training
        self.n_agents, self.n_assets = mandates.shape
        self.mandates = mandates  # whether each agent may hold each asset
        self.rewards = [lookup(name, REWARDS, "task.reward") for name in task.per_agent(task.reward)]
        self.likeness = diversity.likeness() if training and self.n_agents > 1 else None
        if self.likeness and diversity.measure == "correlation" and self.n_assets < 3:
            raise InputError("the weights of two assets always correlate perfectly: use diversity=tv or add assets")

        self.returns, self.tradable, self.frozen = exchange.returns, exchange.tradable, exchange.frozen
        self.unrestricted = bool(mandates.all() and exchange.tradable[bars.start - 1 : bars.stop].all())
        self.fees, self.impact = exchange.fees, exchange.impact
        if training and task.reward_cost_bps is not None:
            self.fees = task.reward_cost_bps / 1e4 * exchange.risky
        self.hurdle = hurdle(exchange.market, task.relative_reward)

        # Tables by turn; `closes` also has the period's last, where the final observation is made.
        decisions = exchange.decision_closes(bars)
        self.turns = len(decisions)
        self.length = min(task.episode_length or self.turns, self.turns) if training else self.turns
        self.closes = np.r_[decisions, bars.stop - 1]
        self.equal_weights = exchange.equal_weights(decisions)
        moments = starting_moments(exchange.market, task.dsr_bars, task.relative_reward)
        self.moments = np.stack(moments, axis=-1)[decisions]

        # Tables by (offset, turn): the closes from a decision up to the next. Shorter turns are padded with idle ones.
        closes = decisions + np.arange(np.diff(self.closes).max())[:, None]
        self.live = (closes < self.closes[1:]).astype(float)
        self.padded = not self.live.all()
        self.turn_closes = np.minimum(closes, self.closes[1:] - 1)
        placed = np.searchsorted(decisions, closes - task.execution_lag)
        filled = np.isin(closes - task.execution_lag, decisions) & (self.live > 0)
        self.order_ages = np.where(filled, np.arange(self.turns) - placed, -1)  # turns since the order due was placed
        self.agent_ones = np.ones((max(self.order_ages.max(), 0) + 1, self.n_agents, 1))

    def converted(self, convert: Callable[[np.ndarray], Array]) -> Self:
        """The same game with every table passed through `convert`, such as onto a torch device."""
        game = copy.copy(self)
        game.observer = copy.copy(self.observer)
        for owner in game, game.observer:
            vars(owner).update({name: convert(v) for name, v in vars(owner).items() if isinstance(v, np.ndarray)})
        return game

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return tuple(self.observe(self.reset(self.closes[:1] * 0)).shape[2:])

    def first_turns(self, rng: np.random.Generator, episodes: int) -> np.ndarray:
        return rng.integers(self.turns - self.length + 1, size=episodes)

    def reset(self, turn: Array) -> State:
        orders = self.equal_weights[turn][:, None, None] * self.agent_ones
        moments = self.moments[turn][:, None] * self.agent_ones[0]
        return State(turn, turn * 0, orders[:, 0], moments[..., 0], moments[..., 1], orders)

    def observe(self, state: State) -> Array:
        return self.observer.observe(self.closes[state.turn], state.holdings)

    def global_state(self, state: State) -> Array:
        return self.observer.state(self.closes[state.turn], state.holdings)

    def step(self, state: State, actions: Array) -> tuple[State, Result]:
        """Play `actions`, (episodes, agents, assets) in [−1, 1]. An episode is over once its age reaches `length`."""
        turn, age, holdings, mean, square, orders = state
        task, xp = self.task, namespace(actions)
        targets = self.targets(actions, holdings, self.closes[turn])
        if task.execution_lag:
            orders = xp.concatenate([targets[:, None], orders[:, :-1]], 1)

        reward: Array = 0
        growth: Array = 1
        hurdle_growth: Array = 1
        for offset in range(len(self.live)):
            close = self.turn_closes[offset][turn]
            weights = holdings
            if task.execution_lag:
                weights = self._fill(orders, self.order_ages[offset][turn], age, holdings, close)
            elif offset == 0:
                weights = self._execute(targets, holdings, close)
            returns, floor = self.returns[close + 1], self.hurdle[close + 1][:, None]
            live: Array = 1
            if self.padded:
                live = self.live[offset][turn][:, None]
                returns, floor = returns * live, floor * live
            net = (weights @ returns[..., None])[..., 0]
            if weights is not holdings:
                net = net - trading_cost(weights - holdings, self.fees, self.impact)
            holdings = drift(weights, returns[:, None])

            bar = Bar(net - floor, mean, square)
            reward = reward + live * self._reward(bar)
            mean, square = bar.moments(live / task.dsr_bars)
            growth, hurdle_growth = growth * (1 + net), hurdle_growth * (1 + floor)

        reward = reward * task.reward_scale
        if task.shared_reward:
            reward = xp.broadcast_to(total(reward) / self.n_agents, reward.shape) * 1
        if self.likeness:
            penalty = mean_over_others(self.likeness(targets))
            reward = penalised(reward, penalty, self.diversity.weight, self.diversity.as_printed)
        else:
            penalty = xp.zeros_like(reward)
        following = State(turn + 1, age + 1, holdings, mean, square, orders)
        return following, Result(reward, growth - 1, growth - hurdle_growth, penalty, targets)

    def targets(self, actions: Array, holdings: Array, close: Array) -> Array:
        """Choi's Eq. 3.2 over the assets that each agent may buy, and `task.trade_rate` of the way there."""
        logits = self.task.action_scale * actions
        allowed = None if self.unrestricted else self.tradable[close][:, None] & self.mandates
        barred = 0 if allowed is None else ~allowed * -1e9
        if self.diversity.distance is not None and self.n_agents > 1:
            aim = hold_apart(logits, barred, self.diversity.distance)
        else:
            aim = softmax(logits if allowed is None else logits + barred)
        if self.task.trade_rate == 1:
            return aim
        staying = (1 - self.task.trade_rate) * (holdings if allowed is None else holdings * allowed)
        return staying + aim * (1 - total(staying))

    def _execute(self, targets: Array, holdings: Array, close: Array) -> Array:
        if self.unrestricted:
            return targets
        return execute(targets, holdings, self.tradable[close][:, None], self.frozen[close][:, None])

    def _fill(self, orders: Array, order_age: Array, age: Array, holdings: Array, close: Array) -> Array:
        """The weights after any delayed order that is due. One placed before the episode began does not exist."""
        xp = namespace(holdings)
        due = (order_age >= 0) & (order_age <= age)
        order = orders[xp.arange(len(orders), device=orders.device), order_age]
        return xp.where(due[:, None, None], self._execute(order, holdings, close), holdings)

    def _reward(self, bar: Bar) -> Array:
        if isinstance(self.task.reward, str):
            return self.rewards[0](bar)
        columns = [reward(bar)[:, agent] for agent, reward in enumerate(self.rewards)]
        return namespace(bar.excess).stack(columns, 1)
