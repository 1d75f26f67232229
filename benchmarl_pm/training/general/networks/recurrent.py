"""BenchMARL's GRU and LSTM, stacked."""

from typing import Any

import torch
from benchmarl.models import LstmConfig
from torch import Tensor
from torch.autograd import Function

from benchmarl_pm.training.compiled import cells
from benchmarl_pm.training.general.networks.arithmetic import tanh
from benchmarl_pm.training.general.networks.mlp import InputLayer, Linear, activation, layer_names
from benchmarl_pm.training.general.networks.network import Memory, Network, Role, repeated, stack_of

CellState = tuple[Tensor, ...]  # the hidden state and, in an LSTM, the cell state


def gru_step(from_input: Tensor, from_hidden: Tensor, state: CellState) -> CellState:
    """Of `torch.nn.GRUCell`, given its two linear maps."""
    input_reset, input_update, input_new = from_input.chunk(3, -1)
    hidden_reset, hidden_update, hidden_new = from_hidden.chunk(3, -1)
    reset, update = (input_reset + hidden_reset).sigmoid(), (input_update + hidden_update).sigmoid()
    return (tanh(input_new + reset * hidden_new).lerp(state[0], update),)


def lstm_step(from_input: Tensor, from_hidden: Tensor, state: CellState) -> CellState:
    """Of `torch.nn.LSTMCell`, given its two linear maps."""
    enter, forget, new, show = (from_input + from_hidden).chunk(4, -1)
    cell = forget.sigmoid() * state[1] + enter.sigmoid() * tanh(new)
    return show.sigmoid() * tanh(cell), cell


class StackedRecurrent(Network):
    def __init__(self, role: Role) -> None:
        super().__init__(role)
        config = role.model_config
        self.is_lstm, self.stack = isinstance(config, LstmConfig), stack_of(role)
        cell_names = [f"lstm.lstms.{k}" if self.is_lstm else f"gru.grus.{k}" for k in range(config.n_layers)]
        first, *others = [(f"{cell}.weight_ih", f"{cell}.bias_ih") for cell in cell_names]
        self.first, self.from_below = InputLayer(role, self.stack, *first), [Linear(self.stack, *n) for n in others]
        self.from_hidden = [Linear(self.stack, f"{cell}.weight_hh", f"{cell}.bias_hh") for cell in cell_names]
        self.head = [Linear(self.stack, *names) for names in layer_names(self.stack)]
        self.activation = activation(config.mlp_activation_class, config.mlp_activation_kwargs)

    def read(self, market: Tensor) -> Tensor:
        return self.first.read(market)

    def decide(
        self,
        seen: Tensor,
        holdings: Tensor,
        actions: Tensor | None = None,
        starts: Tensor | None = None,
        memory: Memory | None = None,
    ) -> Tensor:
        role, values = self.role, self.first.complete(seen, holdings, actions)
        for layer, from_hidden in enumerate(self.from_hidden):
            from_input = self.from_below[layer - 1](values) if layer else values
            if memory is None:
                values = self._scan(from_input, from_hidden, self._forgets(starts, from_input))
            else:
                values = self._remembering(from_input, from_hidden, memory, layer)
        if role.is_central and role.per_group > 1:  # each agent's head reads the cells of all in its group
            by_group = values.unflatten(0, (-1, role.per_group, role.twins)).movedim(1, 3).flatten(3)
            values = repeated(by_group, role.per_group).flatten(0, 1)
        for layer, linear in enumerate(self.head):
            values = linear(self.activation(values) if layer else values)
        return role.by_agent(values)

    def _step(self, from_input: Tensor, from_hidden: Linear, state: CellState) -> CellState:
        return (lstm_step if self.is_lstm else gru_step)(from_input, from_hidden(state[0]), state)

    def _blank(self, from_input: Tensor) -> CellState:
        return (from_input.new_zeros(*from_input.shape[:2], self.role.model_config.hidden_size),) * (1 + self.is_lstm)

    def _remembering(self, from_input: Tensor, from_hidden: Linear, memory: Memory, layer: int) -> Tensor:
        keys = [f"hidden_{layer}", f"cell_{layer}"][: 1 + self.is_lstm]
        state = tuple(memory[key] for key in keys) if keys[0] in memory else self._blank(from_input)
        memory.update(zip(keys, self._step(from_input, from_hidden, state), strict=True))
        return memory[keys[0]]

    def _forgets(self, starts: Tensor | None, from_input: Tensor) -> Tensor:
        """By (copy, frame): whether the memory is blank before it."""
        role, (copies, frames, _) = self.role, from_input.shape
        begins = (torch.arange(frames, device=from_input.device) % role.cohort.sequence == 0).expand(copies, -1)
        if starts is None:
            return begins.contiguous()
        return begins | repeated(starts[:, 0].repeat(1, role.agents_per_copy), role.per_seed * role.twins)

    def _scan(self, from_input: Tensor, from_hidden: Linear, forgets: Tensor) -> Tensor:
        """The hidden state after each frame."""
        if from_input.is_cpu:
            return _CompiledScan.apply(from_input, from_hidden.weight, from_hidden.bias, forgets)
        return self.scan_in_torch(from_input, from_hidden, forgets)

    def scan_in_torch(self, from_input: Tensor, from_hidden: Linear, forgets: Tensor) -> Tensor:
        inputs, keeps = (each.unflatten(1, (-1, self.role.cohort.sequence)) for each in (from_input, ~forgets))
        state, hidden = self._blank(inputs[:, :, 0]), []
        for step_input, keep in zip(inputs.unbind(2), keeps[..., None].unbind(2), strict=True):
            state = self._step(step_input, from_hidden, tuple(part * keep for part in state))
            hidden.append(state[0])
        return torch.stack(hidden, 2).flatten(1, 2)


class _CompiledScan(Function):
    """A minibatch is often one sequence, whose steps are too small for torch to take one by one."""

    @staticmethod
    def forward(context: Any, from_input: Tensor, weight: Tensor, bias: Tensor, forgets: Tensor) -> Tensor:
        arrays = [each.detach().contiguous().numpy() for each in (from_input, weight, bias[:, 0], forgets)]
        context.weight, context.forgets = weight.detach(), arrays[-1]
        hidden, context.trace = cells.forward(*arrays)
        return torch.from_numpy(hidden)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        arrays = slopes[0].contiguous().numpy(), context.weight.mT.contiguous().numpy(), context.forgets
        by_input, by_hidden = map(torch.from_numpy, cells.backward(*arrays, context.trace))
        before = torch.from_numpy(context.trace.hidden_before)
        return by_input, (by_hidden.mT @ before).mT, by_hidden.sum(1, keepdim=True), None
