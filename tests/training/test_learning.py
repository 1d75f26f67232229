import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

from benchmarl_pm import evaluate, gym_env
from benchmarl_pm.env.gymnasium_env import SingleAgentEnv
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.env.pettingzoo_env import MarketEnv
from benchmarl_pm.portfolio import metrics
from tests.making import MARKET, experiment, launch_bare, weights, without_reports

YEARS = (
    "task.train=[2006-01-01,2013-12-31]",
    "task.validation=[2014-01-01,2014-12-31]",
    "task.test=[2015-01-01,2018-12-31]",
)
PLANTED = (*MARKET[:2], *YEARS, "data.signal=0.5")


def edge(found):
    return found["test"]["combined"]["sharpe"] - found["test"]["equal_weight"]["sharpe"]


def test_ippo_finds_a_planted_signal_with_the_thesis_s_settings(tmp_path):
    assert edge(launch_bare(*PLANTED, "experiment.max_n_frames=808000", folder=tmp_path)) > 1


def test_the_direct_learner_finds_it_in_a_few_updates(tmp_path):
    settings = "algorithm=direct", "model=layers/asset_wise", "task.episode_length=20", "experiment.lr=0.02"
    assert edge(launch_bare(*PLANTED, *settings, "experiment.max_n_frames=30000", folder=tmp_path)) > 1


def test_the_direct_learner_trades_it_long_and_short_and_loses_when_its_sign_is_flipped(tmp_path):
    settings = "algorithm=direct", "model=layers/asset_wise", "task.episode_length=20", "experiment.lr=0.02"
    neutral = "task.action=signed", "task.limits.min_weight=-1", "task.limits.net=[0,0]", "task.n_agents=1"
    sizes = "experiment.max_n_frames=30000", "task.test=[2015-01-01,2016-12-31]"
    found = launch_bare(*PLANTED, *settings, *neutral, *sizes, folder=tmp_path / "run")
    held = weights(tmp_path / "run", "combined")[list("ABCDE")]
    assert held.sum(axis=1).abs().max() < 1e-9
    assert held.clip(upper=0).sum(axis=1).mean() < -0.05
    with without_reports():
        flipped = evaluate(tmp_path / "run", "data.signal=-0.5", out=tmp_path / "flipped")
    # Over two years, a Sharpe ratio's standard error is about 0.7.
    assert found["test"]["combined"]["sharpe"] > 5
    assert flipped["test"]["combined"]["sharpe"] < -5


def test_with_foresight_agents_approach_the_best_possible_return(tmp_path):
    settings = (
        *MARKET[:2],
        *YEARS,
        "task.foresight=true",
        "task.action_scale=300",
        "task.return_scale=100",
        "task.lookback=0",
    )
    settings += ("task.reward=log_return", "task.n_agents=1", "experiment.gamma=0", "algorithm.entropy_coef=0")
    found = launch_bare(*settings, "experiment.max_n_frames=242400", folder=tmp_path)
    made = LoadedTask.from_overrides(*settings)
    best = np.log1p(made.inputs.market.returns[made.bars("test")].max(1)).sum()
    assert 0.9 * best < np.log1p(found["test"]["agent_0"]["total_return"]) <= best
    assert "cannot be earned" in " ".join(found["notes"])


