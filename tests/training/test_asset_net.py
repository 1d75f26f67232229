"""The asset-wise model's recurrent encoder and attention."""

import numpy as np
import pandas as pd
import pytest
import torch

import benchmarl_pm as pm
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.training.asset_net import AssetNet
from tests.making import MARKET, SHORT, TINY, experiment, launch_bare, weights, without_reports

MODELS = "layers/asset_attention", "layers/asset_recurrent"


def test_it_is_torchs_gru_and_attention_and_treats_every_asset_alike():
    net, rows = AssetNet(7, 4, 2, heads=2, lags=3, first_lag=2), torch.rand(5, 6, 7)
    gru, attention = (
        torch.nn.GRU(1, 4, batch_first=True),
        torch.nn.MultiheadAttention(4, 2, bias=False, batch_first=True),
    )
    gru.load_state_dict({f"{name}_l0": value for name, value in net.encoder.state_dict().items()})
    projections = torch.cat([net.match.weight, torch.eye(4)])
    attention.load_state_dict({"in_proj_weight": projections, "out_proj.weight": net.context.weight})

    summary = gru(rows[..., [4, 3, 2]].reshape(30, 3, 1))[1].reshape(5, 6, 4)
    codes = net.read(torch.cat([rows[..., :2], summary, rows[..., 5:]], -1)).tanh()
    expected = net.decide((net.own(codes) + attention(codes, codes, codes)[0]).tanh())
    torch.testing.assert_close(net(rows), expected, rtol=1e-4, atol=1e-7)
    order = torch.randperm(6)
    torch.testing.assert_close(net(rows[:, order]), expected[:, order], rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize(("algorithm", "columns"), [("ippo", 1), ("mappo", 3), ("isac", 1), ("masac", 3)])
def test_a_critic_finds_the_returns_behind_the_holdings(tmp_path, algorithm, columns):
    training = experiment(tmp_path, f"algorithm={algorithm}", "model=layers/asset_recurrent", "task.n_agents=3")
    loss = next(iter(training.losses.values()))
    critic = loss.critic_network if "ppo" in algorithm else loss.qvalue_network
    assert {net.lags for net in critic.modules() if isinstance(net, AssetNet)} == {slice(columns, columns + 5)}


@pytest.mark.parametrize("model", MODELS)
def test_a_policy_is_stored_exported_and_moved_to_other_assets(tmp_path, model):
    launch_bare(*TINY, f"model={model}", "algorithm=direct", folder=tmp_path / "run")
    with without_reports():
        pm.evaluate(tmp_path / "run", out=tmp_path / "same")
        pm.evaluate(tmp_path / "run", "task.tickers=[X,Y,Z]", out=tmp_path / "moved")
    assert weights(tmp_path / "same").equals(weights(tmp_path / "run"))
    assert list(weights(tmp_path / "moved")) == ["X", "Y", "Z"]
    agent = pm.load_policy(tmp_path / "run").agents[0]
    seen = torch.randn_like(*agent.example_inputs())
    torch.testing.assert_close(torch.export.export(agent, agent.example_inputs()).module()(seen), agent(seen))


@pytest.mark.parametrize(
    ("setting", "message"),
    [("model.heads=3", "must divide"), ("model.lags=6", "task.lookback"), ("task.lookback=0", "above 0")],
)
def test_sizes_that_do_not_fit_are_refused(tmp_path, setting, message):
    with pytest.raises(InputError, match=message):
        experiment(tmp_path, "model=layers/asset_recurrent", setting)


@pytest.mark.parametrize(
    "case",
    [
        "preset=recommended protocol.seeds=1",
        "preset=macro protocol.seeds=1",
        "preset=recommended protocol.seeds=1 model=layers/asset_attention task.cash=true",
        "model=layers/asset_recurrent algorithm=direct diversity=returns algorithm.anchor=1 experiment.lr=0.02",
    ],
)
def test_assets_that_list_later_change_nothing_before_they_do(tmp_path, case):
    days = pd.bdate_range("2011-01-03", "2015-04-30", name="date")
    moves = np.random.default_rng(0).normal(0, 0.01, (len(days), 9))
    prices = pd.DataFrame(100 * np.exp(moves.cumsum(0)), days, list("ABCDEWXYZ"))
    prices.loc[:"2015-04-15", "W":] = np.nan
    held = []
    for given in prices, prices.loc[:, :"E"]:
        folder = tmp_path / str(given.shape[1])
        settings = "task=custom", *MARKET[2:], *SHORT, "algorithm.burn_in=2", "experiment.max_n_frames=500"
        launch_bare(*settings, *case.split(), prices=given, folder=folder)
        held.append(weights(folder, "combined").loc[:"2015-04-14", list("ABCDE")])
    assert held[0].diff().abs().max(axis=None) > 0.01
    pd.testing.assert_frame_equal(*held, atol=1e-4, rtol=0)


def test_a_feature_that_has_no_value_in_training_is_named(tmp_path):
    features = "task.features=[momentum_20,momentum_1200]", "task.prior=[trend_1100]"
    notes = launch_bare(*TINY, *features, folder=tmp_path)["notes"]
    assert any("Nothing was learnt about momentum_1200, trend_1100:" in note for note in notes)
