"""What trading and holding cost, as shares of wealth. Weights are (episodes, books, assets), on NumPy or torch."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.core.schema import Natural, NonNegative, Positive
from benchmarl_pm.market import Market
from benchmarl_pm.market.features import rolling_mean
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio.arrays import Array, Tables, total
from benchmarl_pm.portfolio.extra_cost import ExtraCost
from benchmarl_pm.portfolio.schedule import Rebalance

BASIS_POINT = 1e-4
LIQUIDITY_BARS = 63  # behind the volatility and the traded value in the volume impact


@dataclass(frozen=True, kw_only=True)
class Trading:
    """The terms on which a task trades; `conf/task/base.yaml` explains each key."""

    cost_bps: NonNegative = 0
    impact: NonNegative = 0
    volume_impact: NonNegative = 0
    capital: Positive | None = None
    shared_market: bool = False
    extra_cost: str | None = None
    borrow_bps: NonNegative = 0
    financing_bps: NonNegative = 0
    rebalance: Rebalance = "daily"
    execution_lag: Natural = 0


@dataclass(frozen=True, eq=False)
class Costs(Tables):
    fees: Array  # (assets,): of each unit traded
    impact: float  # Λ in ½ Λ Σz², for trades z
    volume_impact: Array | None  # (bars, assets): the cost of |z|^1.5 at the starting wealth
    borrowing: Array | None  # (assets,): of each unit short, per bar
    financing: float  # of each unit of cash borrowed, per bar, on top of the risk-free rate
    shared_market: bool = False  # whether impact comes from a team's net trade
    extra: ExtraCost | None = None

    @classmethod
    def of(cls, trading: Trading, inputs: Inputs) -> Costs:
        year = inputs.market.bars_per_year
        own_fees, own_borrowing = inputs.asset_costs.T
        borrowing = np.where(np.isnan(own_borrowing), trading.borrow_bps, own_borrowing) * BASIS_POINT / year
        extra = (
            ExtraCost.named(trading.extra_cost, inputs.market.tickers, trading.capital) if trading.extra_cost else None
        )
        return cls(
            fees=np.where(np.isnan(own_fees), trading.cost_bps, own_fees) * BASIS_POINT,
            impact=trading.impact,
            volume_impact=_volume_impact(trading, inputs.market) if trading.volume_impact else None,
            borrowing=borrowing if borrowing.any() else None,
            financing=trading.financing_bps * BASIS_POINT / year,
            shared_market=trading.shared_market,
            extra=extra,
        )

    @property
    def has_impact(self) -> bool:
        return bool(self.impact) or self.volume_impact is not None

    def discounted(self, share: float) -> Costs:
        """With only `share` of the fees and the impact."""
        volume_impact = None if self.volume_impact is None else share * self.volume_impact
        return replace(self, fees=share * self.fees, impact=share * self.impact, volume_impact=volume_impact)

    def of_impact(self, trades: Array, flow: Array, close: Array, wealth: Array) -> Array:
        """Every unit of `trades` pays the move in price that `flow` causes, or earns it if it goes the other way.

        `flow` is the net trade that reaches the market, from capital that has grown `wealth` times. For a book that
        trades alone it is `trades`, and the costs are ½ Λ z² and k |z|^1.5.
        """
        move = self.impact / 2 * flow
        if self.volume_impact is not None:
            signed_root = flow / abs(flow).clip(1e-12, None) ** 0.5
            move = move + self.volume_impact[close][:, None] * signed_root * wealth.clip(1e-12, None)[..., None] ** 0.5
        return total(trades * move)[..., 0]

    def of_holding(self, weights: Array, cash: Array) -> Array:
        """Through one bar."""
        cost = self.financing * (-cash).clip(0, None) if self.financing else 0
        return cost if self.borrowing is None else cost + (-weights).clip(0, None) @ self.borrowing


def _volume_impact(trading: Trading, market: Market) -> np.ndarray:
    """k σ / √(V / capital), after Boyd et al. (2017), with σ and the traded value V from trailing bars."""
    if trading.capital is None:
        raise InputError("task.volume_impact needs task.capital, the starting wealth in the prices' currency")
    traded = np.full(market.close.shape, np.nan) if market.volume is None else market.volume * market.close
    if lacking := [market.tickers[asset] for asset in np.flatnonzero(~(traded > 0).any(0))]:
        raise InputError(f"task.volume_impact needs each asset's volume, but the data has none for {lacking[0]}")
    returns = np.where(market.return_spans == 1, market.returns, np.nan)
    mean, square, value = (rolling_mean(series, LIQUIDITY_BARS, least=2) for series in (returns, returns**2, traded))
    with np.errstate(divide="ignore", invalid="ignore"):
        cost = trading.volume_impact * np.sqrt((square - mean**2).clip(0) * trading.capital / value)
    known = np.isfinite(cost)
    dearest = np.where(known, cost, 0).max(1, keepdims=True)  # stands in for an asset that is too new to judge
    return np.where(known, cost, dearest)


def repriced(returns: Array, fees: Array, traded: Array, bps: float) -> Array:
    """`returns` with the `fees` that were paid given back, and `bps` charged on the turnover `traded` instead."""
    return returns + fees - bps * BASIS_POINT * traded
