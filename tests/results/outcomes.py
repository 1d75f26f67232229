"""Outcomes built by hand, from random prices and strategies with no skill unless they are given some."""

from dataclasses import replace

import numpy as np
import pandas as pd
import yaml

from benchmarl_pm.market import Market
from benchmarl_pm.market.inputs import Inputs
from benchmarl_pm.portfolio import Limits, Record, Simulator, Strategy, Trading, backtest
from benchmarl_pm.results.outcome import Outcome
from benchmarl_pm.results.writer import write_results


def market(assets=4, bars=400, seed=0, source="files", tickers=None, rate=None, benchmark=True):
    rng = np.random.default_rng(seed)
    tickers = tuple(tickers or (f"S{index}" for index in range(assets)))
    returns = 4e-4 + rng.normal(0, 0.008, (bars, 1)) + rng.normal(0, 0.01, (bars, len(tickers)))
    close = np.cumprod(1 + returns, axis=0)
    return Market(
        pd.bdate_range("2019-01-01", periods=bars),
        tickers,
        close,
        252,
        source,
        benchmark=close.mean(1) if benchmark else None,
        rate=None if rate is None else np.linspace(0, rate, bars),
    )


class Planned(Strategy):
    """Books that follow their plans, each of which is (closes, assets)."""

    def __init__(self, plans):
        self.books, self.plans = tuple(plans), np.stack(list(plans.values()), axis=1)

    def begin(self, bars):
        self.closes = iter(range(bars.start - 1, bars.stop))

    def targets(self, past, holdings):
        return self.plans[next(self.closes)]


def outcome(prices=None, agents=2, cost_bps=0, seed=0, skill=0.0, cash=False, split=100, **settings):
    """`skill` tilts the weights toward the next bar's winners. With no agents, the run is a classical one."""
    prices = prices or market()
    simulator = Simulator.of(Inputs.of(prices), Trading(cost_bps=cost_bps), Limits(net=(0, 1)))
    returns = np.column_stack([prices.returns, prices.risk_free]) if cash else prices.returns
    rng = np.random.default_rng(seed)
    shocks = rng.normal(0, 0.05, (len(prices), max(agents, 1), returns.shape[1]))
    tilts = pd.DataFrame(shocks.reshape(len(prices), -1)).rolling(60, min_periods=1).sum().to_numpy()
    scores = np.exp(tilts.reshape(shocks.shape) + skill * np.roll(returns, -1, axis=0)[:, None])
    targets = scores / scores.sum(-1, keepdims=True)
    headline = "combined" if agents else "momentum"
    plans = {f"agent_{index}": targets[:, index] for index in range(agents)} | {headline: targets.mean(1)}
    plans["equal_weight"] = np.ones(prices.close.shape) / len(prices.tickers)
    strategy = Planned({name: plan[:, : len(prices.tickers)] for name, plan in plans.items()})

    def record(bars):
        return Record(prices, bars, backtest(strategy, simulator, bars), cash)

    validation, test = record(range(1, split)), record(range(split, len(prices)))
    facts, tables = {}, {}
    if agents:
        frames = np.arange(1, 31) * 8080
        facts["training"] = {"frames": int(frames[-1]), "seconds": 1.5, "loop": "fast"}
        facts["diversity"] = {"correlation": 0.5, "tv": 0.1, "cosine": 0.9} if agents > 1 else None
        curve = {"frames": frames, "train_reward": rng.normal(0, 0.01, 30).cumsum(), "loss_critic": 1 / frames}
        tables["learning_curve"] = pd.DataFrame(curve | {"validation_reward": np.where(frames % 3, np.nan, 0.01)})
    config = {
        "seed": seed,
        "task": {"name": "toy", "cost_bps": cost_bps, "impact": 0, "cash": cash},
        "data": {"source": prices.source},
        "algorithm": {"name": "ippo" if agents else "momentum"},
        "diversity": {"measure": "correlation", "weight": 0.9, "as_printed": False},
    }
    objective = validation.metrics()[headline]["sharpe"]
    return Outcome(config | settings, validation, test, headline, objective, facts=facts, tables=tables)


def save(folder, result):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(result.settings))
    return write_results(folder, result)


def with_routing(result):
    """`result` with the hierarchical agent's audit trail."""
    rng, record = np.random.default_rng(0), result.test
    dates = record.market.dates[record.bars.start - 1 : record.bars.stop - 1 : 5]
    modes = np.array(["optimizer", "consensus", "alpha"])[np.arange(len(dates)) // 13 % 3]
    regime = ["volatility", "dispersion", "correlation", "signal", "momentum_autocorrelation"]
    decisions = pd.DataFrame({"date": dates, "mode": modes, "solved": np.arange(len(dates)) != 7})
    decisions[regime] = rng.uniform(0.1, 0.4, (len(dates), 5))
    choices = [dates, record.assets, ["trend", "_mine $x^$"]]
    experts = pd.MultiIndex.from_product(choices, names=["date", "ticker", "expert"]).to_frame(index=False)
    estimates = dict.fromkeys(["direct", "ips", "self_normalised", "doubly_robust", "realised"], 0.777)
    tables = {
        "decisions": decisions,
        "experts": experts.assign(weight=np.resize([0.75, 0.25], len(experts))),
        "off_policy": pd.DataFrame([{"split": 0, "horizon": "next", "mode": "alpha"} | estimates]),
    }
    return replace(result, tables=tables)
