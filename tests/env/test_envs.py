import numpy as np
import pytest
import torch
from benchmarl.algorithms import IppoConfig, MappoConfig
from benchmarl.benchmark import Benchmark
from benchmarl.environments import task_config_registry
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test, parallel_seed_test
from torchrl.envs import check_env_specs

from benchmarl_pm import InputError, PortfolioTask, gym_env, parallel_env
from benchmarl_pm.core.configuration import CONF
from tests.making import MARKET

pytestmark = pytest.mark.filterwarnings("ignore:.*(infinity|render modes)")


def task(*overrides):
    return PortfolioTask.SECTOR_PM.get_from_yaml(overrides=[*MARKET, "task.episode_length=10", *overrides])


def test_pettingzoo_s_checks():
    parallel_api_test(parallel_env(*MARKET, "task.n_agents=3"), num_cycles=200)
    parallel_seed_test(lambda: parallel_env(*MARKET))


def test_gymnasium_s_checks():
    check_env(gym_env(*MARKET, "task.cash=true"))


@pytest.mark.parametrize("override", ["task.one_group=true", "task.layout=per_asset"])
def test_torchrl_s_checks(override):
    check_env_specs(task(override).get_env_fun(3, True, 0, "cpu")())


def test_a_wrong_action_is_refused():
    env = parallel_env(*MARKET)
    env.reset()
    with pytest.raises(InputError, match="5 numbers"):
        env.step(dict.fromkeys(env.agents, np.full(5, np.nan)))


def test_pettingzoo_and_torchrl_play_one_game():
    by_hand, shipped = parallel_env(*MARKET, "task.cost_bps=5", period="test"), task("task.cost_bps=5")
    played = shipped.make_env(shipped.game("test"), 1, 0, "cpu").rollout(1000)[0]
    by_hand.reset()
    for step in played:
        seen, rewards, _, over, infos = by_hand.step(
            {agent: step[agent, "action"][0].numpy() for agent in by_hand.agents}
        )
        assert rewards["agent_1"] == pytest.approx(float(step["next", "agent_1", "reward"]), abs=1e-6)
        assert infos["agent_0"]["net_return"] == pytest.approx(float(step["next", "agent_0", "info", "net_return"]))
        np.testing.assert_allclose(seen["agent_1"], step["next", "agent_1", "observation"][0], atol=1e-6)
    assert over["agent_0"]


def test_a_partial_reset_leaves_the_other_episodes():
    env = task().get_env_fun(2, True, 0, "cpu")()
    now = env.rollout(3)[:, -1]["next"].set("_reset", torch.tensor([[True], [False]]))
    env.reset(now)
    assert env._now.age.tolist() == [0, 3]


def test_every_shipped_task_is_registered():
    shipped = {path.stem for path in (CONF / "task").glob("*.yaml")} - {"base", "stocks"}
    assert {name for name in task_config_registry if name.startswith("portfolio/")} == {
        f"portfolio/{n}" for n in shipped
    }


def test_editing_a_task_s_config_takes_effect():
    edited = task()
    assert edited.game("train").n_agents == 2
    edited.config["n_agents"] = 4
    assert edited.game("train").n_agents == 4


def stock_config(folder):
    config = ExperimentConfig.get_from_yaml()
    config.save_folder, config.loggers, config.max_n_frames = str(folder), ["csv"], 80
    config.on_policy_collected_frames_per_batch = config.evaluation_interval = 40
    config.on_policy_n_envs_per_worker = config.evaluation_episodes = 4
    config.on_policy_n_minibatch_iters = 1
    return config


class Keeper(Callback):
    def on_batch_collected(self, batch):
        self.batch = batch

    def on_evaluation_end(self, rollouts):
        self.rollouts = rollouts


def test_an_unmodified_experiment_trains_on_train_and_evaluates_on_validation(tmp_path):
    keeper, shipped = Keeper(), task()
    model = MlpConfig.get_from_yaml()
    Experiment(shipped, IppoConfig.get_from_yaml(), model, 0, stock_config(tmp_path), callbacks=[keeper]).run()
    first, second = keeper.rollouts[:2]
    validation = shipped.game("validation")
    assert len(first) == len(validation.bars)
    assert (first == second).all()
    np.testing.assert_array_equal(
        first["agent_0", "observation"][0, 0], validation.observe(validation.reset(np.zeros(1, int)))[0, 0]
    )
    assert (
        first["next", "agent_0", "info", "penalty"].max()
        == 0
        < keeper.batch["next", "agent_0", "info", "penalty"].mean()
    )
    newest = keeper.batch["next", "agent_0", "observation"][..., 5]
    assert np.isin(newest, validation.observer.returns[shipped.game("train").bars, 0]).all()


def test_an_unmodified_benchmark(tmp_path):
    algorithms = [IppoConfig.get_from_yaml(), MappoConfig.get_from_yaml()]
    Benchmark(algorithms, MlpConfig.get_from_yaml(), [task()], {0}, stock_config(tmp_path)).run_sequential()
    assert sorted(path.name.split("_")[0] for path in tmp_path.glob("*/*.json")) == ["ippo", "mappo"]
