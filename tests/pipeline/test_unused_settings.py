import numpy as np
import pytest

from benchmarl_pm import launch
from benchmarl_pm.core.configuration import CONF, compose
from benchmarl_pm.pipeline.unused_settings import unused_notes, unused_settings
from benchmarl_pm.results.folder import flatten
from tests.hierarchy.markets import algorithm, trade
from tests.making import MARKET
from tests.market.cases import random_market


def named(settings):
    return {key for keys in unused_settings(settings).values() for key in keys}


def files(group):
    return [f"{group}={path.stem}" for path in sorted((CONF / group).glob("*.yaml")) if path.stem != "base"]


@pytest.mark.parametrize(
    "words",
    [
        *files("algorithm"),
        *files("preset"),
        *(f"{task} algorithm=hrp data=synthetic" for task in files("task")),
        "diversity=distance",
        "algorithm=isac model=layers/asset_wise task.episode_length=10",
        "algorithm=direct model=layers/gru protocol=rolling",
        "preset=recommended task.n_agents=1",
    ],
)
def test_nothing_is_named_on_shipped_defaults(words):
    assert not unused_notes(compose(words.split()))


@pytest.mark.parametrize(
    ("read", "unread"),
    [
        (
            "algorithm=hrp task.cost_bps=1 task.cash=true",
            "task.action=signed task.factors=[f.csv] task.lookback=5 diversity.weight=0.1",
        ),
        ("algorithm=hierarchical task.factors=[f.csv]", "task.features=[rsi_14] algorithm.regime.signal=1"),
        ("algorithm=min_variance", "algorithm.covariance.shrinkage=0.5"),
        ("experiment.gamma=0.5", "experiment.off_policy_n_envs_per_worker=5 experiment.polyak_tau=0.1"),
        ("algorithm=isac experiment.polyak_tau=0.1", "experiment.exploration_eps_end=0.1"),
        ("algorithm=direct model.num_cells=[3]", "experiment.gamma=0.5 critic_model.num_cells=[3]"),
        ("algorithm=ppo", "diversity.weight=0.3 task.combine=sharpe"),
    ],
)
def test_exactly_the_unread_settings_are_named(read, unread):
    assert named(compose(f"{read} {unread}".split())) == {word.partition("=")[0] for word in unread.split()}


@pytest.mark.parametrize("mode", ["optimizer", "consensus", "arbiter", "regime"])
def test_what_is_named_leaves_the_hierarchy_s_trades_alone(mode):
    rng, market = np.random.default_rng(0), random_market(bars=310, assets=5)
    fixed = {"mode": mode, "router.kind": "pass_all", "covariance.kind": "raw"}
    numbers = {key: value for key, value in flatten(algorithm("hierarchical")).items() if type(value) in (int, float)}
    changes = {
        key: value + 1 if isinstance(value, int) else value * rng.uniform(0.2, 0.8) for key, value in numbers.items()
    }
    settings = compose(["algorithm=hierarchical"]) | {"algorithm": algorithm("hierarchical", changes | fixed)}
    unread = {key: value for key, value in changes.items() if f"algorithm.{key}" in named(settings)}
    assert len(unread) > 10
    before, after = (trade(market, each).ledgers["hierarchical"].weights for each in (fixed, fixed | unread))
    np.testing.assert_array_equal(before, after)


def test_they_are_named_before_the_run_and_in_its_notes(tmp_path):
    note = "task.trade_rate has no effect with algorithm=equal_weight."
    assert note in launch(*MARKET, "algorithm=equal_weight", "task.trade_rate=0.5", folder=tmp_path)["notes"]
    assert note in (tmp_path / "run.log").read_text()
