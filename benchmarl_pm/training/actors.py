"""From a training's weights, which are laid out as BenchMARL's losses hold them, to an actor for each agent."""

import copy
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import torch
from benchmarl.algorithms import IddpgConfig, IppoConfig, IsacConfig, MaddpgConfig, MappoConfig, MasacConfig
from benchmarl.models import Gru, Lstm, Mlp, Model, SequenceModel
from tensordict import TensorDict, TensorDictBase
from torch import nn
from torchrl.envs import ExplorationType, set_exploration_type

from benchmarl_pm.core.errors import InputError
from benchmarl_pm.env.task import ONE_GROUP, PortfolioClass
from benchmarl_pm.env.torchrl_env import BatchedMarketEnv
from benchmarl_pm.training.agent_models import blank_memory
from benchmarl_pm.training.asset_models import AssetCnn, AssetDeepsets, AssetGnn
from benchmarl_pm.training.asset_wise import AssetWise
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.direct import DirectConfig
from benchmarl_pm.training.experiment import Weights
from benchmarl_pm.training.plain_actors import Actor, Chain, FeedForward, Recurrent

# Their deterministic action is the network's first outputs, through tanh unless the setting named here is off.
_SQUASHED_BY = {
    **dict.fromkeys([IppoConfig, MappoConfig, IsacConfig, MasacConfig], "use_tanh_normal"),
    **dict.fromkeys([IddpgConfig, MaddpgConfig], "use_tanh_mapping"),
    DirectConfig: "",
}


