"""Any other BenchMARL model, such as a user's own. It takes TensorDicts, so each group's is called by itself."""

import zlib
from collections import Counter, defaultdict
from operator import itemgetter

import torch
from benchmarl.models import Model
from tensordict import TensorDict, TensorDictBase
from torch import Tensor, nn

from benchmarl_pm.env.observation import tilts
from benchmarl_pm.env.own_gradient import for_each_learner
from benchmarl_pm.training.agent_models import blank_memory
from benchmarl_pm.training.general.cohort import Group
from benchmarl_pm.training.general.networks.network import Memory, Network, Role, Seen
from benchmarl_pm.training.general.stack import Stack


class AnyModel(Network):
    frames_at_once = 256
    may_have_buffers = True

    def __init__(self, role: Role) -> None:
        super().__init__(role)
        self.groups = role.cohort.groups
        self.calls: Counter[int] = Counter()  # by iteration
        self.modules = [role.module(group) for group in self.groups]
        self.parameters = [role.parameters(group).apply(lambda each: each, filter_empty=False) for group in self.groups]
        by_key = [dict(own.items(include_nested=True, leaves_only=True)) for own in self.parameters]
        trained = Role(role.cohort, role.name.removeprefix("target_")).parameters(self.groups[0])
        ties = defaultdict(list)  # the keys of each parameter. Buffers stay where they are
        for key in by_key[0]:
            if isinstance(trained[key], nn.Parameter):
                ties[id(trained[key])].append(key)
        keys = {str(tied[0]): tied for tied in ties.values()}
        layers = [{name: [own[first]] for name, (first, *_) in keys.items()} for own in by_key]
        self.stack = Stack(layers, {name: each.shape for name, (each,) in layers[0].items()}, agents=1, twins=1)
        for index, own in enumerate(self.parameters):
            for name, tied in keys.items():
                if not role.name.startswith("target_"):
                    own.update(dict.fromkeys(tied, self.stack.leaf(name, itemgetter(index))))

    def __call__(self, seen: Seen, actions: Tensor | None = None) -> Tensor:
        if actions is None or not self.role.keeps_apart(actions):
            return self._values(seen, actions)
        by_learner = for_each_learner(actions).unflatten(0, actions.shape[:2]).unbind(1)
        return torch.stack([self._values(seen, own)[:, agent] for agent, own in enumerate(by_learner)], 1)

    def _values(self, seen: Seen, actions: Tensor | None) -> Tensor:
        cohort, outputs, memories = self.role.cohort, [], []
        holdings, starts, memory = seen.holdings, seen.starts, seen.memory
        iteration = cohort.experiment.n_iters_performed
        self.calls[iteration] += 1
        for index, group in enumerate(self.groups):
            self._seed_own_draws(group, self.calls[iteration])
            seed, place = divmod(index, len(cohort.names))
            agents = slice(place * cohort.group_size, (place + 1) * cohort.group_size)
            inputs = self._observed(group, seen.market[seed], holdings[seed].transpose(0, 1), agents)
            if actions is not None:
                inputs[group.name, "action"] = actions[seed, agents].transpose(0, 1)
            if memory is not None:
                self._recall(inputs, group, {key: values[index] for key, values in memory.items()})
            elif self.role.model_config.is_rnn:
                inputs["is_init"] = (
                    holdings.new_zeros(len(inputs), 1, dtype=torch.bool) if starts is None else starts[seed].T
                )
                inputs = inputs.reshape(-1, cohort.sequence)
            outputs.append(self._outputs(index, inputs))
            memories.append(inputs.get(("next", group.name), {}))
        if memory is not None:
            memory |= {key: torch.stack([own[key] for own in memories]) for key in memories[0].keys()}  # noqa: SIM118
        return torch.cat(outputs).unflatten(0, (cohort.seeds, -1))

    def _seed_own_draws(self, group: Group, call: int) -> None:
        """So that dropout, say, is the same beside any other seeds."""
        key = group.experiment.iteration_seed(), group.name, self.role.name, call
        generator = torch.default_generator if self.role.cohort.device.type == "cpu" else torch
        generator.manual_seed(zlib.crc32(repr(key).encode()))

    def _observed(self, group: Group, market: Tensor, holdings: Tensor, agents: slice) -> TensorDict:
        """A group's observations, or the state. `holdings` are the team's, by (frame, agent)."""
        role, frames, per_asset = self.role, len(market), market.ndim == 3
        own = TensorDict(batch_size=[frames, role.cohort.group_size])
        game = role.cohort.game
        if per_asset:  # by (frame, agent, value, asset)
            holdings, observed = holdings.unflatten(-1, (-1, game.n_assets)).tensor_split([1], 2)
            holdings = tilts(holdings, market[:, None, None, game.observer.eligible_column])
        else:
            observed = holdings[..., :0]
        if role.is_central:
            state = torch.cat([holdings.flatten(1, 2), market, observed.flatten(1, 2)], 1)
            return TensorDict({group.name: own, "state": state.mT if per_asset else state}, [frames])
        markets = market[:, None].expand(*own.shape, *market.shape[1:])
        if role.visible is not None:
            markets = markets * (role.visible[agents, :, None] if per_asset else role.visible[agents])
        holdings, observed = (part[:, role.cohort.agents][:, agents] for part in (holdings, observed))
        observation = torch.cat([holdings, markets, observed], 2)
        own["observation"] = observation.mT if per_asset else observation
        return TensorDict({group.name: own}, [frames])

    def _recall(self, inputs: TensorDictBase, group: Group, memory: Memory) -> None:
        own, device = inputs[group.name], self.role.cohort.device
        for key, blank in blank_memory(self.role.model_config, group.name).items():
            own[key] = memory[key] if memory else blank.to(device).expand(*own.shape, *blank.shape)
            inputs["is_init"] = torch.full((len(inputs), 1), not memory, device=device)

    def _outputs(self, index: int, inputs: TensorDictBase) -> Tensor:
        """An actor's by (agent, frame, output), and a critic's by (agent, twin, frame)."""
        role, module, parameters = self.role, self.modules[index], self.parameters[index]
        if role.is_actor:
            model = next(part for part in module.modules() if isinstance(part, Model))
            with parameters.to_module(module):
                return model(inputs)[model.out_key].flatten(0, inputs.ndim - 1).transpose(0, 1)
        key, values = (self.groups[index].name, "state_value" if role.name == "critic" else "state_action_value"), []
        for twin in parameters.unbind(0) if role.name.endswith("qvalue") else [parameters]:
            with twin.to_module(module):
                values.append(module(inputs.copy())[key].reshape(-1, role.cohort.group_size).T)
        return torch.stack(values, 1)
