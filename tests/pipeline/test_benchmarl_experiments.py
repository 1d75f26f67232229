"""BenchMARL's own entry point and experiments on our tasks, and backtests of what they train."""

import pickle
import runpy
import shutil
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch
from benchmarl.algorithms import IppoConfig, MaddpgConfig, MappoConfig
from benchmarl.benchmark import Benchmark
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import EnsembleModelConfig, GruConfig, LstmConfig, Mlp, MlpConfig, SequenceModelConfig
from hydra.core.hydra_config import HydraConfig
from torchrl.envs import ExplorationType, set_exploration_type

import benchmarl_pm as pm
from benchmarl_pm.env.task import PortfolioClass
from tests.making import MARKET, weights
from tests.test_docs import EXTENDING, blocks

TASK = (
    *MARKET,
    "task.validation=[2014-12-20,2014-12-31]",
    "task.test=[2015-01-01,2015-01-20]",
    "task.lookback=5",
    "task.episode_length=5",
    "task.market_signals=false",
    "task.action_scale=5",
)
BRIEF = {
    "loggers": [],
    "evaluation": False,
    "evaluation_episodes": 1,
    "lr": 0.01,
    "max_n_frames": 50,
    "on_policy_collected_frames_per_batch": 50,
    "on_policy_n_minibatch_iters": 1,
    "off_policy_collected_frames_per_batch": 50,
    "off_policy_n_optimizer_steps": 1,
    "off_policy_memory_size": 50,
}


@pytest.fixture(scope="module")
def task():
    return pm.PortfolioTask.CUSTOM.get_from_yaml(overrides=TASK)


@pytest.fixture(scope="module")
def prices(task):
    market = task.loaded.market
    return pd.DataFrame(market.close, market.dates, market.tickers)


def brief(folder, **changes):
    return ExperimentConfig(**vars(ExperimentConfig.get_from_yaml()) | BRIEF | {"save_folder": folder} | changes)


def mlp():
    return MlpConfig([8], torch.nn.Linear, torch.nn.Tanh)


def trained(task, folder, algorithm=IppoConfig, model=None, **changes):
    experiment = Experiment(task, algorithm.get_from_yaml(), model or mlp(), 0, brief(folder, **changes), mlp())
    experiment.run()
    return experiment


def require_as_benchmarl_plays(run, experiment):
    """The backtest's weights are the softmax of the actions in BenchMARL's own rollout of the same dates."""
    env = experiment.test_env
    env.is_closed = env.base_env.is_closed = False
    env.base_env.play(experiment.task.game("test"))
    with torch.no_grad(), set_exploration_type(ExplorationType.DETERMINISTIC):
        played = env.rollout(env.base_env.game.length, experiment.policy)[0]
    actions = torch.cat([played[group, "action"] for group in experiment.group_map], 1)
    for index, expected in enumerate((5 * actions).softmax(-1).unbind(1)):
        np.testing.assert_allclose(run.weights(f"agent_{index}")[list("ABCDE")], expected, atol=1e-5)
        assert expected.std(0).max() > 1e-4


@pytest.fixture(scope="module")
def saved(task, tmp_path_factory):
    """Under BenchMARL's defaults, with which our own experiment would have put the agents in one group."""
    return trained(task.regrouped(False), tmp_path_factory.mktemp("saved"), MappoConfig, checkpoint_at_end=True)


def test_a_folder_trades_as_benchmarl_plays_and_its_backtest_is_a_run(saved, prices, tmp_path, no_reports):
    run = pm.backtest(pm.load_policy(saved.folder_name), prices[prices.columns[::-1]], folder=tmp_path / "run")
    require_as_benchmarl_plays(run, saved)
    assert run.metrics["training"]["frames"] == 50
    pm.evaluate(tmp_path / "run", out=tmp_path / "again")
    assert weights(tmp_path / "again").equals(weights(tmp_path / "run"))


def test_dates_that_were_seen_are_refused_even_if_the_task_has_been_edited_since(saved, prices, monkeypatch):
    monkeypatch.setitem(saved.task.config, "validation", ["2014-10-01", "2014-10-31"])
    for source in saved, next(saved.folder_name.glob("checkpoints/*.pt")):
        with pytest.raises(pm.InputError, match="selected on dates up to 2014-12-31"):
            pm.backtest(pm.load_policy(source), prices, test=("2014-12-01", "2015-01-20"))


