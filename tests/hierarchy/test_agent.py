from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarl_pm.core.errors import InputError, RunError
from benchmarl_pm.hierarchy.meta import winner
from benchmarl_pm.portfolio import Limits
from tests.hierarchy.markets import trade
from tests.market.cases import market_of, random_market

MARKET, RAGGED = random_market(bars=600), random_market(ragged=True)
FIXED = ["optimizer", "consensus", "alpha"]
NEW = f"{__name__}."  # the prefix of this file's own experts


def advice_for(market, first=0):
    advice = np.random.default_rng(0).dirichlet(np.full(len(market.tickers), 30), len(market))
    advice[:first] = np.nan
    return advice


def live(trades):
    return trades.ledgers["hierarchical"]


@pytest.mark.parametrize("mode", [*FIXED, "adaptive", "regime", "arbiter", "policy"])
def test_no_decision_depends_on_later_data(mode):
    changes, advice = {"mode": mode, "stress.noise": 0.1, "stress.dropout": 0.05}, advice_for(RAGGED, 250)
    whole = trade(RAGGED, changes, advice=advice)
    assert whole.facts["hierarchy"]["solver_failures"] == 0
    assert not live(whole).weights[370 - 280 :, 2].any()
    # Row 325 is the quarter's last day and row 327 its first rebalance. Each cut's last bar is made absurd.
    for end in 281, 327, 329, 394:
        cut = RAGGED.take(slice(end))
        spoilt = {name: np.vstack([array[:-1], array[-1] * np.arange(1, 9)]) for name, array in cut.arrays.items()}
        part = trade(replace(cut, **spoilt), changes, advice=advice[:end])
        for name, ledger in part.ledgers.items():
            assert_array_equal(ledger.weights, whole.ledgers[name].weights[: end - 280])


def test_adaptive_reports_the_fixed_modes_and_follows_each_calendar_quarters_winner():
    market = random_market(bars=900, seed=1)
    trades = trade(market)
    for mode in FIXED:
        assert_allclose(trades.ledgers[mode].net, live(trade(market, {"mode": mode})).net, atol=1e-15, rtol=0)
    returns = pd.DataFrame({mode: trades.ledgers[mode].net for mode in FIXED}, market.dates[280:])
    quarters = returns.groupby(returns.index.to_period("Q"))
    winners = (quarters.mean() / quarters.std()).idxmax(axis=1)
    decisions = trades.tables["decisions"].query("date >= '2021-06-30'")
    expected = winners[(decisions["date"] + pd.offsets.BDay()).dt.to_period("Q") - 1]
    assert list(decisions["mode"]) == list(expected)
    assert expected.nunique() > 1


def test_the_live_book_holds_the_chosen_modes_weights_and_pays_for_a_switch():
    trades = trade(MARKET)
    decisions, book = trades.tables["decisions"], live(trades)
    rows = MARKET.dates.searchsorted(decisions["date"]) + 1 - 280
    for row, mode in zip(rows, decisions["mode"], strict=True):
        assert_allclose(book.weights[row], trades.ledgers[mode].weights[row], atol=1e-12)
    switch = np.flatnonzero(decisions["mode"] != decisions["mode"].shift())[1]
    assert book.traded[rows[switch]] != pytest.approx(trades.ledgers[decisions["mode"][switch]].traded[rows[switch]])
    assert_allclose(book.gross - book.net, 5e-4 * book.traded, atol=1e-15)


def test_a_switch_keeps_to_the_turnover_limit():
    trades = trade(MARKET, {"limits.max_turnover": 0.1, "selection.months": 1})
    assert trades.facts["hierarchy"]["mode_switches"] > 3
    assert live(trades).traded.max() == pytest.approx(0.1, abs=1e-6)


