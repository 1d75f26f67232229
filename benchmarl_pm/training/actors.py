"""From a training's weights, which are laid out as BenchMARL's losses hold them, to an actor for each agent."""

import copy
from types import SimpleNamespace
from typing import Any

import torch
from benchmarl.algorithms import IddpgConfig, IppoConfig, IsacConfig, MaddpgConfig, MappoConfig, MasacConfig
from benchmarl.models import Gru, Lstm, Mlp, Model
from tensordict import TensorDict, TensorDictBase
from torch import nn
from torchrl.envs import ExplorationType, set_exploration_type

from benchmarl_pm.env.task import PortfolioClass
from benchmarl_pm.env.torchrl_env import BatchedMarketEnv
from benchmarl_pm.training.agent_models import blank_memory
from benchmarl_pm.training.asset_wise import AssetWise
from benchmarl_pm.training.config import TrainingConfig
from benchmarl_pm.training.direct import DirectConfig
from benchmarl_pm.training.experiment import Weights
from benchmarl_pm.training.plain_actors import Actor, FeedForward, Recurrent
from benchmarl_pm.training.planning import fitted_task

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
        batch = observation.shape[0]
        given = zip(["observation", *self.memory_shapes], [observation, *memory], strict=True)
        own = TensorDict({key: torch.stack([value] * self.agents, 1) for key, value in given}, [batch, self.agents])
        now = TensorDict({self.group: own, "is_init": torch.zeros(batch, 1, dtype=torch.bool)}, [batch])
        with set_exploration_type(ExplorationType.DETERMINISTIC):
            now = self.policy(now)
        action = now[self.group, "action"][:, self.index].clamp(-1, 1)
        following = [now["next", self.group, key][:, self.index] for key in self.memory_shapes]
        return (action, *following) if following else action


class ActorFactory:
    """Holds an algorithm's networks on the CPU, with no experiment around them, to make actors from any weights."""

    def __init__(self, config: TrainingConfig, task: PortfolioClass, bars: range) -> None:
        """`bars` is any period that can be played: the data need not cover the task's own."""
        self.config, task = config, fitted_task(config, task)
        self.groups, game = task.group_map(), task.loaded.game(bars)
        self.observation_shape, self.assets = game.observation_shape, game.n_assets
        env = BatchedMarketEnv(game, self.groups, 1, task.with_state, None, "cpu")
        on_cpu = copy.copy(config.experiment)
        on_cpu.sampling_device = on_cpu.train_device = on_cpu.buffer_device = "cpu"
        # All that BenchMARL's algorithms read from their experiment.
        self.context = SimpleNamespace(
            config=on_cpu,
            algorithm_config=config.algorithm,
            model_config=config.model,
            critic_model_config=copy.deepcopy(config.critic_model),
            on_policy=config.algorithm.on_policy(),
            group_map=self.groups,
            observation_spec=task.observation_spec(env),
            action_spec=task.action_spec(env),
            state_spec=task.state_spec(env),
            action_mask_spec=None,
        )
        self.context.critic_model_config.is_critic = True
        self._networks()

    def actors(self, weights: Weights) -> list[Actor]:
        actors = []
        for group, (loss, policy) in self._networks().items():
            loss.load_state_dict(copy.deepcopy(weights[group]))  # TensorDict's loading empties what it is given
            actors += [self._actor(policy, group, index) for index in range(len(self.groups[group]))]
        return [actor.eval() for actor in actors]

    def _networks(self) -> dict[str, tuple[nn.Module, nn.Module]]:
        """A new loss and policy for each group. They share the actor's parameters."""
        with torch.random.fork_rng(devices=[]):  # a training may be under way
            algorithm = self.config.algorithm.get_algorithm(self.context)
            return {g: (algorithm.get_loss_and_updater(g)[0], algorithm.get_policy_for_loss(g)) for g in self.groups}

    def _actor(self, policy: nn.Module, group: str, index: int) -> Actor:
        models = [module for module in policy.modules() if isinstance(module, Model)]
        if len(models) == 1 and (plain := self._plain_actor(models[0], index)) is not None:
            return plain
        actor = Wrapped(policy, group, len(self.groups[group]), index, blank_memory(self.config.model, group))
        actor.observation_shape = self.observation_shape
        return actor

    def _plain_actor(self, model: Model, index: int) -> Actor | None:
        """One of torch's own layers alone. None for an algorithm or a model whose inside is not known here."""
        algorithm, shape = self.config.algorithm, self.observation_shape
        if type(algorithm) not in _SQUASHED_BY:
            return None
        squashed = getattr(algorithm, _SQUASHED_BY[type(algorithm)], True)
        if type(model) is AssetWise:
            return FeedForward(model.nets[0 if model.share_params else index], shape, self.assets, squashed)
        if len(shape) > 1:
            return None
        if type(model) is Mlp:
            return FeedForward(_mlp_layers(model, index), shape, self.assets, squashed)
        if type(model) in (Gru, Lstm):
            head = FeedForward(_mlp_layers(model, index), (model.hidden_size,), self.assets, squashed)
            return Recurrent(_recurrent_cells(model, index), head, shape)
        return None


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