def test_our_ppo_learns_as_well_as_stable_baselines(tmp_path):
    market = (*PLANTED, "task.lookback=2", "task.return_scale=50", "task.cash=true", "task.episode_length=63")
    frames, batch = 75_600, 2520
    sizes = f"experiment.max_n_frames={frames}", f"experiment.on_policy_collected_frames_per_batch={batch}"
    runs = [
        launch_bare(*market, "algorithm=ppo", *sizes, f"seed={seed}", folder=tmp_path / str(seed)) for seed in range(2)
    ]
    train, test = gym_env(*market).parallel.game, gym_env(*market, period="test")

    def stable_baselines(seed):
        envs = DummyVecEnv([lambda: SingleAgentEnv(MarketEnv(train))] * 40)
        sood = {"gamma": 0.9, "gae_lambda": 0.9, "clip_range": 0.25, "batch_size": 1260, "n_epochs": 16}
        model = PPO("MlpPolicy", envs, lambda left: 1e-5 + 2.9e-4 * left, batch // 40, seed=seed, **sood).learn(frames)
        seen, earned, over = test.reset()[0], [], False
        while not over:
            seen, _, _, over, info = test.step(model.predict(seen, deterministic=True)[0])
            earned.append(info["net_return"])
        return metrics.sharpe(np.array(earned), 252) - runs[0]["test"]["equal_weight"]["sharpe"]

    ours, theirs = np.mean([*map(edge, runs)]), stable_baselines(0)
    print(f"Sharpe above equal weight: ours {ours:.2f}, Stable-Baselines3 {theirs:.2f}")
    assert ours > 0.85 * theirs > 1


def test_the_penalty_lowers_ippo_s_correlation(tmp_path):
    settings = "task.lookback=2", "task.episode_length=10", "task.tickers=[A,B,C,D,E,F,G,H]", "experiment.lr=0.003"
    sizes = "experiment.max_n_frames=150000", "experiment.on_policy_collected_frames_per_batch=3000"
    plain, penalised = (
        launch_bare(*MARKET, *settings, *sizes, f"diversity.weight={weight}", folder=tmp_path / str(weight))[
            "diversity"
        ]
        for weight in (0, 0.9)
    )
    assert penalised["correlation"] < plain["correlation"] - 0.15


def test_sectors_with_gaps_train_and_test(shared, tmp_path):
    data = "data=files", f"data.path='{shared}/market/sectors_with_gaps.csv'"
    found = launch_bare(*data, "experiment.max_n_frames=16160", folder=tmp_path)
    real_estate = weights(tmp_path, "agent_0")["^SP500-60"]
    assert (real_estate == 0).sum() > 20  # closed once stale, until it is priced again
    assert 0.45 < found["test"]["agent_0"]["sharpe"] < 0.6


@pytest.mark.parametrize("loop", ["auto", "stock"])
def test_the_learning_rate_is_annealed(tmp_path, loop):
    run = experiment(tmp_path, "learner.lr_final=0.00001", f"learner.loop={loop}")
    run.run()
    assert [o.param_groups[0]["lr"] for o in run.all_optimizers()] == pytest.approx([1e-5] * 4)


def test_keep_best_ends_with_the_weights_that_validated_best(tmp_path):
    settings = "experiment.evaluation_interval=100", "experiment.max_n_frames=1500", "experiment.lr=0.02"
    run = experiment(tmp_path, "learner.keep_best=true", *settings)
    run.run()
    rewards = [row["validation_reward"] for row in run.curve]
    assert run.best["reward"] >= max(rewards) > rewards[-1]
    run.validate()
    assert run.curve[-1]["validation_reward"] == run.best["reward"]


def test_the_asset_wise_model_treats_assets_alike(tmp_path):
    small = experiment(tmp_path / "small", "model=layers/asset_wise")
    large = experiment(tmp_path / "large", "model=layers/asset_wise", "task.tickers=[A,B,C,D,E,F,G,H,I]")
    assert [p.shape for p in small.policy.parameters()] == [p.shape for p in large.policy.parameters()]

    order, seen = torch.tensor([3, 0, 4, 1, 2]), small.test_env.rollout(3)
    shuffled = seen.clone()
    shuffled["agent_0", "observation"] = seen["agent_0", "observation"][..., order, :]
    for batch in seen, shuffled:
        small.losses["agent_0"].critic_network(small.policy(batch))
    for key in "loc", "scale":
        torch.testing.assert_close(shuffled["agent_0", key], seen["agent_0", key][..., order], atol=1e-6, rtol=0)
    torch.testing.assert_close(shuffled["agent_0", "state_value"], seen["agent_0", "state_value"])
    assert seen["agent_0", "loc"].std(-1).min() > 1e-4


def test_the_direct_learner_s_penalty_and_anchor_act(tmp_path):
    def run(name, *overrides):
        settings = "algorithm=direct", "task.lookback=2", "task.episode_length=10", "experiment.lr=0.003"
        sizes = "experiment.max_n_frames=8000", "experiment.on_policy_collected_frames_per_batch=200"
        found = launch_bare(
            *MARKET, "data.signal=0.3", "task.return_scale=50", *settings, *sizes, *overrides, folder=tmp_path / name
        )
        return found["diversity"]["correlation"], (weights(tmp_path / name, "agent_0") - 0.2).abs().mean(axis=None)

    plain, apart, anchored = (
        run("a", "diversity=none"),
        run("b", "task.reward_scale=0.02"),
        run("c", "diversity=none", "algorithm.anchor=100"),
    )
    assert apart[0] < plain[0] - 0.2
    assert anchored[1] < plain[1] / 3