def test_each_experiment_of_a_benchmark_trades_as_benchmarl_plays(task, prices, tmp_path):
    gru, lstm = (kind(**vars(kind.get_from_yaml()) | {"hidden_size": 4}) for kind in (GruConfig, LstmConfig))
    model = EnsembleModelConfig({"agent_0": SequenceModelConfig([gru, mlp(), lstm], [6, 6]), "agent_1": mlp()})
    benchmark = Benchmark([MaddpgConfig.get_from_yaml()], model, [task], {0}, brief(tmp_path), mlp())
    for experiment in benchmark.get_experiments():
        with pytest.raises(pm.InputError, match="trained nothing yet"):
            pm.load_policy(experiment)
        experiment.run()
        require_as_benchmarl_plays(pm.backtest(pm.load_policy(experiment), prices), experiment)
    with pytest.raises(pm.InputError, match="checkpoint_at_end"):
        pm.load_policy(tmp_path)


def test_the_manual_s_algorithm_has_a2c_s_loss_and_can_be_backtested(task, prices, tmp_path, monkeypatch):
    (tmp_path / "a2c_example.py").write_text(next(b for b in blocks(EXTENDING, "python") if "A2CLoss" in b))
    monkeypatch.syspath_prepend(tmp_path)
    algorithm = __import__("a2c_example").A2cConfig(**vars(IppoConfig.get_from_yaml()))
    experiment = Experiment(task.regrouped(True), algorithm, mlp(), 0, brief(tmp_path))
    experiment.run()
    batch = experiment.replay_buffers["agents"][:]
    distribution = experiment.algorithm.get_policy_for_loss("agents").get_dist(batch.clone())
    expected = -(distribution.log_prob(batch["agents", "action"]) * batch["agents", "advantage"][..., 0]).mean()
    torch.testing.assert_close(experiment.losses["agents"](batch)["loss_objective"], expected)
    require_as_benchmarl_plays(pm.backtest(pm.load_policy(experiment), prices), experiment)


def test_its_entry_point_trains_a_task_and_a_model_of_ours(prices, tmp_path, monkeypatch):
    experiment = [f"experiment.{key}={value}" for key, value in BRIEF.items()]
    models = "model=layers/asset_gnn", "model@critic_model=sequence", "task.layout=per_asset"
    models += "model/layers@critic_model.layers.l1=deepsets", "model/layers@critic_model.layers.l2=mlp"
    models += ("critic_model.intermediate_sizes=[4]",)
    words = "algorithm=ippo", "task=portfolio/sample_pm", *TASK, "task.benchmark=null", "task.cost_bps=7", *models
    quiet = "hydra/job_logging=none", "hydra/hydra_logging=none"
    monkeypatch.setattr(sys, "argv", ["run", *words, *experiment, *quiet, f"hydra.run.dir={tmp_path}"])
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    monkeypatch.setattr(HydraConfig.instance(), "cfg", None)
    runpy.run_module("benchmarl_pm.benchmarl_run", run_name="__main__")
    run = pm.backtest(pm.load_policy(tmp_path), prices[["A", "C", "E"]])
    assert run.terms["cost_bps"] == 7
    assert list(run.weights(run.headline)) == ["A", "C", "E"]


class Listening(Mlp):
    def _forward(self, tensordict):
        outputs = super()._forward(tensordict)[self.out_key]
        return tensordict.set(self.out_key, outputs + outputs.flip(-2))


@dataclass
class ListeningConfig(MlpConfig):
    @staticmethod
    def associated_class():
        return Listening


class OwnTask(PortfolioClass):
    pass


def test_what_a_backtest_would_not_reproduce_is_refused(task, prices, tmp_path):
    listening = trained(task.regrouped(True), tmp_path, model=ListeningConfig(**vars(mlp())))
    with pytest.raises(pm.InputError, match="passes messages between agents"):
        pm.backtest(pm.load_policy(listening), prices)
    with pytest.raises(pm.InputError, match=r"OwnTask.*task.env"):
        pm.load_policy(trained(OwnTask(task.name, task.config, task.loaded), tmp_path))
    with pytest.raises(pm.InputError, match="holds 2 experiments"):
        pm.load_policy(tmp_path)


def test_a_config_that_names_a_function_or_is_cut_short_is_refused(saved, tmp_path):
    folder = shutil.copytree(saved.folder_name, tmp_path / "copy")
    whole = (folder / "config.pkl").read_bytes()
    for content, message in (pickle.dumps(print), "builtins.print, which could run code"), (whole[:-400], "damaged"):
        (folder / "config.pkl").write_bytes(content)
        with pytest.raises(pm.InputError, match=message):
            pm.load_policy(folder)
