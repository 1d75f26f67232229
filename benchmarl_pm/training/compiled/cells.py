"""A GRU or an LSTM along whole sequences, and back. Arrays are by (copy, frame), and gates in torch's order."""

from typing import Any

import numpy as np

from benchmarl_pm.training.compiled.arithmetic import (
    add_product,
    aligned_empty,
    aligned_zeros,
    copy_into,
    exp,
    f32,
    inlined,
    kernel,
    multiply,
    tanh,
)
from benchmarl_pm.training.compiled.dense import bias, matrix, sum_rows, transposed
from benchmarl_pm.training.compiled.threads import for_each


@inlined
def _sigmoid(x: Any) -> Any:
    return f32(1) / (f32(1) + exp(-x))


@for_each
def forward(
    copy: int,
    weights: np.ndarray,
    layers: np.ndarray,
    forgets: np.ndarray,
    gates: np.ndarray,
    before: np.ndarray,
    kept: np.ndarray,
    from_input: np.ndarray,
    hidden: np.ndarray,
) -> None:
    """Fills in the `hidden` states, and what the way back needs of each frame.

    That is its `gates` after their sigmoid or tanh, and the hidden state `before` it. `kept` is a GRU's new gate from
    the hidden state alone, or an LSTM's cell state. Three gates make a GRU, and four an LSTM.
    """
    weight, shift = matrix(weights[copy], layers[0]), bias(weights[copy], layers[0])
    (frames, size), width = gates.shape[1:], len(weight)
    blank, sums = np.zeros(width, f32), aligned_empty(len(shift))
    for frame in range(frames):
        is_first, x, after = forgets[copy, frame], from_input[copy, frame], hidden[copy, frame]
        copy_into(before[copy, frame], blank if is_first else hidden[copy, frame - 1])
        copy_into(sums, shift)
        add_product(sums, before[copy, frame], weight)
        if size == 3 * width:
            _gru(x, sums, before[copy, frame], gates[copy, frame], kept[copy, frame], after)
        else:
            _lstm(x, sums, blank if is_first else kept[copy, frame - 1], gates[copy, frame], kept[copy, frame], after)


@kernel
def _gru(x: Any, sums: Any, before: Any, gates: Any, hidden_new: Any, after: Any) -> None:
    width = len(before)
    for j in range(2 * width):
        gates[j] = _sigmoid(x[j] + sums[j])
    reset, update, new = gates[:width], gates[width : 2 * width], gates[2 * width :]
    input_new, summed_new = x[2 * width :], sums[2 * width :]
    for j in range(width):
        hidden_new[j] = summed_new[j]
    for j in range(width):
        new[j] = tanh(input_new[j] + reset[j] * summed_new[j])
    for j in range(width):
        after[j] = new[j] + update[j] * (before[j] - new[j])


@kernel
def _lstm(x: Any, sums: Any, cell_before: Any, gates: Any, cell: Any, after: Any) -> None:
    width = len(cell)
    for j in range(4 * width):
        sums[j] += x[j]
    for j in range(4 * width):
        gates[j] = _sigmoid(sums[j])
    enter, forget, new, show = gates.reshape(4, width)
    summed_new = sums[2 * width : 3 * width]
    for j in range(width):
        new[j] = tanh(summed_new[j])
    for j in range(width):
        cell[j] = forget[j] * cell_before[j] + enter[j] * new[j]
    for j in range(width):
        after[j] = show[j] * tanh(cell[j])


@for_each
def backward(
    copy: int,
    weights: np.ndarray,
    layers: np.ndarray,
    forgets: np.ndarray,
    gates: np.ndarray,
    before: np.ndarray,
    kept: np.ndarray,
    slopes: np.ndarray,
    gradient: np.ndarray,
    add: bool,
    by_input: np.ndarray,
) -> None:
    """From the `slopes` in the hidden states, fills in `by_input` and, unless it is empty, the `gradient`."""
    (frames, size), width = gates.shape[1:], slopes.shape[2]
    weight = transposed(matrix(weights[copy], layers[0]))
    by_sums = aligned_zeros(frames * len(weight)).reshape(frames, -1)  # those from the hidden state
    blank, in_cell, in_hidden = np.zeros(width, f32), np.zeros(width, f32), aligned_zeros(weight.shape[1])
    for frame in range(frames - 1, -1, -1):
        is_first, own_gates, by_own = forgets[copy, frame], gates[copy, frame], by_input[copy, frame]
        for j in range(width):
            in_hidden[j] += slopes[copy, frame, j]
        if size == 3 * width:
            _gru_back(in_hidden, before[copy, frame], own_gates, kept[copy, frame], by_own, by_sums[frame])
        else:
            cell_before = blank if is_first else kept[copy, frame - 1]
            _lstm_back(in_hidden, in_cell, cell_before, own_gates, kept[copy, frame], by_own)
            copy_into(by_sums[frame], by_own)
        if is_first:
            in_hidden[:], in_cell[:] = 0, 0
        else:
            add_product(in_hidden, by_sums[frame], weight)
    if len(gradient):
        multiply(matrix(gradient[copy], layers[0]), before[copy].T, by_sums, add)
        sum_rows(bias(gradient[copy], layers[0]), by_sums, add)


@kernel
def _gru_back(in_hidden: Any, before: Any, gates: Any, hidden_new: Any, by_input: Any, by_hidden: Any) -> None:
    """Leaves in `in_hidden` the slope that passes straight to the state before."""
    width, one = len(before), f32(1)
    reset, update, new = gates.reshape(3, width)
    by_reset, by_update, by_new = by_input.reshape(3, width)
    for j in range(width):
        by_new[j] = in_hidden[j] * (one - update[j]) * (one - new[j] * new[j])
    for j in range(width):
        by_update[j] = in_hidden[j] * (before[j] - new[j]) * update[j] * (one - update[j])
    for j in range(width):
        by_reset[j] = by_new[j] * hidden_new[j] * reset[j] * (one - reset[j])
    for j in range(2 * width):
        by_hidden[j] = by_input[j]
    by_hidden_new = by_hidden[2 * width :]
    for j in range(width):
        by_hidden_new[j] = by_new[j] * reset[j]
    for j in range(width):
        in_hidden[j] *= update[j]


@kernel
def _lstm_back(in_hidden: Any, in_cell: Any, cell_before: Any, gates: Any, cell: Any, by_sums: Any) -> None:
    """Leaves in `in_hidden` and `in_cell` the slopes that pass straight to the state before."""
    width, one = len(cell), f32(1)
    enter, forget, new, show = gates.reshape(4, width)
    by_enter, by_forget, by_new, by_show = by_sums.reshape(4, width)
    for j in range(width):
        shown = tanh(cell[j])
        by_show[j] = in_hidden[j] * shown * show[j] * (one - show[j])
        in_cell[j] += in_hidden[j] * show[j] * (one - shown * shown)
    for j in range(width):
        by_enter[j] = in_cell[j] * new[j] * enter[j] * (one - enter[j])
    for j in range(width):
        by_forget[j] = in_cell[j] * cell_before[j] * forget[j] * (one - forget[j])
    for j in range(width):
        by_new[j] = in_cell[j] * enter[j] * (one - new[j] * new[j])
    for j in range(width):
        in_cell[j] *= forget[j]
        in_hidden[j] = 0
