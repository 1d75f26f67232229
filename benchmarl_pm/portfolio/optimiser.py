"""What an optimiser is told of its task: its feasible set, what trading costs, and how long it holds."""

import numpy as np

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.market.features import VOLATILITY_BARS
from benchmarl_pm.market.past import Past
from benchmarl_pm.portfolio.limits import Limits
from benchmarl_pm.portfolio.mandate import Mandate
from benchmarl_pm.portfolio.region import Region
from benchmarl_pm.portfolio.risk import book_volatility, risk_table
from benchmarl_pm.portfolio.schedule import bars_per_decision
from benchmarl_pm.portfolio.simulator import Simulator

LARGEST_POSITION = 10  # times wealth, where no limit is given: the solver needs a box


class Terms:
    """The task's mandate, tightened by `algorithm.limits`. `capped` asks for a loose cap where none is given."""

    def __init__(self, simulator: Simulator, own: Limits, capped: bool = True) -> None:
        market = simulator.market
        self.fees, self.impact = simulator.costs.fees, simulator.costs.impact
        self.horizon = bars_per_decision(market, simulator.rebalance)
        if simulator.mandate.limits.volatility and (named := [key for key, limit in vars(own).items() if limit]):
            raise InputError(
                f"task.limits.volatility scales the book after it is solved, which would break algorithm.limits."
                f"{named[0]}. Set task.limits.{named[0]} instead, or move the target to algorithm.limits.volatility"
            )
        self.own, self.capped = own, capped
        self.mandate = Mandate(simulator.mandate.limits.tightened(own), market.tickers, "algorithm.limits")
        with_cap = self.mandate.limits.tightened(Limits(max_weight=self._cap(len(market.tickers))))
        everything = np.ones((1, len(market.tickers)), bool)
        Mandate(with_cap, market.tickers, "algorithm.limits").require_feasible(everything, market.dates[-1:])

    def _cap(self, assets: int) -> float:
        leverage = max(1, self.mandate.net[0])
        loose = leverage * min(1.0, max(0.2, 2 / max(assets, 1))) if self.capped else LARGEST_POSITION
        return min(self.own.max_weight or loose, self.mandate.max_weight)

    def region(self, holdings: np.ndarray, eligible: np.ndarray, frozen: np.ndarray) -> Region:
        """The feasible set at one close. Frozen holdings stay, and other assets that are not eligible are sold."""
        kept = holdings * frozen
        lower = np.where(eligible, max(self.mandate.min_weight, -LARGEST_POSITION), kept)
        return self.mandate.region(holdings, lower, np.where(eligible, self._cap(eligible.sum()), kept))

    def finished(self, weights: np.ndarray, past: Past) -> np.ndarray:
        """A solution, scaled to `algorithm.limits.volatility` if there is one."""
        if self.own.volatility is None:
            return weights
        window, observed = risk_table(*(past.arrays[name][-VOLATILITY_BARS:] for name in ("returns", "return_spans")))
        volatility = book_volatility(weights[None], window, observed[-1], past.bars_per_year)
        return self.mandate.at_target_volatility(weights[None], volatility, past.arrays["eligible"][-1])[0]
