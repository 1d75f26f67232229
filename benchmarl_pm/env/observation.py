"""What the agents see at a close."""

import numpy as np
import pandas as pd

from benchmarl_pm.core.hooks import built_in_or_hook
from benchmarl_pm.env.config import Rules
from benchmarl_pm.env.features import across_assets, named_features
from benchmarl_pm.env.views import OBSERVATIONS, View, observed
from benchmarl_pm.market import Market
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio.arrays import Array, Tables, as_given, float32, namespace, total
from benchmarl_pm.portfolio.simulator import following

LONG_VOLATILITY = 60  # bars
ABSENT = -2  # the tilt of an asset that cannot be bought, which is below any other


def warm_up(rules: Rules) -> int:
    """The returns that an agent needs before its first decision."""
    return max(*rules.per_agent(rules.lookback), LONG_VOLATILITY if rules.market_signals else 2)


class Observer(Tables):
    """Actions do not move later prices, so all but the holdings is tabled once, by close, in float32.

    Flat layout (Choi's Eq. 3.1): holdings, `task.observations`, the look-back's returns (newest first), asset features,
    market signals. Per-asset layout: a row per asset with its share of each of those, and flags for being eligible and
    being cash; `task.observations` stand last. It leaves out the VIX, so that a policy can move to a universe that has
    none.
    """

    def __init__(self, inputs: Inputs, rules: Rules) -> None:
        market = inputs.market
        self.per_asset = rules.layout == "per_asset"
        self.lookbacks: tuple[int, ...] = rules.per_agent(rules.lookback)
        self.warm_up = warm_up(rules)
        self.lags = np.arange(max(self.lookbacks))
        self.visible = float32(self.lags < np.array(self.lookbacks)[:, None])  # (agents, lags)

        returns = rules.return_scale * relative_returns(market)
        features = [across_assets(inputs.factors, market.eligible)]
        if names := rules.all_features("features"):
            features.insert(0, named_features(inputs, names))
        if rules.foresight:
            features.append(following(returns)[..., None])
        if self.per_asset:
            features.append(np.stack([market.eligible, np.zeros_like(market.eligible)], axis=-1))
        signals = [volatility_signals(market, with_vix=not self.per_asset)] if rules.market_signals else []

        self.returns = float32(returns)  # (bars, assets)
        self.features = float32(np.concatenate(features, axis=-1))  # (bars, assets, features)
        self.signals = float32(_over_time(np.column_stack([*signals, inputs.series])))  # (bars, signals)
        if self.per_asset and rules.bids_for_cash:
            self.returns = np.pad(self.returns, [(0, 0), (0, 1)])
            self.features = np.pad(self.features, [(0, 0), (0, 1), (0, 0)])
            self.features[:, -1, -2:] = 1
        has = rules.sees_features
        others = [(0, 0), (0, self.features.shape[-1] - len(names))]
        self.own_features = None if has.all() else float32(np.pad(has, others, constant_values=1))  # (agents, features)
        self.eligible = float32(market.eligible)
        self.observations = [built_in_or_hook(name, OBSERVATIONS, "task.observations") for name in rules.observations]
        self.cooperating = rules.shared_reward

    def own_values(self, closes: Array, holdings: Array) -> Array:
        """The agents' `holdings`, (episodes, agents, assets), followed by their `task.observations`."""
        if not self.observations:
            return holdings
        assets = self.eligible.shape[1]  # without cash
        given = as_given(holdings, self.cooperating)
        window = self.returns[closes[:, None] - self.lags]
        view = View(float32(given[..., :assets]), self.eligible[closes][:, None], window[..., :assets])
        columns = holdings.shape[-1] if self.per_asset else None
        parts = [observed(observation, view, columns) for observation in self.observations]
        return namespace(holdings).concatenate([float32(holdings), *parts], -1)

    def observe(self, closes: Array, holdings: Array) -> Array:
        """Each agent's observation, for closes (episodes,) and `holdings` as `own_values` gives them."""
        window = self.returns[closes[:, None] - self.lags][:, None] * self.visible[:, :, None]
        features = self.features[closes][:, None]
        if self.own_features is not None:
            features = features * self.own_features[:, None]
        return self._assemble(closes, holdings[:, :, None], window, features)

    def state(self, closes: Array, holdings: Array) -> Array:
        """What a central critic sees: an observation with every agent's holdings."""
        window, features = self.returns[closes[:, None] - self.lags], self.features[closes]
        return self._assemble(closes, holdings[:, None], window[:, None], features[:, None])[:, 0]

    def market(self, closes: np.ndarray) -> np.ndarray:
        """An observation without its holdings, and with the longest look-back."""
        return self.state(closes, np.zeros((len(closes), 0, self.returns.shape[1])))

    @property
    def visible_market(self) -> np.ndarray:
        """(agents, values): 1 for those of `market`'s values that an agent sees, and 0 for the rest."""
        assets = 1 if self.per_asset else self.returns.shape[1]
        agents, own = len(self.visible), self.own_features
        features = np.ones((agents, self.features.shape[-1])) if own is None else own
        signals = np.ones((agents, self.signals.shape[-1]))
        return float32(np.hstack([self.visible.repeat(assets, 1), np.tile(features, assets), signals]))

    @property
    def eligible_column(self) -> int:
        """Where, in a per-asset row of `market`, the flag for being eligible stands."""
        return len(self.lags) + self.features.shape[-1] - 2

    def _assemble(self, closes: Array, holdings: Array, window: Array, features: Array) -> Array:
        """Each starts with (episodes, viewers), and goes on: (books, assets), (lags, assets) and (assets, features)."""
        xp = namespace(holdings)
        (episodes, viewers, books, width), assets = holdings.shape, self.returns.shape[1]
        features = xp.broadcast_to(features, (episodes, viewers, *features.shape[2:]))
        signals = self.signals[closes]
        if not self.per_asset:
            own = [part.reshape(episodes, viewers, -1) for part in (float32(holdings), window, features)]
            return xp.concatenate([*own, xp.stack([signals] * viewers, 1)], -1)
        signals = xp.broadcast_to(signals[:, None, None], (episodes, viewers, assets, signals.shape[-1]))
        shown = tilts(holdings[..., :assets], self.features[closes, :, -2][:, None, None])
        more = float32(holdings[..., assets:]).reshape(episodes, viewers, books * (width // assets - 1), assets)
        return xp.concatenate([shown.mT, window.mT, features, signals, more.mT], -1)


def tilts(holdings: Array, eligible: Array) -> Array:
    """Holdings as the per-asset layout shows them: relative to equal weight, so that any universe looks alike.

    Only the assets that `eligible` flags are counted, or the number of those that list later would show.
    """
    return namespace(holdings).where(eligible > 0, float32(holdings * total(eligible) - 1).clip(-1, 10), ABSENT)


def presence(shown: Array) -> Array:
    """From `tilts`, each asset's share in a mean over those that can be bought."""
    present = float32(shown > ABSENT)
    return present / total(present).clip(1, None)


def relative_returns(market: Market) -> np.ndarray:
    """Log returns less the benchmark's, and 0 where an asset has no return."""
    has_return = market.tradable & (market.return_spans > 0)
    return (np.log1p(market.returns * has_return) - np.log1p(market.benchmark_returns)[:, None]) * has_return


def volatility_signals(market: Market, with_vix: bool) -> np.ndarray:
    """The benchmark's vol20 and vol20/vol60, and the VIX if there is one."""
    returns = pd.Series(np.r_[np.nan, market.benchmark_returns[1:]])
    short, long = returns.rolling(20).std(), returns.rolling(LONG_VOLATILITY).std()
    vix = [market.vix] if with_vix and market.vix is not None else []
    return np.column_stack([short, short / long.where(long > 0), *vix])


def _over_time(values: np.ndarray) -> np.ndarray:
    """Standardised on an expanding window, so that no later value sets an earlier one's scale."""
    past = pd.DataFrame(values).expanding()
    deviation = past.std()
    return ((values - past.mean()) / deviation.where(deviation > 0)).fillna(0).to_numpy()
