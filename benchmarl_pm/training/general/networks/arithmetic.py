"""The two operations for which torch's first choice of routine is slow on many processors."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

_HAS_ONEDNN = torch.backends.mkldnn.is_available()


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """With no gradient. On AMD's processors oneDNN's large products are twice as fast as MKL's."""
    if _HAS_ONEDNN and inputs.is_cpu:
        return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")
    return torch.nn.functional.linear(inputs, weight, bias)


class Projection(Function):
    """Rows by (seed, frame, value), through every copy's layer: (copies, frames, outputs).

    All of a seed's copies read the same rows, so they are one matrix product. The rows take no gradient.
    """

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        seeds, frames, values = rows.shape
        context.rows, outputs = rows, weight.shape[1]
        by_seed = zip(rows, weight.reshape(seeds, -1, values).contiguous(), bias.reshape(seeds, -1), strict=True)
        products = [linear(*each).view(frames, -1, outputs).transpose(0, 1) for each in by_seed]
        return products[0] if seeds == 1 else torch.cat(products)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[None, Tensor, Tensor]:
        seeds, frames, values = context.rows.shape
        by_output = slopes[0].mT.reshape(seeds, -1, frames).contiguous()
        products = [linear(own, rows.T) for own, rows in zip(by_output, context.rows, strict=True)]
        weight = products[0] if seeds == 1 else torch.cat(products)
        return None, weight.view(len(slopes[0]), -1, values), by_output.sum(-1).view(len(slopes[0]), -1)


class _Tanh(Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        result = _numpy_tanh(values.detach())
        context.save_for_backward(result)
        return result

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward.default(slopes[0], *context.saved_tensors)


def _numpy_tanh(values: Tensor) -> Tensor:
    return torch.from_numpy(np.tanh(values.numpy()))


def tanh(values: Tensor) -> Tensor:
    """On AMD's processors NumPy's is ten times as fast as MKL's."""
    if not values.is_cpu:
        return values.tanh()
    return _Tanh.apply(values) if values.requires_grad else _numpy_tanh(values)
