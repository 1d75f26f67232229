"""A chain of linear layers, forward and back, for every copy in a stack of weights.

The first layer reads the holdings, the market and the actions, in that order; any of them may have no values. Where
agents share a copy, their frames follow one another, and each agent's have the market's frames.
"""

import numpy as np

from benchmarl_pm.training.compiled.arithmetic import (
    COLUMNS,
    aligned_empty,
    aligned_zeros,
    copy_into,
    f32,
    kernel,
    multiply,
    tanh,
)
from benchmarl_pm.training.compiled.threads import for_each

# A row of `layers` holds where a layer's weight and bias start in a copy's row, its inputs, and its padded outputs.
WEIGHT, BIAS, INPUTS, WIDTH = range(4)


@kernel
def matrix(row: np.ndarray, layer: np.ndarray) -> np.ndarray:
    return row[layer[WEIGHT] : layer[WEIGHT] + layer[INPUTS] * layer[WIDTH]].reshape(layer[INPUTS], layer[WIDTH])


@kernel
def bias(row: np.ndarray, layer: np.ndarray) -> np.ndarray:
    return row[layer[BIAS] : layer[BIAS] + layer[WIDTH]]


@kernel
def read_by(copy: int, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Where there are fewer `inputs` than copies, neighbours share one."""
    return inputs[copy * len(inputs) // len(weights)]


@kernel
def _values(tape: np.ndarray, layers: np.ndarray, index: int, frames: int) -> np.ndarray:
    """A layer's outputs, after the activation if one follows."""
    start, width = frames * layers[:index, WIDTH].sum(), layers[index, WIDTH]
    return tape[start : start + frames * width].reshape(frames, width)


@kernel
def _fill_rows(rows: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(rows)):
        copy_into(rows[row], values)


@for_each
def forward(
    copy: int,
    weights: np.ndarray,
    layers: np.ndarray,
    relu: bool,
    market: np.ndarray,
    holdings: np.ndarray,
    actions: np.ndarray,
    tape: np.ndarray,
    sums: np.ndarray,
    sums_are_known: bool,
    outputs: np.ndarray,
) -> None:
    """Fills in `tape`, `outputs` and, unless they are known, the first layer's `sums` over the market."""
    row, frames, held = weights[copy], holdings.shape[1], holdings.shape[2]
    first, shown = matrix(row, layers[0]), read_by(copy, weights, market)
    if not sums_are_known:
        _fill_rows(sums[copy], bias(row, layers[0]))
        multiply(sums[copy], shown, first[held : held + shown.shape[1]], True)
    values = _values(tape[copy], layers, 0, frames)
    _fill_rows(values.reshape(-1, sums[copy].size), sums[copy].reshape(-1))
    multiply(values, read_by(copy, weights, holdings), first[:held], True)
    multiply(values, read_by(copy, weights, actions), first[held + shown.shape[1] :], True)
    for index in range(1, len(layers)):
        below, values = values, _values(tape[copy], layers, index, frames)
        flat = below.reshape(-1)
        for i in range(len(flat)):
            flat[i] = (f32(0) if flat[i] < 0 else flat[i]) if relu else tanh(flat[i])
        _fill_rows(values, bias(row, layers[index]))
        multiply(values, below, matrix(row, layers[index]), True)
    for frame in range(frames):
        copy_into(outputs[copy, frame], values[frame, : outputs.shape[2]])


@for_each
def backward(
    copy: int,
    weights: np.ndarray,
    layers: np.ndarray,
    relu: bool,
    market: np.ndarray,
    holdings: np.ndarray,
    actions: np.ndarray,
    tape: np.ndarray,
    by_outputs: np.ndarray,
    gradient: np.ndarray,
    add: bool,
    by_holdings: np.ndarray,
    by_actions: np.ndarray,
) -> None:
    """Fills in `gradient`, `by_holdings` and `by_actions`, unless they are empty. It may `add` to the first."""
    row, frames, held = weights[copy], holdings.shape[1], holdings.shape[2]
    slope = np.zeros((frames, layers[-1, WIDTH]), f32)
    for frame in range(frames):
        copy_into(slope[frame], by_outputs[copy, frame])
    for index in range(len(layers) - 1, 0, -1):
        below = _values(tape[copy], layers, index - 1, frames)
        if len(gradient):
            multiply(matrix(gradient[copy], layers[index]), below.T, slope, add)
            sum_rows(bias(gradient[copy], layers[index]), slope, add)
        slope = _carried_back(slope, matrix(row, layers[index]))
        flat, active = slope.reshape(-1), below.reshape(-1)
        for i in range(len(flat)):
            flat[i] *= f32(active[i] > 0) if relu else f32(1) - active[i] * active[i]

    first, shown = matrix(row, layers[0]), read_by(copy, weights, market)
    last = held + shown.shape[1]
    if len(gradient):
        by_first, by_sums = matrix(gradient[copy], layers[0]), slope
        if frames > len(shown):
            by_sums = np.empty((len(shown), slope.shape[1]), f32)
            sum_rows(by_sums.reshape(-1), slope.reshape(-1, by_sums.size), False)
        multiply(by_first[:held], read_by(copy, weights, holdings).T, slope, add)
        multiply(by_first[held:last], shown.T, by_sums, add)
        multiply(by_first[last:], read_by(copy, weights, actions).T, slope, add)
        sum_rows(bias(gradient[copy], layers[0]), by_sums, add)
    for by_inputs, part in (by_holdings, first[:held]), (by_actions, first[last:]):
        if len(by_inputs):
            padded = _carried_back(slope, part)
            for frame in range(frames):
                copy_into(by_inputs[copy, frame], padded[frame, : len(part)])


@kernel
def transposed(weight: np.ndarray) -> np.ndarray:
    """A copy, with padded columns."""
    inputs, width = weight.shape
    result = aligned_zeros(width * (-(-inputs // COLUMNS) * COLUMNS)).reshape(width, -1)
    for first in range(0, inputs, COLUMNS):  # a cache line of the result at a time
        for j in range(width):
            for i in range(first, min(first + COLUMNS, inputs)):
                result[j, i] = weight[i, j]
    return result


@kernel
def _carried_back(slope: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """slope @ weight.T, with padded columns."""
    back = transposed(weight)
    below = aligned_empty(len(slope) * back.shape[1]).reshape(len(slope), -1)
    multiply(below, slope, back, False)
    return below


@kernel
def sum_rows(sums: np.ndarray, rows: np.ndarray, add: bool) -> None:
    if not add:
        sums[:] = 0
    for row in range(len(rows)):
        for j in range(len(sums)):
            sums[j] += rows[row, j]