@pytest.mark.parametrize("mode", ["adaptive", "arbiter"])
def test_every_mode_solves_inside_the_task_s_mandate(mode):
    limits = Limits(min_weight=-0.1, max_weight=0.18, max_gross=1.1, net=(0.7, 0.9))
    changes = {"mode": mode, "allocator.risk_aversion": 0.1, "allocator.turnover_penalty": 0, "ridge_penalty": 10}
    trades = trade(MARKET.take(slice(340)), changes, limits=limits)
    for ledger in trades.ledgers.values():
        chosen = ledger.weights[ledger.ordered]
        assert not ledger.moved.any()  # the simulator had nothing to correct
        assert chosen.min() > -0.1 - 1e-6 and chosen.max() == pytest.approx(0.18, abs=1e-6)
        assert abs(chosen).sum(1).max() < 1.1 + 1e-6
        assert abs(chosen.sum(1) - 0.8).max() < 0.1 + 1e-6
        assert mode == "arbiter" or chosen.min() < -0.05


def test_adaptive_follows_a_market_whose_best_mode_changes():
    """For two years volume shocks, which only alpha sees, predict returns. Then only prices do, by reverting."""
    rng = np.random.default_rng(0)
    shocks, returns = rng.normal(size=(1300, 10)), rng.normal(0, 0.01, (1300, 10))
    returns[1:780] += 0.004 * shocks[:779]
    for bar in range(780, 1300):
        returns[bar] -= 0.15 * returns[bar - 5 : bar].sum(0)
    market = market_of(np.exp(returns.cumsum(0)), volume=np.exp(10 + shocks))
    changes = {"experts": ["reversal"], "expert_skill": 0.3, "lookback": 250}
    modes = trade(market, changes, start=390, rebalance="daily", cost_bps=0).tables["decisions"]["mode"]
    assert (modes[: 780 - 390] == "alpha").all()
    assert (modes[850 - 390 : 1040 - 390] == "consensus").mean() > 0.6


def test_a_tie_keeps_the_mode_and_an_undefined_ratio_loses():
    same = np.array([0.01, -0.02, 0.005])
    assert winner({"a": same, "b": same, "c": same * np.nan}, "b") == "b"
    assert winner({"a": same, "c": same * np.nan}, "c") == "a"


def test_the_audit_trail_covers_every_rebalance_and_asset():
    trades = trade(RAGGED, {"mode": "consensus"})
    decisions, experts, forecasts = (trades.tables[name] for name in ("decisions", "experts", "forecasts"))
    assert len(forecasts) == RAGGED.tradable[RAGGED.dates.searchsorted(decisions["date"])].sum()
    assert forecasts.notna().all(axis=None)
    shares = experts.groupby(["date", "ticker"])["weight"]
    assert_allclose(shares.sum(), np.ones(len(forecasts)))
    assert shares.size().max() == 3


def test_with_no_expert_passing_consensus_is_the_optimizer():
    silenced = trade(MARKET, {"mode": "consensus", "router.min_confidence": 1})
    assert_array_equal(live(silenced).weights, live(trade(MARKET, {"mode": "optimizer"})).weights)


class Favourite:
    def forecast(self, past):
        assert past.close[-1, 0] == MARKET.close[MARKET.dates.get_loc(past.date), 0]
        assert not (past.close.flags.writeable or past.feature("rsi_14").flags.writeable)
        return np.where(np.array(past.tickers) == "A3", 0.05, 0.0)


class Careless:
    def forecast(self, past):
        return past.returns


def test_a_users_expert_sees_the_past_and_steers_the_portfolio():
    trades = trade(MARKET, {"mode": "consensus", "experts": [NEW + "Favourite"], "router.min_confidence": 0})
    assert live(trades).weights[0, 3] == pytest.approx(0.25)
    assert set(trades.tables["experts"]["expert"]) == {NEW + "Favourite"}
    with pytest.raises(RunError, match="one number for each of the 8 assets"):
        trade(MARKET, {"experts": [NEW + "Careless"]})


