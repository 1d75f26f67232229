"""BenchMARL's Deepsets, GNN, CNN and sequence models, and the refusals of models that cannot work."""

import copy

import numpy as np
import pytest
import torch

from benchmarl_pm.core.configuration import compose
from benchmarl_pm.core.defaults import completed
from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.loaded_task import LoadedTask
from benchmarl_pm.env.observation import ABSENT
from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.pipeline.unused_settings import unused_notes
from benchmarl_pm.training.asset_models import AssetGnnConfig, ConvolutionNet, DeepsetsNet, GraphNet
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.model_settings import model_config, model_settings
from benchmarl_pm.training.planning import plan_training
from tests.making import TINY

NETS = {"deepsets": DeepsetsNet, "gnn": GraphNet, "cnn": ConvolutionNet}


@pytest.fixture(scope="module")
def shipped():
    """Each model's settings, with 5 returns in a row."""
    files = {name: f"layers/{name}" for name in (*NETS, "mlp")} | {"sequence": "sequence"}
    return {name: compose([*TINY, f"model={file}"]) for name, file in files.items()}


def net_of(shipped, name, **changes):
    torch.manual_seed(0)
    return NETS[name](model_config(shipped[name]["model"] | changes, "model"), 8, 2, 1).double()


@pytest.mark.parametrize(
    ("name", "changes"),
    [*(("deepsets", {"aggr": aggr}) for aggr in ("mean", "sum", "max", "min")), ("gnn", {}), ("cnn", {})],
)
def test_assets_are_treated_alike_and_one_that_cannot_be_bought_sways_no_other(shipped, name, changes):
    net = net_of(shipped, name, **changes)
    rows, order = torch.rand(4, 7, 8).double(), torch.randperm(7)
    outputs = net(rows)
    torch.testing.assert_close(net(rows[:, order]), outputs[:, order])
    assert torch.allclose(net(rows[:, :3]), outputs[:, :3]) == (name == "cnn")  # which reads each asset alone
    rows[:, 3:, 0] = ABSENT
    torch.testing.assert_close(net(rows)[:, :3], net(rows[:, :3]))
    rows[..., 0] = ABSENT
    assert net(rows).isfinite().all()


@pytest.mark.parametrize(("aggr", "pool"), [("mean", torch.mean), ("sum", torch.sum), ("min", torch.amin)])
def test_deepsets_pools_as_it_is_told(shipped, aggr, pool):
    net, rows = net_of(shipped, "deepsets", aggr=aggr), torch.rand(7, 8).double()
    torch.testing.assert_close(net(rows)[2], net.global_nn(torch.cat([pool(net.local_nn(rows), 0), rows[2]])))


@pytest.mark.parametrize(("aggr", "pool"), [("mean", torch.mean), ("sum", torch.sum)])
def test_an_asset_hears_those_whose_returns_are_correlated_with_its_own(aggr, pool):
    torch.manual_seed(0)
    net, rows = GraphNet(AssetGnnConfig(4, 5, 0.3, aggr), 8, 2, 1).double(), torch.rand(12, 8).double()
    neighbours = [other for other in range(1, 12) if np.corrcoef(rows[0, 1:6], rows[other, 1:6])[0, 1] >= 0.3]
    assert 1 < len(neighbours) < 11
    codes = net.read(rows).tanh()
    expected = net.decide((net.own(codes[0]) + net.neighbours(pool(codes[neighbours], 0))).tanh())
    torch.testing.assert_close(net(rows)[0], expected)


def test_the_convolution_runs_along_the_returns_from_the_oldest(shipped):
    net, row = net_of(shipped, "cnn", cnn_num_cells=[1], cnn_kernel_sizes=2, cnn_strides=2), torch.rand(8).double()
    (older, newer), bias = net.cnn[0].weight.flatten(), net.cnn[0].bias
    patterns = (older * row[[5, 3]] + newer * row[[4, 2]] + bias).tanh()
    torch.testing.assert_close(net(row[None])[0], net.mlp(torch.cat([row[:1], patterns, row[6:]])))


def test_a_model_s_settings_can_be_had_back_from_its_config(shipped):
    for settings in shipped.values():
        config = model_config(settings["model"], "model")
        assert model_config(model_settings(config), "model") == config


def test_a_stored_sequence_keeps_its_own_layers_and_its_defaults_are_known():
    settings = compose(["algorithm=direct", "model=sequence", "model/layers@model.layers.l1=lstm"])
    assert completed(settings) == settings
    assert not unused_notes(settings)  # of the critic, which direct does not have


@pytest.fixture(scope="module")
def inputs(shipped):
    return LoadedTask.from_settings(shipped["mlp"]).inputs


@pytest.mark.parametrize(
    ("name", "group", "changes", "message"),
    [
        ("mlp", "model", {"norm_class": "BatchNorm1d"}, "other dates in its batch"),
        ("mlp", "critic_model", {"norm_class": "torch.nn.LazyBatchNorm1d"}, "critic_model.norm_class.*other dates"),
        ("mlp", "model", {"norm_class": "LayerNorm"}, "normalized_shape.*model.norm_kwargs"),
        ("mlp", "algorithm", {"anchor": 2}, "leave out either preset= or algorithm="),
        ("deepsets", "task", {"layout": "flat"}, "needs task.layout=per_asset"),
        ("deepsets", "model", {"aggr": "mul"}, "choose mean"),
        ("gnn", "model", {"lags": [2, 3]}, "one number above 0"),
        ("gnn", "model", {"lags": 6}, "more than the returns"),
        ("cnn", "model", {"cnn_kernel_sizes": 4}, "span more than its 5 returns"),
        ("cnn", "model", {"cnn_strides": [1]}, "one for each of 2 layers"),
        ("sequence", "task", {"layout": "per_asset"}, "reads one flat observation"),
        ("sequence", "model", {"intermediate_sizes": []}, "between every two"),
        (
            "sequence",
            "model",
            {"layers": dict.fromkeys(["l1", "l2"], {"name": "asset_wise", "hidden_size": 4})},  # noqa: RUF024
            "cannot hold a model over assets",
        ),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(shipped, inputs, name, group, changes, message):
    settings = copy.deepcopy(shipped[name])
    settings[group] |= changes
    task = PortfolioClass.from_settings(settings, LoadedTask.from_settings(settings, inputs))
    with pytest.raises(InputError, match=message) as refusal:
        plan_training(TrainingConfig.from_settings(settings), task, [])
    assert "\n" not in str(refusal.value)


def test_a_row_has_the_columns_that_the_manual_lists(shipped, inputs):
    settings = copy.deepcopy(shipped["deepsets"])
    settings["task"] |= {"features": ["long"], "cash": True}
    loaded = LoadedTask.from_settings(settings, inputs)
    holdings, market = np.array([[[0.5, 0, 0, 0, 0, 0.5]] * 2]), inputs.market
    rows = loaded.observer.observe(np.array([100]), holdings)[0, 0]
    relative = np.log1p(market.returns[100:95:-1, 0]) - np.log1p(market.benchmark_returns[100:95:-1])
    np.testing.assert_allclose(rows[0, :9], [6 * 0.5 - 1, *50 * relative, 1, 1, 0], rtol=1e-5)
    assert rows.shape == (6, 11) and list(rows[-1, 7:9]) == [1, 1] and (rows[:, 9:] == rows[0, 9:]).all()
