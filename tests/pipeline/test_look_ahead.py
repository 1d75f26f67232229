"""The one test that every algorithm passes through. A new file in conf/algorithm joins it by itself."""

import functools

import numpy as np
import pandas as pd
import pytest

from benchmarl_pm import predict
from benchmarl_pm.core.configuration import CONF, compose
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.pipeline.job import run
from benchmarl_pm.pipeline.strategies import UNTRAINED
from benchmarl_pm.spreadsheet import read_csv
from tests.making import MARKET, SHORT, launch_bare, weights, without_reports

CUT = pd.Timestamp("2015-04-08")  # a week into a new quarter, and no week's or month's end
DISCRETE = {"iql", "qmix", "vdn"}
MODES = ("optimizer", "consensus", "alpha", "regime", "arbiter")
FEATURES = "rsi_14,atr_14,volume_shock_20,beta_60,scaled_return_1,scaled_return_63_5,price_zscore_21,momentum_30_2"
FACTORS = f"task.factors=[factor.csv] task.series=[series.csv] task.features=[{FEATURES}]"
SHORTS = "task.limits.min_weight=-0.5 task.limits.net=[-1,1] task.limits.max_gross=2 task.borrow_bps=100"
STEADY = "task.limits.volatility=0.08 task.limits.max_turnover=0.1"
SHARED_MARKET = "task.shared_market=true task.volume_impact=1 task.capital=1e8 task.observations=[others]"
HOOKS = "task.extra_cost=tests.env.hooks.crowding task.features=[tests.env.hooks.momentum]"
WINDOWS = "protocol.validation_months=2 protocol.test_months=1"
NEEDS = {
    "fixed": "algorithm.weights={A:0.5,B:0.2,E:0.1} task.rebalance=weekly",
    "custom": f"algorithm.strategy={__name__}.Refitted",
    "trend": SHORTS,
}
ALGORITHMS = sorted({path.stem for path in (CONF / "algorithm").glob("*.yaml")} - DISCRETE)
CASES = [
    *(f"algorithm={name} {NEEDS.get(name, '')}".strip() for name in ALGORITHMS),
    *(f"preset={path.stem}" for path in sorted((CONF / "preset").glob("*.yaml"))),
    *(f"algorithm=hierarchical algorithm.mode={mode} task.rebalance=weekly" for mode in MODES),
    "algorithm=hierarchical algorithm.stress.noise=0.5 algorithm.stress.dropout=0.2 task.execution_lag=1",
    "algorithm=hierarchical algorithm.policy.run=advisor",
    "model=layers/gru task.rebalance=weekly task.execution_lag=1",
    "model=layers/lstm task.rebalance=monthly learner.keep_best=true",
    f"model=layers/asset_wise algorithm=direct task.cash=true task.relative_reward=true {FACTORS}",
    f"{SHARED_MARKET} task.combine=learned task.combine_window=10 task.risk_budget=0.1 {HOOKS}",
    f"task.n_agents=3 task.combine=sharpe task.combine_window=10 task.trade_rate=0.3 diversity=distance {FACTORS}",
    "task.specialists=[[A,B,C],[C,D,E]] task.shared_reward=true task.combine=inverse_volatility task.combine_window=9",
    "learner.models=[{num_cells:[8]},{num_cells:[4,4]}] task.lookback=[2,9] task.reward=[dsr,log_return]",
    f"protocol=rolling protocol.seeds=2 protocol.windows=null protocol.train_months=33 {WINDOWS}",
    f"protocol=expanding protocol.seeds=3 protocol.keep=2 {WINDOWS} protocol.test_months=3",
    f"algorithm=custom {NEEDS['custom']} protocol=rolling protocol.windows=null protocol.train_months=33 {WINDOWS}",
    f"algorithm=momentum {STEADY} task.execution_lag=1",
    f"algorithm=min_variance {SHORTS} task.limits.net=[1,1] task.rebalance=weekly",
    "algorithm=momentum task.membership=members.csv task.yardstick=inverse_volatility",
    f"task.action=signed {SHORTS} {STEADY} task.membership=members.csv",
    f"algorithm=direct task.action=volatility {SHORTS} task.volume_impact=1 task.capital=1e8",
    f"model=layers/asset_attention algorithm=direct task.membership=members.csv {FACTORS}",
    "model=layers/asset_recurrent task.half_life_years=1 task.prior=[momentum_40_5,volatility_30]",
    f"algorithm=direct task.action=volatility {SHORTS} diversity=returns task.combine=equal_risk "
    "task.combine_window=10 task.prior=[[trend_5],[long,trend_60]] task.features=[[trend_9],[beta_30]]",
]
SERIES = (
    "task.benchmark=INDEX",
    "task.vix=VIX",
    "task.rate=RATE",
    "task.cost_bps=5",
    "data=files",
    "data.path=bars.parquet",
)


class Refitted:
    """Leans toward the assets that did best in its window, and toward those that fell on the last bar."""

    def fit(self, past):
        self.means = past.returns.mean()

    def targets(self, past, holdings):
        scores = np.exp(100 * self.means - 10 * past.returns.iloc[-1].fillna(0))
        return scores / scores.sum()


