"""The one simulator. The backtest loops over its step, and the game that agents train in calls the same step."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market import Market
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.market.panel import SAME_CLOSE
from benchmarl_pm.portfolio.arrays import Array, Tables, namespace, total
from benchmarl_pm.portfolio.costs import Costs, Trading
from benchmarl_pm.portfolio.limits import FULLY_INVESTED, Limits
from benchmarl_pm.portfolio.mandate import Mandate
from benchmarl_pm.portfolio.pool import Pools
from benchmarl_pm.portfolio.projection import ROUNDING
from benchmarl_pm.portfolio.risk import TrailingRisk
from benchmarl_pm.portfolio.schedule import Rebalance, decision_closes


class Account(NamedTuple):
    """Books at a close, before any trade there. The first axis of every field is the episode."""

    close: Array  # the market's row
    holdings: Array  # (episodes, books, assets): signed shares of wealth. Cash is the remainder
    wealth: Array  # (episodes, books): 1 at the start, and 0 once ruined
    orders: Array  # (episodes, lag, books, assets): targets that are yet to be filled, the next one first
    pending: Array  # (episodes, lag, books): whether each of those places holds an order


class Outcome(NamedTuple):
    """Of one bar, by episode and book. Returns and costs are shares of the wealth at its start."""

    weights: Array  # held through the bar, by asset
    traded: Array  # Σ|w − h|
    gross: Array
    fees: Array
    impact: Array  # with `task.extra_cost`
    net: Array  # gross less fees, impact, borrowing and financing


@dataclass(frozen=True, eq=False)
class Simulator(Tables):
    """A market with its costs and its mandate. Its methods are pure and batched, on NumPy or torch."""

    inputs: Inputs
    costs: Costs
    mandate: Mandate
    rebalance: Rebalance
    lag: int
    # Tables by close. The returns are those of the bar that follows it, and 0 after the last.
    next_returns: Array
    next_rate: Array
    eligible: Array
    frozen: Array
    equal_weights: Array
    risk: TrailingRisk | None  # behind the volatility target
    pools: Pools | None = None  # which books are one team's agents, if any are
    allowed: Array | None = None  # (books, assets): what each book may hold, if not everything
    trusting: bool = False  # that every order keeps to the mandate and names only eligible assets, which is faster

    @classmethod
    def of(cls, inputs: Inputs, trading: Trading, limits: Limits) -> Simulator:
        market = inputs.market
        if not trading.execution_lag:
            _require_one_close(market)
        investable = market.listed & market.members
        return cls(
            inputs=inputs,
            costs=Costs.of(trading, inputs),
            mandate=Mandate(limits, market.tickers),
            rebalance=trading.rebalance,
            lag=trading.execution_lag,
            next_returns=following(market.returns),
            next_rate=following(market.risk_free),
            eligible=market.eligible,
            frozen=market.frozen,
            equal_weights=investable / np.maximum(investable.sum(1, keepdims=True), 1),
            risk=TrailingRisk.of(market) if limits.volatility else None,
        )

    @property
    def market(self) -> Market:
        return self.inputs.market

    @property
    def fully_invested(self) -> bool:
        """Whether every book is sure to hold no cash and no shorts."""
        return self.trusting and self.mandate.net == FULLY_INVESTED

    def decision_closes(self, bars: range) -> np.ndarray:
        return decision_closes(self.market, self.rebalance, bars)

    def require_feasible(self, bars: range) -> None:
        """Refuse a mandate that some book cannot meet at some close of `bars`."""
        rows = slice(bars.start - 1, bars.stop - 1)
        available, dates = self.equal_weights[rows] > 0, self.market.dates[rows]
        self.mandate.require_feasible(available, dates)
        for book, allowed in enumerate(() if self.allowed is None else self.allowed):
            self.mandate.require_feasible(available & allowed, dates, f"agent_{book}'s ")

    def open(self, close: Array, books: int) -> Account:
        """Equal weights of the listed members, halted ones included, brought inside the mandate."""
        xp = namespace(close)
        weights = self.equal_weights[close][:, None]
        if not self.mandate.admits_any_long_book():
            listed = weights > 0
            weights = self.mandate.nearest(weights, weights, listed, xp.zeros_like(listed))
            weights = self._at_target_volatility(weights, close, listed)
        holdings = xp.concatenate([weights] * books, 1)
        orders = xp.stack([xp.zeros_like(holdings)] * (self.lag + 1), 1)[:, 1:]
        return Account(close, holdings, xp.ones_like(holdings[..., 0]), orders, orders[..., 0] > 0)

    def inside_mandate(self, targets: Array, holdings: Array, close: Array) -> Array:
        """`targets` within the limits on positions, and at the target volatility, as of `close`."""
        if self.trusting:
            return targets
        eligible, frozen = self._masks(close)
        return self._at_target_volatility(self.mandate.nearest(targets, holdings, eligible, frozen), close, eligible)

    def step(self, account: Account, targets: Array | None, placing: Array | None = None) -> tuple[Account, Outcome]:
        """Place an order for `targets`, fill the one that is due, and hold through the next bar.

        `placing`, (episodes, books), says which books order. By default all do, unless there are no targets.
        """
        xp = namespace(account.holdings)
        close, holdings, wealth = account[:3]
        if targets is not None and self.risk is not None:
            targets = self.inside_mandate(targets, holdings, close)
        orders, pending = account[3:]
        if self.lag:
            orders, pending = _queued(account, targets, placing)
            targets, placing = account.orders[:, 0], account.pending[:, 0]

        if targets is None:
            return self.hold(account)
        solvent = wealth > 0
        filled = targets if self.trusting else self.mandate.fill(targets, holdings, *self._masks(close))
        weights = xp.where((solvent if placing is None else solvent & placing)[..., None], filled, holdings)
        trades = weights - holdings
        sizes = abs(trades)
        fees = sizes @ self.costs.fees
        impact = self._impact(trades, close, wealth) + self._extra_cost(weights, trades, wealth)
        after, gross, net = self._through_bar(Account(close, weights, wealth, orders, pending), fees + impact)
        return after, Outcome(weights, total(sizes)[..., 0], gross, fees, impact, net)

    def hold(self, account: Account) -> tuple[Account, Outcome]:
        """Hold through the next bar. No order is filled, or moves up its queue."""
        weights, nothing = account.holdings, namespace(account.wealth).zeros_like(account.wealth)
        extra = self._extra_cost(weights, weights * 0, account.wealth) if self.costs.extra else nothing
        after, gross, net = self._through_bar(account, extra)
        return after, Outcome(weights, nothing, gross, nothing, extra, net)

    def _impact(self, trades: Array, close: Array, wealth: Array) -> Array:
        if not self.costs.has_impact:
            return namespace(wealth).zeros_like(wealth)
        if self.pools and self.costs.shared_market:
            return self.costs.of_impact(trades, self.pools.net(trades, wealth), close, self.pools.wealth(wealth))
        return self.costs.of_impact(trades, trades, close, wealth)

    def _extra_cost(self, weights: Array, trades: Array, wealth: Array) -> Array:
        if self.costs.extra is None:
            return 0
        team_weights, team_trades = (self.pools.net(own, wealth) if self.pools else own for own in (weights, trades))
        if self.pools and self.costs.shared_market:
            wealth = wealth / self.pools.sizes  # each agent began with its part of the capital
        return self.costs.extra((weights, trades, team_weights, team_trades), wealth)

    def _through_bar(self, account: Account, costs: Array) -> tuple[Account, Array, Array]:
        """The account a bar later, having paid `costs` at its start, and the bar's gross and net returns."""
        close, weights, wealth, orders, pending = account
        xp, solvent = namespace(weights), wealth > 0
        returns = self.next_returns[close][:, None]
        grown, gross = weights * (1 + returns), (weights @ returns.mT)[..., 0]
        value = total(grown)[..., 0]
        if not self.fully_invested:
            cash = 1 - total(weights)[..., 0]
            cash = cash * (abs(cash) > ROUNDING)  # or a fully invested book would gather some
            interest = cash * self.next_rate[close][:, None] * solvent
            gross, value = gross + interest, value + cash + interest
            costs = costs + self.costs.of_holding(weights, cash)

        net = gross - costs
        survives = net > -1 + ROUNDING
        net = xp.where(survives, net, -1.0)
        drifted = grown / xp.where(survives & solvent, value, np.inf)[..., None]  # a ruined book holds nothing
        return Account(close + 1, drifted, wealth * (1 + net), orders, pending), gross, net

    def _masks(self, close: Array) -> tuple[Array, Array]:
        eligible = self.eligible[close][:, None]
        return eligible if self.allowed is None else eligible & self.allowed, self.frozen[close][:, None]

    def _at_target_volatility(self, weights: Array, close: Array, eligible: Array) -> Array:
        if self.risk is None:
            return weights
        return self.mandate.at_target_volatility(weights, self.risk.volatility(weights, close), eligible)


def following(values: np.ndarray) -> np.ndarray:
    """Row t holds row t + 1, and the last holds zeros."""
    return np.concatenate([values[1:], np.zeros_like(values[:1])])


def _queued(account: Account, targets: Array | None, placing: Array | None) -> tuple[Array, Array]:
    """The account's orders a bar later, with any new one at the back."""
    xp = namespace(account.holdings)
    if targets is None:
        targets, placing = account.holdings, account.wealth < 0
    elif placing is None:
        placing = account.wealth >= 0
    orders = xp.concatenate([account.orders[:, 1:], targets[:, None]], 1)
    return orders, xp.concatenate([account.pending[:, 1:], placing[:, None]], 1)


def _require_one_close(market: Market) -> None:
    hours = sorted(market.closing_hours.items(), key=lambda item: item[1])
    if hours and (apart := hours[-1][1] - hours[0][1]) > SAME_CLOSE:
        raise InputError(
            f"{hours[-1][0]} closes about {apart:.0f} hours after {hours[0][0]}, so a decision that sees both closes "
            "cannot trade at both. Set task.execution_lag=1"
        )
