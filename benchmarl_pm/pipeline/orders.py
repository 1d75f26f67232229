"""From the user's holdings to orders: the strategy decides from them, and the simulator fills and prices the trades."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarl_pm.core.errors import DataError, InputError
from benchmarl_pm.core.schema import parse
from benchmarl_pm.market.bars import itemised, some
from benchmarl_pm.market.holdings import REBALANCED, Holdings
from benchmarl_pm.market.past import History
from benchmarl_pm.market.ticker_table import read_ticker_table
from benchmarl_pm.pipeline.plan import Plan
from benchmarl_pm.portfolio import Simulator, Strategy
from benchmarl_pm.portfolio.costs import BASIS_POINT
from benchmarl_pm.portfolio.limits import Limits
from benchmarl_pm.portfolio.mandate import Mandate
from benchmarl_pm.portfolio.record import CASH, LEAST_POSITION
from benchmarl_pm.portfolio.rounding import NEGLIGIBLE, Rebalancing
from benchmarl_pm.portfolio.simulator import Account
from benchmarl_pm.portfolio.team import COMBINED

type Lots = float | Mapping[str, float] | pd.Series | str | Path

CENT = 0.01  # the lot of an asset that has no traded price, and so is ordered in money


@dataclass(frozen=True, kw_only=True)
class Instructions:
    """What the user asks of the orders; `predict` explains each."""

    cash: float = 0
    lot: Lots = 1
    min_trade: float = 0
    sell_unknown: bool = False
    off_schedule: bool = False

    def __post_init__(self) -> None:
        if not np.isfinite(self.cash):
            raise InputError(f"--cash {self.cash}: give an amount, negative for a withdrawal")
        if not 0 <= self.min_trade < np.inf:
            raise InputError(f"--min-trade {self.min_trade:g}: give an amount of 0 or more")

    @property
    def sizes_orders(self) -> bool:
        return bool(self.cash or self.min_trade or np.any(self.lot != 1))

    def lots(self, tickers: tuple[str, ...]) -> np.ndarray:
        """An asset that a table of lots leaves out trades in single shares."""
        if isinstance(self.lot, str | Path):
            given = read_ticker_table(Path(self.lot), tickers).numbers("lot", "lot size")
        else:
            given = pd.Series(self.lot, None if isinstance(self.lot, Mapping | pd.Series) else tickers, float)
        if not given.index.isin(tickers).any():
            raise InputError(f"--lot names none of the run's assets: {some(tickers)}")
        lots = given.reindex(list(tickers), fill_value=1)
        if len(faulty := lots[~lots.between(0, np.inf, inclusive="neither")]):
            raise InputError(
                f"--lot is {faulty.iloc[0]:g} for {faulty.index[0]}: give a positive number of shares, such as 100, "
                "or 0.001 for fractions of one"
            )
        return lots.to_numpy(float)


@dataclass(frozen=True, eq=False)
class Orders:
    """What to trade, and what that leaves. It is false if there is nothing to trade.

    Amounts are in the prices' currency; for holdings that were given as weights, they are shares of wealth.

    Attributes:
        table: A row for each asset of the run, each other position that is sold, and cash. `weight` is the target,
            `current` the holding and `trade` the order, as shares of wealth. Unless the holdings were weights, there
            are also the traded `price`, and `held_shares`, `order_shares` and `order_value`, which a sale has negative.
        wealth: All that the strategy manages, before the costs.
        cost: The estimated fees and impact.
        cash: What is left after the orders and their cost.
        missed: The limits that the book then breaks, and "cash" if it is overdrawn, each by what share of wealth.
        left_alone: The positions that the run does not trade.
        holdings: The whole account after the orders are filled at these prices, as `predict` takes it.
    """

    table: pd.DataFrame
    wealth: float
    cost: float
    cash: float
    missed: dict[str, float]
    left_alone: tuple[str, ...]
    holdings: pd.DataFrame
    notes: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.table["trade"].any())


class Book:
    """The part of the user's holdings that the strategy manages, valued at the latest close."""

    def __init__(self, holdings: Holdings, plan: Plan, instructions: Instructions) -> None:
        self.holdings, self.plan, self.instructions = holdings, plan, instructions
        self.tickers, self.prices = list(plan.market.tickers), plan.market.share_prices
        if not holdings.in_money and instructions.sizes_orders:
            raise InputError("--cash, --lot and --min-trade need holdings with a column shares or value, not weight")
        self.lots = instructions.lots(plan.market.tickers)
        self.positions = holdings.values.reindex(self.tickers, fill_value=0)
        unknown = holdings.values[~holdings.values.index.isin(self.tickers) & (holdings.values != 0)]
        self.sold, self.left_alone = (unknown, unknown[:0]) if instructions.sell_unknown else (unknown[:0], unknown)
        if self.sold.hasnans:
            raise DataError(
                f"the run has no price for {some(list(self.sold.index[self.sold.isna()]))}, so it cannot tell what "
                "selling brings. Give the holdings a column `value` or `price`"
            )
        self.selling_cost = float(self.sold.abs().sum()) * plan.task.trading.cost_bps * BASIS_POINT
        self.cash = holdings.cash + instructions.cash + float(self.sold.sum()) - self.selling_cost
        self.wealth = float(self.positions.sum()) + self.cash
        if self.wealth <= NEGLIGIBLE * self.positions.abs().sum():
            raise DataError(
                f"the run's assets and the cash are worth {self.wealth:,.2f} in all"
                f"{' after --cash' * bool(instructions.cash)}, but net wealth must be positive. List every position, "
                "and a row `cash` that includes the proceeds of short sales"
                + f". {some(list(self.left_alone.index))} would count under --sell-unknown"
                * bool(len(self.left_alone))
            )
        self.weights = self.positions.to_numpy() / self.wealth

    def targets(self, strategy: Strategy, portfolio: str, own: Account) -> np.ndarray | None:
        """What the simulator would fill if this were the book `portfolio`, among the strategy's `own`; or None."""
        simulator, row = self.plan.loaded.simulator, strategy.books.index(portfolio)
        holdings = own.holdings[0].copy()
        if portfolio == COMBINED:  # the agents decide, so it is they who must see how the user's book differs
            holdings += self.weights - simulator.step(own, None)[1].weights[0, row]
        holdings[row] = self.weights
        wanted = strategy.targets(History(simulator.inputs).until(int(own.close[0])), holdings)
        targets = np.full(holdings.shape, np.nan if wanted is None else wanted)[row]
        if np.isnan(targets[0]):
            must_leave = self.weights[~self.plan.market.eligible[-1] & ~self.plan.market.frozen[-1]].any()
            if not (must_leave or self.instructions.cash or len(self.sold)):
                return None
            targets = self.weights
        allowed = None if strategy.allowed is None else strategy.allowed[[row]]
        at_once = replace(simulator, lag=0, allowed=allowed)
        account = self._account(at_once)._replace(holdings=self.weights[None, None])
        filled = at_once.step(account, targets[None, None])[1].weights[0, 0]
        return filled * (abs(filled) >= LEAST_POSITION)

    def orders(self, targets: np.ndarray | None, *, decided: bool, own_limits: Mapping | None = None) -> Orders:
        """Those that come nearest to `targets`. `own_limits` are an optimiser's, which tighten the task's."""
        market, holdings, in_money = self.plan.market, self.holdings, self.holdings.in_money
        limits = self.plan.loaded.simulator.mandate.limits.tightened(
            parse(Limits, own_limits or {}, "algorithm.limits")
        )
        has_shares = (self.prices > 0).to_numpy() & in_money
        unit = np.where(has_shares, self.prices, 1.0)
        counted = holdings.shares.reindex(self.tickers)
        rebalancing = Rebalancing(
            shares=np.where(has_shares & counted.notna(), counted, self.positions / unit),
            cash=self.cash,
            prices=unit,
            targets=self.weights if targets is None else targets,
            lots=np.where(has_shares, self.lots, CENT if in_money else NEGLIGIBLE),
            min_trade=self.instructions.min_trade,
            tradable=~market.frozen[-1] & (market.last_close[-1] > 0),
            eligible=market.eligible[-1],
            mandate=Mandate(limits, market.tickers),
            cost=self._cost(),
        )
        trades = np.zeros(len(unit)) if targets is None else rebalancing.orders()
        if rebalancing.takes_all(trades):
            raise InputError(
                f"the account is worth {self.wealth:,.2f}{' after --cash' * bool(self.instructions.cash)}, and the "
                "orders would cost all of that. Leave enough in it to pay for them"
            )
        after, missed = rebalancing.after(trades), rebalancing.missed(trades)
        cost = float(rebalancing.cost_of(trades[None])[0]) + self.selling_cost
        cash = after.cash if "cash" in missed or after.cash < -NEGLIGIBLE * self.wealth else max(after.cash, 0.0)

        counts = {"price": unit, "held_shares": rebalancing.shares, "order_shares": trades}
        table = pd.DataFrame(counts, self.tickers)[has_shares].reindex(self.tickers)
        table = table.assign(weight=rebalancing.targets, current=self.positions, order_value=trades * unit)
        held_after = pd.DataFrame({"shares": after.shares, "value": after.shares * unit}, self.tickers)
        held_after = held_after.assign(shares=held_after["shares"].where(has_shares))[after.shares != 0]
        return Orders(
            table=self._table(table, cost),
            wealth=self.wealth + self.selling_cost,
            cost=cost,
            cash=cash,
            missed=missed,
            left_alone=tuple(self.left_alone.index),
            holdings=self._holdings(held_after, cash, market.dates[-1] if decided else holdings.rebalanced),
            notes=self._notes(missed, "after these orders" if trades.any() else "as it stands"),
        )

    def _account(self, simulator: Simulator) -> Account:
        """One book at the latest close, as large as the user's."""
        capital = self.plan.task.trading.capital
        growth = self.wealth / capital if capital and self.holdings.in_money else 1.0
        return simulator.open(np.array([len(self.plan.market) - 1]), 1)._replace(wealth=np.array([[growth]]))

    def _cost(self) -> Callable[[np.ndarray, float, np.ndarray], np.ndarray]:
        simulator = replace(self.plan.loaded.simulator, lag=0)
        one, no_limits = self._account(simulator), Mandate(Limits(), simulator.market.tickers)
        as_ordered = replace(simulator, mandate=no_limits, trusting=True, risk=None)

        def cost(positions: np.ndarray, wealth: float, trades: np.ndarray) -> np.ndarray:
            """What the next bar loses by trading first, as against holding the same book already."""
            alone = one._replace(holdings=positions[None, None] / wealth, wealth=one.wealth * wealth / self.wealth)
            before = Account(*(np.repeat(field, len(trades), axis=0) for field in alone))
            weights = (positions + trades)[:, None] / wealth
            traded = as_ordered.step(before, weights)[1]
            held = as_ordered.hold(before._replace(holdings=weights))[1]
            return wealth * (held.net - traded.net)[:, 0]

        return cost

    def _table(self, assets: pd.DataFrame, cost: float) -> pd.DataFrame:
        """`assets`, whose `current` is in money, then the other positions that are sold, and cash."""
        sold, wealth = self.sold, self.wealth + self.selling_cost
        shares = self.holdings.shares[sold.index]
        others = {"price": sold / shares, "held_shares": shares, "order_shares": -shares}
        others |= {"weight": 0.0, "current": sold, "order_value": -sold}
        table = pd.concat([assets, pd.DataFrame(others, sold.index)])
        if CASH not in table.index:  # as a ticker
            cash = {"weight": round(1 - table["weight"].sum(), 12) + 0.0, "current": wealth - table["current"].sum()}
            table.loc[CASH] = pd.Series(cash | {"order_value": 0 - table["order_value"].sum() - cost})
        table = table.assign(current=table["current"] / wealth, trade=table["order_value"] / wealth)
        in_money = ["price", "held_shares", "order_shares", "order_value"] * self.holdings.in_money
        return table.round({"order_shares": 9})[["weight", "current", "trade", *in_money]].rename_axis("ticker") + 0.0

    def _holdings(self, managed: pd.DataFrame, cash: float, rebalanced: pd.Timestamp | None) -> pd.DataFrame:
        others = pd.DataFrame({"shares": self.holdings.shares[self.left_alone.index], "value": self.left_alone})
        # The cash stands in both columns, where its decimals show a reader that the point is no mark of thousands.
        table = pd.concat([managed.round({"shares": 9}), others, pd.DataFrame(cash, [CASH], managed.columns)])
        if not self.holdings.in_money:
            table = (table["value"] / table["value"].sum()).to_frame("weight")
        table = table.reset_index(names="ticker")
        return table if rebalanced is None else table.assign(**{REBALANCED: rebalanced})

    def _notes(self, missed: dict[str, float], when: str) -> tuple[str, ...]:
        unpriced = self.prices.isna() & self.plan.market.tradable[-1] & self.holdings.in_money
        findings = {
            "Left alone and not counted as wealth, since the run does not trade them (--sell-unknown sells them)": list(
                self.left_alone.index
            ),
            "Sold, since the run does not trade them": list(self.sold.index),
            "Ordered in money, since their prices are compounded from returns or their plain close is blank": list(
                self.prices.index[unpriced]
            ),
            "Counted as cash in the prices' currency, which the prices do not name": list(self.holdings.unchecked_cash),
        }
        limits = [f"{name} by {excess:.2%}" for name, excess in missed.items() if name != "cash"]
        notes = itemised(findings, 30) + itemised({f"Limits that the book misses {when}, in shares of wealth": limits})
        if "cash" in missed:
            notes.append(f"The cash is overdrawn by {missed['cash']:.2%} of wealth {when}.")
        return tuple(notes)