def test_the_arbiter_holds_the_leaders_and_blends_in_a_policy_once_it_may():
    advice, window = advice_for(MARKET, 300), MARKET.returns[220:280]
    alone = live(trade(MARKET, {"mode": "arbiter"}, rebalance="daily")).weights
    assert set(np.flatnonzero(alone[0] == 0.25)) == set(np.argsort(window.mean(0) / window.std(0))[4:])
    blended = live(trade(MARKET, {"mode": "arbiter", "arbiter.blend": 0.4}, advice=advice, rebalance="daily")).weights
    assert_allclose(blended[:21], alone[:21])
    assert_allclose(blended[21:], 0.6 * alone[21:] + 0.4 * advice[300:-1])


def test_a_policy_mode_holds_on_until_its_advice_may_be_used():
    advice = advice_for(MARKET, 300)
    trades = trade(MARKET, {"mode": "policy", "limits.max_weight": 1}, advice=advice, rebalance="daily")
    assert not live(trades).traded[:21].any()
    assert_allclose(live(trades).weights[21:], advice[300:-1])
    assert "abstained at 21 of 320" in trades.notes[-1]


def test_a_good_policy_wins_the_router_and_the_meta_policy_once_it_has_a_record():
    advice = np.exp(30 * np.roll(MARKET.returns, -1, axis=0))  # it knows tomorrow
    advice[:300] = np.nan
    decisions = trade(MARKET, {"policy.roles": ["mode"]}, advice=advice, rebalance="daily").tables["decisions"]
    assert list(decisions["mode"] == "policy") == list(decisions["date"] >= "2021-06-30")
    changes = {"mode": "consensus", "policy.roles": ["expert"], "router.min_confidence": 0.3}
    experts = trade(MARKET, changes, advice=advice, rebalance="daily").tables["experts"]
    assert experts.query("expert == 'policy'")["date"].min() == MARKET.dates[320]
    assert experts.query("date >= @MARKET.dates[400]").groupby("expert")["weight"].sum().idxmax() == "policy"


def test_unsolved_rebalances_are_marked_and_a_run_of_nothing_else_fails():
    tight = {"limits.max_weight": 0.135}  # needs all eight assets
    trades = trade(RAGGED.take(slice(345)), tight)
    decisions = trades.tables["decisions"]
    assert not decisions.query("date < @RAGGED.dates[320]")["solved"].any()
    assert trades.facts["hierarchy"]["solver_failures"] == (~decisions["solved"]).sum() < len(decisions)
    with pytest.raises(RunError, match="solved none"):
        trade(RAGGED.take(slice(310)), tight)


def test_closes_alone_work_and_the_run_says_what_is_left_out():
    assert "left out: atr_14, range_20, gap" in trade(market_of(MARKET.close)).notes[0]


@pytest.mark.parametrize(("rebalance", "decisions"), [(1, 169), (4, 46), (16, 13), ("daily", 7)])
def test_intraday_bars_across_nights_and_a_half_day(rebalance, decisions):
    days = pd.bdate_range("2025-11-03 09:30", periods=17, normalize=False)
    stamps = [pd.date_range(day, periods=13 if day.day == 20 else 26, freq="15min") for day in days]
    market = replace(random_market(429), dates=stamps[0].append(stamps[1:]), bars_per_year=252 * 26)
    trades = trade(market, {"selection.bars": 52}, start=260, rebalance=rebalance)
    assert len(trades.tables["decisions"]) == decisions + (rebalance != 1)
    daily = trade(replace(market, bars_per_year=252), {"selection.bars": 52}, start=260)
    ratio = trades.tables["decisions"]["dispersion"][0] / daily.tables["decisions"]["dispersion"][0]
    assert ratio == pytest.approx(26**0.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lookback": 250}, "too little history"),
        ({"selection.months": 24}, "too little history"),
        ({"mode": "policy"}, "needs a trained run"),
        ({"experts": []}, "at least one expert"),
        ({"experts": ["trendy"]}, "choose one of trend"),
        ({"experts": ["math.sqrt"]}, "must be a class"),
        ({"router.top_kk": 1}, "router.top_kk is not a setting"),
        ({"router.temperature": 0}, "router.temperature"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        trade(MARKET, changes)
