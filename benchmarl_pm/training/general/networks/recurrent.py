"""BenchMARL's GRU and LSTM, stacked."""

from typing import Any

import numpy as np
import torch
from benchmarl.models import LstmConfig
from torch import Tensor, nn
from torch.autograd import Function

from benchmarl_pm.training.compiled import cells
from benchmarl_pm.training.compiled.dense import INPUTS
from benchmarl_pm.training.direct import Direct
from benchmarl_pm.training.general.kernels import Kernel, array
from benchmarl_pm.training.general.networks.mlp import Linear, chain_of, mlp_layers
from benchmarl_pm.training.general.networks.network import Memory, Network, Role, Seen, repeated, stack_of

CellState = tuple[Tensor, ...]  # the hidden state and, in an LSTM, the cell state


def gru_step(from_input: Tensor, from_hidden: Tensor, state: CellState) -> CellState:
    """Of `torch.nn.GRUCell`, given its two linear maps."""
    input_reset, input_update, input_new = from_input.chunk(3, -1)
    hidden_reset, hidden_update, hidden_new = from_hidden.chunk(3, -1)
    reset, update = (input_reset + hidden_reset).sigmoid(), (input_update + hidden_update).sigmoid()
    return (torch.tanh(input_new + reset * hidden_new).lerp(state[0], update),)


def lstm_step(from_input: Tensor, from_hidden: Tensor, state: CellState) -> CellState:
    """Of `torch.nn.LSTMCell`, given its two linear maps."""
    enter, forget, new, show = (from_input + from_hidden).chunk(4, -1)
    cell = forget.sigmoid() * state[1] + enter.sigmoid() * new.tanh()
    return show.sigmoid() * cell.tanh(), cell


class StackedRecurrent(Network):
    def __init__(self, role: Role) -> None:
        super().__init__(role)
        config = role.model_config
        self.is_lstm, self.stack = isinstance(config, LstmConfig), stack_of(role)
        cell_names = [f"lstm.lstms.{k}" if self.is_lstm else f"gru.grus.{k}" for k in range(config.n_layers)]
        self.from_below = [
            chain_of(role, self.stack, [(f"{cell}.weight_ih", f"{cell}.bias_ih")], nn.Tanh()) for cell in cell_names
        ]
        # Only the direct learner differentiates single steps, and it takes no sequences.
        scans = role.is_compiled and not isinstance(role.cohort.experiment.algorithm, Direct)
        names = [(f"{cell}.weight_hh", f"{cell}.bias_hh") for cell in cell_names]
        self.scans = [Kernel(self.stack, [each]) for each in names if scans]
        self.from_hidden = [Linear(self.stack, *each, is_trained=not scans) for each in names]
        activation = config.mlp_activation_class(**config.mlp_activation_kwargs or {})
        self.head = chain_of(role, self.stack, mlp_layers(self.stack), activation)

    def __call__(self, seen: Seen, actions: Tensor | None = None) -> Tensor:
        role, memory = self.role, seen.memory
        values, acted = role.own_values(seen.holdings, actions)
        for layer, (from_below, from_hidden) in enumerate(zip(self.from_below, self.from_hidden, strict=True)):
            if layer and role.model_config.dropout:
                values = nn.functional.dropout(values, role.model_config.dropout, training=torch.is_grad_enabled())
            from_input = from_below(values) if layer else from_below(values, seen, acted)
            if memory is not None:
                values = self._remembering(from_input, from_hidden, memory, layer)
            elif self.scans:
                scan = self.scans[layer]
                values = _ThroughScan.apply(scan.token, from_input, scan, self._forgets(seen))
            else:
                values = self._scan(from_input, from_hidden, self._forgets(seen))
        if role.is_central and role.per_group > 1:  # each agent's head reads the cells of all in its group
            by_group = values.unflatten(0, (-1, role.per_group, role.twins)).movedim(1, 3).flatten(3)
            values = repeated(by_group, len(by_group) * role.per_group).flatten(0, 1)
        return role.by_agent(self.head(values))

    def _step(self, from_input: Tensor, from_hidden: Linear, state: CellState) -> CellState:
        return (lstm_step if self.is_lstm else gru_step)(from_input, from_hidden(state[0]), state)

    def _blank(self, from_input: Tensor) -> CellState:
        return (from_input.new_zeros(*from_input.shape[:2], self.role.model_config.hidden_size),) * (1 + self.is_lstm)

    def _remembering(self, from_input: Tensor, from_hidden: Linear, memory: Memory, layer: int) -> Tensor:
        keys = [f"hidden_{layer}", f"cell_{layer}"][: 1 + self.is_lstm]
        state = tuple(memory[key] for key in keys) if keys[0] in memory else self._blank(from_input)
        memory.update(zip(keys, self._step(from_input, from_hidden, state), strict=True))
        return memory[keys[0]]

    def _forgets(self, seen: Seen) -> Tensor:
        """By (copy, frame): whether the memory is blank before it."""
        role, starts, (seeds, frames, _) = self.role, seen.starts, seen.market.shape
        forgets = seen.market.new_zeros(seeds, 1, frames, dtype=torch.bool) if starts is None else starts.clone()
        forgets[..., :: role.cohort.sequence] = True
        copies = role.per_seed * role.twins
        return forgets.expand(seeds, copies * role.agents_per_copy, frames).reshape(seeds * copies, -1)

    def _scan(self, from_input: Tensor, from_hidden: Linear, forgets: Tensor) -> Tensor:
        """The hidden state after each frame."""
        inputs, keeps = (each.unflatten(1, (-1, self.role.cohort.sequence)) for each in (from_input, ~forgets))
        state, hidden = self._blank(inputs[:, :, 0]), []
        for step_input, keep in zip(inputs.unbind(2), keeps[..., None].unbind(2), strict=True):
            state = self._step(step_input, from_hidden, tuple(part * keep for part in state))
            hidden.append(state[0])
        return torch.stack(hidden, 2).flatten(1, 2)


class _ThroughScan(Function):
    """The same, compiled. A minibatch is often one sequence, whose steps are too small for torch to take one by one."""

    @staticmethod
    def forward(context: Any, token: Tensor, from_input: Tensor, scan: Kernel, forgets: Tensor) -> Tensor:
        inputs, width = array(from_input), scan.layers[0, INPUTS]
        before, kept, hidden = (np.empty((*inputs.shape[:2], width), np.float32) for _ in range(3))
        context.scan, context.by_input = scan, np.empty_like(inputs)
        context.arguments = scan.weights, scan.layers, array(forgets), np.empty_like(inputs), before, kept
        scan.run(cells.forward, *context.arguments, inputs, hidden)
        return torch.from_numpy(hidden)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        scan, by_input = context.scan, context.by_input
        scan.run(cells.backward, *context.arguments, array(slopes[0]), *scan.gradient_to_write(), by_input)
        return None, torch.from_numpy(by_input), None, None