def write_inputs(folder, tamper):
    """Prices, volume, benchmark, VIX, rate and the user's factors, with `tamper` applied to each long table."""
    market = LoadedTask.from_overrides(*MARKET, *SERIES[:3]).inputs.market
    index = pd.MultiIndex.from_product([market.dates, market.tickers], names=["date", "ticker"])
    bars = pd.DataFrame(
        {name: array.ravel() for name, array in market.arrays.items() if array.ndim == 2}, index
    ).reset_index()
    others = {"INDEX": market.benchmark, "VIX": market.vix, "RATE": market.rate}
    others = pd.DataFrame(others, market.dates.rename("date")).melt(
        var_name="ticker", value_name="close", ignore_index=False
    )
    factor = bars[["date", "ticker"]].assign(value=np.random.default_rng(0).normal(size=len(bars)))
    folder.mkdir()
    tamper(pd.concat([bars, others.reset_index()], ignore_index=True)).to_parquet(folder / "bars.parquet")
    tamper(factor).to_csv(folder / "factor.csv", index=False)
    tamper(factor[factor["ticker"] == "E"]).to_csv(folder / "series.csv", index=False)
    # Only the real world has D leave after the cut.
    leaves = "2015-04-10" if folder.name == "real" else ""
    members = ["A,2015-02-10,", "B,2000-01-01,2015-03-10", "C,2000-01-01,", f"D,2000-01-01,{leaves}", "E,2000-01-01,"]
    (folder / "members.csv").write_text("\n".join(["ticker,start_date,end_date", *members]))


def changed(table):
    """After the cut, two assets have no values, and every other series has different ones."""
    table = table[(table["date"] <= CUT) | ~table["ticker"].isin(["A", "C"])]
    values = table.columns.difference(["date", "ticker"])
    noise = np.random.default_rng(1).uniform(0.9, 1.1, len(table))
    return table.assign(**{name: table[name] * np.where(table["date"] > CUT, noise, 1) for name in values})


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    root = tmp_path_factory.mktemp("worlds")
    tampers = {"real": lambda t: t, "changed": changed, "cut": lambda t: t[t["date"] <= CUT]}
    for name, tamper in tampers.items():
        write_inputs(root / name, tamper)
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(root / name)
            launch_bare(*MARKET[1:], *SERIES, *SHORT, f"task.test=[2015-01-01,{CUT.date()}]", folder="advisor")
    return root


@functools.cache
def settings_of(case):
    """Composed once for all the worlds: that takes as long as a run does."""
    learns = not any(f"algorithm={name}" in case.split() for name in UNTRAINED)
    return compose([*MARKET[1:], *SERIES, *(SHORT if learns else ()), *case.split()])


def returns_until_the_cut(folder):
    return read_csv(folder / "returns.csv").set_index("date")[:CUT]


def weights_until_the_cut(worlds, world, case, tmp_path, monkeypatch):
    monkeypatch.chdir(worlds / world)
    with without_reports():
        run(settings_of(case), tmp_path / world)
    held = weights(tmp_path / world)
    if "cash" not in held:  # it has a column only if some book holds any, which may be after the cut
        held["cash"] = 0.0
    return held[held.index.get_level_values("date") <= CUT], held


@pytest.mark.parametrize("case", CASES, ids=str)
def test_no_weight_depends_on_later_data(worlds, case, tmp_path, monkeypatch):
    real, whole = weights_until_the_cut(worlds, "real", case, tmp_path, monkeypatch)
    found, tampered = weights_until_the_cut(worlds, "changed", case, tmp_path, monkeypatch)
    pd.testing.assert_frame_equal(found, real, atol=1e-9, rtol=0)
    earned = (returns_until_the_cut(tmp_path / world) for world in ("changed", "real"))
    pd.testing.assert_frame_equal(*earned, atol=1e-9, rtol=0)  # so no cost looks ahead either
    assert not np.allclose(tampered, whole)

    # With nothing at all after the date, the weights to hold from its close are still the same.
    monkeypatch.chdir(worlds / "cut")
    files = ["task.factors=[factor.csv]", "task.series=[series.csv]"] * (FACTORS in case)
    files += ["task.membership=members.csv"] * ("members.csv" in case)
    monkeypatch.setattr("benchmarl_pm.market.sessions.now", lambda zone: CUT + pd.Timedelta(days=1))
    ahead = predict(tmp_path / "real", "data.path=bars.parquet", *files)
    assert ahead.date == CUT
    np.testing.assert_allclose(ahead.weights, real.loc[ahead.portfolio, CUT][ahead.weights.index], atol=1e-9)


def test_the_check_catches_a_leak(worlds, tmp_path, monkeypatch):
    real, found = (
        weights_until_the_cut(worlds, w, "task.foresight=true", tmp_path, monkeypatch)[0] for w in ("real", "changed")
    )
    assert not np.allclose(found, real, atol=1e-9, rtol=0)
