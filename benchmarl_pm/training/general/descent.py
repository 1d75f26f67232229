"""Gradient descent on a stack, as each group's own optimiser and BenchMARL's clipping would do it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from benchmarl_pm.training.compiled.adam import Adam, share_state, step_rows
from benchmarl_pm.training.compiled.threads import threads
from benchmarl_pm.training.coverage import is_plain_adam, state_addresses
from benchmarl_pm.training.general.cohort import Cohort, Group
from benchmarl_pm.training.general.stack import Stack


class Descent:
    """Plain Adam takes one fused step on all groups' rows, where their optimisers' moments live too.

    Any other optimiser, or one that a callback has changed, steps by itself, which is slower.
    """

    def __init__(self, stack: Stack, cohort: Cohort, loss_name: str) -> None:
        self.stack, self.cohort, self.groups, self.loss_name = stack, cohort, cohort.groups, loss_name
        moments = [torch.zeros_like(stack.values) for _ in range(2)]
        self.steps = stack.values.new_zeros(len(self.groups), len(stack.parameters[0]))
        self.buffers = [*(stack.by_group(buffer) for buffer in (stack.values, stack.gradient, *moments)), self.steps]
        self.states = [self._share_state(index, moments) for index in range(len(self.groups))]
        self.fused: list[bool] = []
        self.for_kernel: list[np.ndarray] | None = None  # its arguments, if it can take every group's step
        self.for_torch: dict[Adam, list[list[Tensor]]] = {}  # otherwise the rows of each buffer, by their settings

    def _optimizer(self, group: Group) -> torch.optim.Optimizer:
        return group.experiment.optimizers[group.name][self.loss_name]

    def _share_state(self, index: int, moments: Sequence[Tensor]) -> list[int] | None:
        optimizer, parameters = self._optimizer(self.groups[index]), self.stack.parameters[index]
        if not is_plain_adam(optimizer, parameters):
            return None
        first, second = (self.stack.views(moment, index) for moment in moments)
        for parameter, *views in zip(parameters, first, second, self.steps[index], strict=True):
            share_state(optimizer, parameter, *views)
        return state_addresses(optimizer)

    def begin_batch(self) -> None:
        """Take in whatever callbacks have done to the weights and the optimisers."""
        self.stack.adopt()
        config, self.fused = self.cohort.experiment.config, []
        by_norm = config.clip_grad_norm or config.clip_grad_val is None
        for group, parameters, state in zip(self.groups, self.stack.parameters, self.states, strict=True):
            optimizer = self._optimizer(group)
            self.fused.append(by_norm and is_plain_adam(optimizer, parameters) and state_addresses(optimizer) == state)
        self.for_kernel = None
        if self.cohort.is_compiled and all(self.fused) and all(group.trains for group in self.groups):
            self.for_kernel = [*(buffer.numpy() for buffer in self.buffers), np.array([*map(self._adam, self.groups)])]
        else:
            self._gather_rows()

    def _gather_rows(self) -> None:
        by_settings, max_norms, counted = defaultdict(list), [np.inf] * len(self.groups), [0] * len(self.groups)
        for index, group in enumerate(self.groups):
            if group.trains and self.fused[index]:
                adam = self._adam(group)
                by_settings[adam].append(index)
                max_norms[index], counted[index] = adam.max_norm, 1
        buffers = *self.buffers[:-1], self.steps[:, 0]
        self.for_torch = {
            adam: [[buffer[index] for index in indices] for buffer in buffers] for adam, indices in by_settings.items()
        }
        self.max_norms, self.counted = self.steps.new_tensor(max_norms), self.steps.new_tensor(counted)[:, None]

    def _adam(self, group: Group) -> Adam:
        return Adam.of(self._optimizer(group), group.experiment.config.clip_grad_val)

    def step(self) -> Tensor:
        """Descend by the stack's gradient. Returns each group's norm of it, before clipping."""
        if self.for_kernel:
            found = np.empty(len(self.groups), np.float32)
            threads.run(step_rows, *self.for_kernel, found)
            return torch.from_numpy(found)
        norms = torch.linalg.vector_norm(self.buffers[1], dim=1)
        self.buffers[1].div_(((norms + 1e-6) / self.max_norms).clamp_min(1)[:, None])
        self.steps += self.counted
        for adam, (values, gradients, first_moments, second_moments, steps) in self.for_torch.items():
            torch._fused_adam_(
                values,
                gradients,
                first_moments,
                second_moments,
                [],
                steps,
                lr=adam.rate,
                beta1=adam.beta1,
                beta2=adam.beta2,
                weight_decay=0,
                eps=adam.epsilon,
                amsgrad=False,
                maximize=False,
            )
        for index, group in enumerate(self.groups):
            if group.trains and not self.fused[index]:
                norms[index] = self._own_step(index)
        return norms

    def _own_step(self, index: int) -> float:
        group, stack = self.groups[index], self.stack
        optimizer = self._optimizer(group)
        for parameter, gradient in zip(stack.parameters[index], stack.views(stack.gradient, index), strict=True):
            parameter.grad = gradient if parameter.requires_grad else None
        for options in optimizer.param_groups:
            options["fused"] = None  # a fused kernel would take a parameter's rows to be adjacent
        norm = group.experiment.clip_gradients(optimizer)
        optimizer.step()
        optimizer.zero_grad()
        return norm
