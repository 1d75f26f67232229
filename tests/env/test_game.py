from dataclasses import replace
from itertools import cycle

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.diversity import penalised
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.env.rewards import Bar, differential_sharpe, mean_differential_sharpe
from benchmarl_pm.env.torchrl_env import BatchedMarketEnv
from benchmarl_pm.portfolio.similarity import total_variation
from tests.env.playing import FREE, backtested, compounded_by_turn, load, play


@pytest.mark.parametrize("as_printed", [False, True])
def test_the_thesis_worked_examples(as_printed):
    examples = [(5, 0, 0.7, 5), (5, 1, 0.9, 0.5), (5, 1, 0.1, 4.5), (-5, 1, 0.9, -4.5), (-5, 1, 0.1, -0.5)]
    for reward, weight, penalty, expected in examples:
        assert penalised(np.array([reward]), penalty, weight, as_printed) == pytest.approx([expected])
    assert penalised(np.array([-5]), 0.7, 0, as_printed) == (0 if as_printed else -5)


def test_the_differential_sharpe_ratio_is_the_derivative_of_the_moving_one():
    bar = Bar(0.013, 0.0004, 0.0001)

    def sharpe(rate):
        mean, square = bar.moments(rate)
        return mean / (square - mean**2) ** 0.5

    assert differential_sharpe(bar) == pytest.approx((sharpe(1e-6) - sharpe(-1e-6)) / 2e-6, rel=1e-6)


SHARED = [
    "task.shared_market=true",
    "task.volume_impact=1",
    "task.capital=1e8",
    "task.extra_cost=tests.env.hooks.crowding",
    "task.observations=[others,each_other]",
]
RULES = [
    [],
    ["task.rebalance=weekly", "task.execution_lag=1", "task.cash=true", "task.rate=RATE"],
    ["task.execution_lag=3", "task.trade_rate=0.3", "task.n_agents=3"],
    ["task.rebalance=monthly", "task.specialists=[[A,B],[B,C,D]]", "task.layout=per_asset"],
    ["task.rebalance=2", "task.execution_lag=5", "diversity=distance"],
    ["task.rebalance=weekly", "task.execution_lag=2", "task.action=volatility", "task.prior=[long,trend_9]", *FREE],
    ["task.rebalance=weekly", "task.execution_lag=1", "task.n_agents=3", "task.risk_budget=0.1", *SHARED],
]


@pytest.mark.parametrize("holes", [False, True])
@pytest.mark.parametrize("rules", RULES, ids=" ".join)
def test_the_game_earns_what_the_backtest_does_on_numpy_and_torch(rules, holes):
    made = load("task.cost_bps=20", "task.impact=0.01", *rules, holes=holes)
    game, bars = made.game("test"), made.bars("test")
    played = play(game)
    net = np.column_stack([ledger.net for ledger in backtested(made, played)])
    np.testing.assert_allclose(played["net_return"], compounded_by_turn(net, game), atol=1e-13)
    dsr = mean_differential_sharpe(net, made.inputs.market, bars, 252)
    assert played["reward"].sum() / net.size == pytest.approx(dsr)
    for name, values in play(game.converted(torch.tensor), torch.tensor).items():
        np.testing.assert_allclose(values, played[name], atol=1e-6, err_msg=name)


LEVERAGED = (
    "task.action=volatility task.limits.min_weight=-1 task.limits.max_gross=2 task.limits.volatility=0.1 "
    "task.limits.max_turnover=0.5 task.borrow_bps=50 task.volume_impact=1 task.capital=1e6"
)


@pytest.mark.parametrize("rules", [*RULES, LEVERAGED.split()], ids=" ".join)
def test_a_converted_game_stays_on_its_device(rules, monkeypatch):
    """Torch's `meta` device stands in for a GPU: it refuses to mix with tensors left on the CPU."""
    answers = cycle([True, False])  # it holds no values, so a loop that tests one is told to go round once
    monkeypatch.setattr(torch.Tensor, "__bool__", lambda tensor: next(answers))
    game = load(*rules).game("train").converted(lambda table: torch.tensor(table, device="meta"))
    state = game.reset(torch.zeros(3, dtype=torch.long, device="meta"))
    state, result = game.step(state, torch.zeros(3, game.n_agents, game.n_assets, device="meta").double())
    assert all(tensor.is_meta for tensor in (*state.arrays(), *result, game.observe(state), game.global_state(state)))


def test_the_torchrl_env_s_specs_follow_its_device(monkeypatch):
    monkeypatch.setattr(torch, "allclose", lambda *_: True)  # TorchRL compares the bounds, which here have no values
    groups = {"agents": ["agent_0", "agent_1"]}
    env = BatchedMarketEnv(load().game("train"), groups, 3, with_state=True, seed=0, device="meta")
    specs = env.observation_spec, env.full_action_spec, env.full_reward_spec, env.full_done_spec
    assert {leaf.device.type for spec in specs for leaf in spec.values(True, True)} == {"meta"}


def test_the_observation_is_the_thesis_s():
    made = LoadedTask.from_overrides("data=synthetic")
    game, market = made.game("test"), made.inputs.market
    close = made.bars("test").start - 1
    seen = game.observe(game.reset(np.zeros(1, int)))[0, 1]
    prices, index = pd.DataFrame(market.close[: close + 1]), pd.Series(market.benchmark[: close + 1])
    window = np.log(prices).diff().sub(np.log(index).diff(), axis=0)[::-1][:60]
    short, long = (index.pct_change().rolling(bars).std() for bars in (20, 60))
    signals = [(s.iloc[-1] - s.mean()) / s.std() for s in (short, short / long, pd.Series(market.vix[: close + 1]))]
    assert seen.shape == (674,)
    np.testing.assert_allclose(seen, np.r_[np.full(11, 1 / 11), window.to_numpy().ravel(), signals], atol=1e-6)