class Wrapped(Actor):
    """One agent of any other BenchMARL policy. It stands in for every agent of its group, and keeps its own action."""

    def __init__(self, policy: nn.Module, group: str, agents: int, index: int, memory: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.policy, self.group, self.agents, self.index = policy, group, agents, index
        self.memory_shapes = {key: tuple(blank.shape) for key, blank in memory.items()}

    def initial_memory(self, batch: int = 1) -> tuple[torch.Tensor, ...]:
        return tuple(torch.zeros(batch, *shape) for shape in self.memory_shapes.values())

    def forward(self, observation: torch.Tensor, *memory: torch.Tensor) -> Any:
        action, *following = self._in_group(torch.stack([observation] * self.agents, 1), memory)
        return (action.clamp(-1, 1), *following) if following else action.clamp(-1, 1)

    @torch.no_grad()
    def heeds_others(self) -> bool:
        """Whether its action changes with the observations of the rest of its group."""
        draws = torch.Generator().manual_seed(0)
        first, second = 0.1 * torch.randn(2, 8, self.agents, *self.observation_shape, generator=draws)
        second[:, self.index] = first[:, self.index]
        before, after = (self._in_group(observations, self.initial_memory(8))[0] for observations in (first, second))
        return not torch.allclose(before, after, atol=1e-6, equal_nan=True)

    def _in_group(self, observations: torch.Tensor, memory: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Its action and its next memory, given the whole group's observations."""
        batch = observations.shape[0]
        own = TensorDict({"observation": observations}, [batch, self.agents])
        for key, value in zip(self.memory_shapes, memory, strict=True):
            own[key] = torch.stack([value] * self.agents, 1)
        now = TensorDict({self.group: own, "is_init": torch.zeros(batch, 1, dtype=torch.bool)}, [batch])
        with set_exploration_type(ExplorationType.DETERMINISTIC):
            now = self.policy(now)
        keys = (self.group, "action"), *(("next", self.group, key) for key in self.memory_shapes)
        return [now[key][:, self.index] for key in keys]


class ActorFactory:
    """Holds an algorithm's networks on the CPU, with no experiment around them, to make actors from any weights."""

    def __init__(self, config: TrainingConfig, task: PortfolioClass, bars: range) -> None:
        """`bars` is any period that can be played: the data need not cover the task's own."""
        self.config, self.task, self.game = config, task, task.loaded.game(bars)
        self.observation_shape, self.assets = self.game.observation_shape, self.game.n_assets
        self._contexts: dict[bool, SimpleNamespace] = {}
        self._actors(task.config["one_group"], None)  # what cannot be built is refused before any training

    def actors(self, weights: Weights) -> list[Actor]:
        """The weights say how the agents were grouped, which BenchMARL's own experiment does not do as ours does."""
        return self._actors(ONE_GROUP in weights, weights)

    def _actors(self, one_group: bool, weights: Weights | None) -> list[Actor]:
        if one_group not in self._contexts:
            self._contexts[one_group] = self._context(one_group)
        context, actors = self._contexts[one_group], []
        with torch.random.fork_rng(devices=[]):  # a training may be under way
            algorithm = self.config.algorithm.get_algorithm(context)
            for group, agents in context.group_map.items():
                loss, policy = algorithm.get_loss_and_updater(group)[0], algorithm.get_policy_for_loss(group)
                if weights is not None:  # the policy shares the loss's parameters
                    loss.load_state_dict(copy.deepcopy(weights[group]))  # TensorDict's loading empties what it is given
                actors += [self._actor(policy, group, len(agents), index).eval() for index in range(len(agents))]
        return actors

    def _context(self, one_group: bool) -> SimpleNamespace:
        """All that BenchMARL's algorithms read from their experiment."""
        config, task = self.config, self.task.regrouped(one_group)
        task.with_state = config.algorithm.has_centralized_critic()
        env = BatchedMarketEnv(self.game, task.group_map(), 1, task.with_state, None, "cpu")
        on_cpu, critic = copy.copy(config.experiment), copy.deepcopy(config.critic_model)
        on_cpu.sampling_device = on_cpu.train_device = on_cpu.buffer_device = "cpu"
        critic.is_critic = True
        return SimpleNamespace(
            config=on_cpu,
            algorithm_config=config.algorithm,
            model_config=config.model,
            critic_model_config=critic,
            on_policy=config.algorithm.on_policy(),
            group_map=task.group_map(),
            observation_spec=task.observation_spec(env),
            action_spec=task.action_spec(env),
            state_spec=task.state_spec(env),
            action_mask_spec=None,
        )

    def _actor(self, policy: nn.Module, group: str, agents: int, index: int) -> Actor:
        models = [module for module in policy.modules() if isinstance(module, Model)]
        is_one_model = bool(models) and set(models) <= set(models[0].modules())  # a sequence holds its layers
        if is_one_model and (plain := self._plain_actor(models[0], index)) is not None:
            return plain
        actor = Wrapped(policy, group, agents, index, blank_memory(self.config.model, group)).eval()
        actor.observation_shape = self.observation_shape
        if agents > 1 and actor.heeds_others():
            raise InputError(
                "this model passes messages between agents, but in a backtest each acts on its own observation: "
                "use one that does not, such as layers/asset_gnn, whose graph is of the assets"
            )
        return actor

    def _plain_actor(self, model: Model, index: int) -> Actor | None:
        """One of torch's own layers alone. None for an algorithm or a model whose inside is not known here."""
        algorithm, shape = self.config.algorithm, self.observation_shape
        if type(algorithm) not in _SQUASHED_BY:
            return None
        squashed = getattr(algorithm, _SQUASHED_BY[type(algorithm)], True)
        if type(model) in (AssetWise, AssetDeepsets, AssetGnn, AssetCnn):
            return FeedForward(model.nets[0 if model.share_params else index], shape, self.assets, squashed)
        layers = list(model.models) if type(model) is SequenceModel else [model]
        if len(shape) > 1 or any(type(layer) not in (Mlp, Gru, Lstm) for layer in layers):
            return None
        stages: list[Any] = []
        for layer in layers:
            stage: nn.Module = _mlp_layers(layer, index)
            inputs = (layer.input_features,)
            if layer is layers[-1]:
                stage = FeedForward(
                    stage, inputs if type(layer) is Mlp else (layer.hidden_size,), self.assets, squashed
                )
            stages.append(stage if type(layer) is Mlp else Recurrent(_recurrent_cells(layer, index), stage, inputs))
        return stages[0] if len(stages) == 1 else Chain(stages, shape)


def _own_parameters(network: Any, index: int) -> TensorDictBase:
    """A copy of one agent's. A multi-agent network stacks them on a first axis, unless its agents share them."""
    stacked = network.params.data
    own = stacked if network.share_params else stacked[index]
    return own.apply(lambda values: nn.Parameter(values.clone()))


def _mlp_layers(model: Model, index: int) -> nn.Sequential:
    layers = nn.Sequential(*copy.deepcopy(model.mlp.get_stateful_net(copy=True)))
    _own_parameters(model.mlp, index).to_module(layers)
    return layers


def _recurrent_cells(model: Model, index: int) -> nn.ModuleList:
    cell: type[nn.GRUCell | nn.LSTMCell]
    if type(model) is Gru:
        parameters, cell = _own_parameters(model.gru, index)["grus"], nn.GRUCell
    else:
        parameters, cell = _own_parameters(model.lstm, index)["lstms"], nn.LSTMCell
    input_sizes = [model.input_features] + [model.hidden_size] * (model.n_layers - 1)
    # On the meta device no initial weights are drawn, which would disturb a training that is under way.
    cells = nn.ModuleList(cell(size, model.hidden_size, model.bias, device="meta") for size in input_sizes)
    cells.load_state_dict(dict(parameters.flatten_keys(".")), assign=True)
    return cells