@pytest.mark.parametrize("measure", ["correlation", "tv", "cosine"])
def test_only_training_is_penalised(measure):
    plain = play(load("diversity=none").game("train"))
    made = load(f"diversity={measure}", "diversity.weight=0.6")
    played = play(made.game("train"))
    a, b = played["targets"][5]
    likeness = {
        "correlation": abs(np.corrcoef(a, b)[0, 1]),
        "tv": 1 - abs(a - b).sum() / 2,
        "cosine": a @ b / np.linalg.norm(a) / np.linalg.norm(b),
    }
    np.testing.assert_allclose(played["penalty"][5], likeness[measure])
    np.testing.assert_allclose(played["reward"], penalised(plain["reward"], played["penalty"], 0.6, False))
    np.testing.assert_array_equal(
        play(made.game("validation"))["reward"], play(load("diversity=none").game("validation"))["reward"]
    )


def test_as_printed_the_tv_penalty_is_the_distance():
    played = play(load("diversity=tv", "diversity.as_printed=true").game("train"), steps=1)
    assert played["penalty"][0, 0] == pytest.approx(total_variation(played["targets"][0])[0, 1])


def test_a_lone_agent_is_not_penalised():
    rewards = [play(load("task.n_agents=1", f"diversity={m}").game("train"))["reward"] for m in ("correlation", "none")]
    np.testing.assert_array_equal(*rewards)


def test_correlation_of_two_assets_is_refused():
    with pytest.raises(InputError, match="two assets"):
        load("task.tickers=[A,B]").game("train")


@pytest.mark.parametrize("agents", [2, 16])
@pytest.mark.parametrize("distance", [0.02, 0.2, 0.5])
def test_agents_are_held_the_set_distance_apart(agents, distance):
    made = load("diversity=distance", f"diversity.distance={distance}", f"task.n_agents={agents}")
    pairs = total_variation(play(made.game("test"))["targets"])
    assert pairs.sum((1, 2)).mean() / (agents * (agents - 1)) == pytest.approx(distance, rel=0.02)


def test_rewards_of_a_mixed_team():
    made = load("task.reward=[dsr,log_return]", "task.relative_reward=true", "task.reward_scale=2", "task.cost_bps=9")
    played = play(made.game("test"))
    excess = played["net_return"][:, 1] - made.inputs.market.benchmark_returns[made.bars("test")]
    np.testing.assert_allclose(played["reward"][:, 1], 200 * np.log1p(excess))
    sharing = replace(made.task, rules=replace(made.task.rules, shared_reward=True))
    shared = play(replace(made, task=sharing).game("test"))["reward"]
    np.testing.assert_allclose(shared[:, 0], played["reward"].mean(1))


def test_the_cost_in_the_reward_applies_to_training_alone():
    free, dear = load(), load("task.reward_cost_bps=50")
    assert (play(dear.game("train"))["net_return"] < play(free.game("train"))["net_return"]).all()
    np.testing.assert_array_equal(play(dear.game("test"))["net_return"], play(free.game("test"))["net_return"])


def test_partial_moves():
    full, part = (play(load(f"task.trade_rate={rate}").game("test"), steps=1)["targets"] for rate in (1, 0.25))
    np.testing.assert_allclose(part, 0.75 * 0.2 + 0.25 * full)


def test_specialists_hold_only_their_group(tmp_path):
    (tmp_path / "groups.csv").write_text("\ufeffTicker;Sector\r\nA;Energy\r\nB;Health Care\r\nE;Energy\r\nZ;Other\r\n")
    settings = f"task.asset_groups='{tmp_path}/groups.csv'", "task.trade_rate=0.5"
    targets = play(load(*settings, "task.specialists=[Energy,'Health Care']").game("test"))["targets"]
    assert (targets > 0).any(0).tolist() == [[1, 0, 0, 0, 1], [0, 1, 0, 0, 0]]
    with pytest.raises(InputError, match="no asset is in the group 'Other'"):
        load(*settings, "task.specialists=[Energy,Other]").game("test")


def test_a_shorter_look_back_sees_zeros():
    window = play(load("task.lookback=[1,3]").game("test"), steps=1)["observation"][0, :, 5:20]
    assert (window != 0).sum(1).tolist() == [5, 15]


def test_own_factors_are_seen_only_once_published(tmp_path):
    (tmp_path / "value.csv").write_text("date,E,D,C,B,A\n2012-01-02,1,1,1,1,1\n2015-01-05,1,1,1,1,9\n")
    (tmp_path / "macro.csv").write_text("date,cpi\n2012-01-02,-1\n2015-01-05,4\n")
    files = f"task.factors=['{tmp_path}/value.csv']", f"task.series=['{tmp_path}/macro.csv']"
    made = load(*files, "task.publication_lag_days=3")
    row = made.inputs.market.dates.get_loc("2015-01-08")
    np.testing.assert_allclose(made.observer.features[row - 1 : row + 1, :, 0], [[0] * 5, [2] + [-0.5] * 4])
    assert made.observer.signals[row - 1, -1] == 0 < made.observer.signals[row, -1]


def test_training_episodes_stay_inside_the_training_period():
    made = load()
    game = made.game("train")
    turns = game.first_turns(np.random.default_rng(0), 50_000)
    assert (game.closes[turns.min()], game.closes[turns.max() + 80]) == (game.bars.start - 1, game.bars.stop - 1)
    assert load("task.episode_length=null").game("train").length == len(made.bars("train"))
